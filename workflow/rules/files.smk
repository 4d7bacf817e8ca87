checkpoint split:
    """No model: if the code has a step for each file, which files lack a result?"""
    input:
        split_inputs,
    output:
        f"{PLANS}/{{run}}/plan.json",
    log:
        f"{PLANS}/{{run}}/split.log",
    localrule: True
    run:
        step(log, "split", wildcards.run)


rule each_file:
    """Run code/each/run.sh on a share of the files."""
    input:
        f"{PLANS}/{{run}}/plan.json",
    output:
        f"{PLANS}/{{run}}/{{batch}}.done",
    log:
        f"{PLANS}/{{run}}/{{batch}}.log",
    localrule: in_controller("each_file")
    run:
        place = "own" if workflow.remote_exec else "shared"
        step(log, "each_file", wildcards.run, wildcards.batch, place)


rule merge:
    """Run code/merge/run.sh on what every file gave."""
    input:
        batches,
    output:
        f"{PLANS}/{{run}}/merge.done",
    log:
        f"{PLANS}/{{run}}/merge.log",
    localrule: in_controller("merge")
    run:
        step(log, "merge", wildcards.run)
