# A university cluster with a short and a long partition. NOT TRIED ON ONE: copy this folder, put in
# your site's names, and check it with `attobarn doctor --profile FOLDER`.
executor: slurm
jobs: 20
cores: all
local-cores: 4
default-resources:
  slurm_account: physics
  slurm_partition: short
  qos: normal
  runtime: 60 * attempt
  mem_mb: 2000 * attempt
retries: 2
set-resources:
  controller: {slurm_partition: long, runtime: 2880, mem_mb: 4000, cpus_per_task: 2}
  view: {mem_mb: 4000 * attempt, cpus_per_task: 4}
  view_share: {mem_mb: 4000 * attempt, cpus_per_task: 4}
  execute: {slurm_partition: long, runtime: 240 * attempt, mem_mb: 4000 * attempt}
  compute: {slurm_partition: long, runtime: 360 * attempt, mem_mb: 4000 * attempt}
  seal: {slurm_partition: long, runtime: 360 * attempt, mem_mb: 4000 * attempt}
  reproduce: {slurm_partition: long, runtime: 360 * attempt, mem_mb: 4000 * attempt}
config: [in_controller=write+check+arbiter, share_reviews=True]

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
