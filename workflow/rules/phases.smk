rule seal:
    """No model: the code as it stands meets new data before any agent does."""
    input:
        seal_inputs,
    output:
        "{folder}/sealed.json",
    log:
        "{folder}/logs/seal.log",
    localrule: in_controller("seal")
    run:
        step(log, "seal", wildcards.folder)


for phase in plan.reachable:

    rule:
        """Put a passed phase's outputs in place, or halt and say what is still open."""
        name:
            f"phase{phase.id}"
        input:
            deciding_verdict(phase),
            publishing_inputs(phase),
        output:
            plan.published(phase),
        log:
            f"{phase.folder}/logs/publish.log",
        retries: 0
        localrule: True
        params:
            phase=phase.id,
        run:
            step(log, "publish", params.phase)


for phase in analysis.phases[len(plan.reachable) :]:

    rule:
        """Behind a closed gate, asking for a phase means going as far as the gate."""
        name:
            f"phase{phase.id}"
        input:
            plan.targets,


rule reproduce:
    """No model: the final code runs on the data once more, and the note is typeset from that run."""
    input:
        reproducing_inputs,
        plan.views(analysis.phases[-1]),
        plan.renewing(NOTE),
    output:
        report(RESULTS, caption="../report/results.rst", category="Results"),
        report(NOTE, caption="../report/note.rst", category="Results"),
    log:
        "logs/reproduce.log",
    localrule: in_controller("reproduce")
    run:
        step(log, "reproduce")
