# Steps as jobs of any scheduler, through three commands. These are Slurm's: for PBS, LSF or Grid
# Engine, copy this folder and put in yours. ../slurm and ../local explain the other keys.
executor: cluster-generic
# It is given the job's script, passes on its environment, and prints the job's id. Any failure
# spends a retry, so at a limit on queued jobs it waits.
cluster-generic-submit-cmd: >-
  sh -c 'until said=$("$0" "$@" 2>&1); do echo "$said" >&2;
  case $said in *SubmitJob*) sleep 15;; *) exit 1;; esac; done; echo "$said" | tail -n 1'
  sbatch --output=logs/job-%j.out --parsable --export=ALL --job-name=attobarn-{rule}
  --time={resources.runtime} --mem={resources.mem_mb} --cpus-per-task={resources.cpus_per_task}
# It is given the id, and prints running, success or failed. No answer is not a failure.
cluster-generic-status-cmd: >-
  sh -c 'case $(squeue --noheader --states=all --format=%T --jobs="$0" 2>&1) in
  COMPLETED) echo success;;
  *FAIL*|CANCELLED|DEADLINE|OUT_OF_MEMORY|PREEMPTED|TIMEOUT|*"Invalid job id"*|"") echo failed;;
  *) echo running;; esac'
cluster-generic-cancel-cmd: scancel
seconds-between-status-checks: 10
max-status-checks-per-second: 2
jobs: 20
cores: all
local-cores: 4
default-resources:
  runtime: 360 * attempt
  mem_mb: 4000 * attempt
  cpus_per_task: 1
retries: 2
set-resources:
  view: {cpus_per_task: 4}
  view_share: {cpus_per_task: 4}
config: [in_controller=write+check+arbiter, share_reviews=True]
latency-wait: 60

scheduler: greedy
nolock: true
ignore-incomplete: true
rerun-triggers: [mtime, params]
keep-going: true
quiet: [rules, host]
force-use-threads: true
