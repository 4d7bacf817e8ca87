# Steps as Slurm jobs. Copy this folder, name your account, and give --profile the copy.
# docs/clusters.md explains it; ../perlmutter and ../university are examples.
executor: slurm
jobs: 50
cores: all
local-cores: 4
default-resources:
  # slurm_account: ...
  # slurm_partition: ...
  # qos: ...
  # Minutes and megabytes. Both grow when a step is tried again.
  runtime: 120 * attempt
  mem_mb: 2000 * attempt
retries: 2
# Any of the resources above can be set for one kind of step.
set-resources:
  # The job that --submit queues. It requeues itself before its time is up.
  controller: {runtime: 720, mem_mb: 4000, cpus_per_task: 2}
  view: {runtime: 240 * attempt, mem_mb: 4000 * attempt, cpus_per_task: 4}
  view_share: {runtime: 240 * attempt, mem_mb: 4000 * attempt, cpus_per_task: 4}
  execute: {runtime: 240 * attempt, mem_mb: 4000 * attempt}
  compute: {runtime: 360 * attempt, mem_mb: 4000 * attempt}
  seal: {runtime: 360 * attempt, mem_mb: 4000 * attempt}
  merge: {mem_mb: 4000 * attempt}
  reproduce: {runtime: 360 * attempt, mem_mb: 4000 * attempt}
# These short steps run in the controller, and a round's three reviewers share one job.
# Where compute nodes have a network, add fetch_in_jobs=True.
config: [in_controller=write+check+arbiter, share_reviews=True]

slurm-requeue: true
latency-wait: 60

# As in the local profile.
scheduler: greedy
nolock: true
ignore-incomplete: true
rerun-triggers: [mtime, params]
keep-going: true
quiet: [rules, host]
force-use-threads: true
