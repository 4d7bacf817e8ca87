# Each step as a Slurm job. Copy this folder and add your slurm_account and slurm_partition.
executor: slurm
jobs: 8
default-resources:
  runtime: 240
  mem_mb: 4000
# sacct hangs without a word on clusters that keep no accounts.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10
latency-wait: 60

# As in the local profile.
scheduler: greedy
nolock: true
rerun-incomplete: true
rerun-triggers: [mtime, params]
keep-going: true
quiet: [rules, host]
force-use-threads: true
