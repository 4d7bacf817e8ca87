# NERSC Perlmutter. NOT TRIED THERE: check it with `attobarn doctor --profile FOLDER` first.
# Copy this folder and name your project. Keep ATTOBARN_CACHE and the analyses in $SCRATCH or $CFS.
executor: slurm
jobs: 100
cores: all
local-cores: 4
default-resources:
  slurm_account: m0000
  constraint: cpu
  # The shared QOS charges for part of a node, by cores and memory.
  qos: shared
  runtime: 120 * attempt
  mem_mb: 3800 * attempt
retries: 2
set-resources:
  controller: {runtime: 1440, mem_mb: 7600, cpus_per_task: 4}
  view: {runtime: 240 * attempt, mem_mb: 15000 * attempt, cpus_per_task: 8}
  view_share: {runtime: 240 * attempt, mem_mb: 15000 * attempt, cpus_per_task: 8}
  execute: {runtime: 240 * attempt, mem_mb: 7600 * attempt, cpus_per_task: 4}
  compute: {runtime: 360 * attempt, mem_mb: 7600 * attempt}
  seal: {runtime: 360 * attempt, mem_mb: 7600 * attempt}
  reproduce: {runtime: 360 * attempt, mem_mb: 7600 * attempt}
config: [in_controller=write+check+review+arbiter]

# As in ../slurm, which says why.
slurm-requeue: true
latency-wait: 60
scheduler: greedy
nolock: true
ignore-incomplete: true
rerun-triggers: [mtime, params]
keep-going: true
quiet: [rules, host]
force-use-threads: true
