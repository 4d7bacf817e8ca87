# Every step on this machine. The three reviewers mostly wait for their model, so they need no core
# each, and any machine can run them side by side.
cores: 4
scheduler: greedy
# attobarn has its own lock, which dies with its holder; Snakemake's would outlive a `kill -9`.
nolock: true
# Every record is written whole or not at all, so one that exists is complete, whoever was killed.
ignore-incomplete: true
rerun-triggers: [mtime, params]
# One failed reviewer leaves the other two to finish.
keep-going: true
# Each step reports its own progress.
quiet: [rules, host]
# A rule only starts its step's process, and needs no second Snakemake for that.
force-use-threads: true
