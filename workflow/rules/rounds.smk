rule execute:
    """The executor extends the code and drafts the artifact. After round 1, the fixer mends them."""
    input:
        prerequisites("draft"),
    output:
        f"{ROUND}/draft.json",
    log:
        "{folder}/logs/{n}_execute.log",
    localrule: in_controller("execute")
    run:
        step(log, "execute", wildcards.folder, wildcards.n)


rule compute:
    """No model: the code runs from a clean folder, and alone produces results."""
    input:
        compute_inputs,
        f"{ROUND}/draft.json",
    output:
        f"{ROUND}/computed.json",
    log:
        "{folder}/logs/{n}_compute.log",
    localrule: in_controller("compute")
    run:
        step(log, "compute", wildcards.folder, wildcards.n)


rule write:
    """The note writer drafts or revises the note, and sees no data."""
    input:
        prerequisites("note"),
        computed_results,
    output:
        f"{ROUND}/note.json",
    log:
        "{folder}/logs/{n}_write.log",
    localrule: in_controller("write")
    run:
        step(log, "write", wildcards.folder, wildcards.n)


rule check:
    """No model: sections, numbers, figures, fits, closure, commitments and typesetting."""
    input:
        prerequisites("check"),
        computed_results,
        written_note,
    output:
        f"{ROUND}/check.json",
    log:
        "{folder}/logs/{n}_check.log",
    localrule: in_controller("check")
    run:
        step(log, "check", wildcards.folder, wildcards.n)


if SHARE_REVIEWS:

    rule review:
        """All three reviewers, side by side in one job."""
        input:
            prerequisites(REVIEWERS[0]),
            f"{ROUND}/check.json",
        output:
            [f"{ROUND}/{role}.json" for role in REVIEWERS],
        log:
            "{folder}/logs/{n}_review.log",
        localrule: in_controller("review")
        run:
            side_by_side(log, REVIEWERS, wildcards.folder, wildcards.n)

else:

    rule review:
        """One reviewer, with a fresh context. After a failed check it calls no model."""
        input:
            prerequisites("{role}"),
            f"{ROUND}/check.json",
        output:
            f"{ROUND}/{{role}}.json",
        log:
            "{folder}/logs/{n}_{role}.log",
        localrule: in_controller("review")
        run:
            step(log, wildcards.role, wildcards.folder, wildcards.n)


checkpoint arbiter:
    """The verdict, which decides whether another round follows."""
    input:
        prerequisites("verdict"),
        reviews,
    output:
        f"{ROUND}/verdict.json",
    log:
        "{folder}/logs/{n}_arbiter.log",
    localrule: in_controller("arbiter")
    run:
        step(log, "arbiter", wildcards.folder, wildcards.n)
