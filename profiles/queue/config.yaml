# Steps as jobs of a scheduler that has no profile of its own. To change anything, copy this
# folder, add `executor:`, and give --profile the copy. ../slurm and ../local explain the keys.
jobs: 50
cores: all
local-cores: 4
default-resources:
  runtime: 360 * attempt
  mem_mb: 4000 * attempt
retries: 2
config: [in_controller=write+check+arbiter, share_reviews=True]
latency-wait: 60

scheduler: greedy
nolock: true
ignore-incomplete: true
rerun-triggers: [mtime, params]
keep-going: true
quiet: [rules, host]
force-use-threads: true
