from attobarn.analysis.blinding.fetching import MARKS
from attobarn.analysis.blinding.shares import SHARES

for image_name, image_file in plan.images.items():

    rule:
        """Build an Apptainer image from its definition in containers/."""
        name:
            f"image_{image_name}"
        output:
            image_file,
        log:
            f"logs/image_{image_name}.log",
        localrule: True
        params:
            image=image_name,
        run:
            step(log, "image", params.image)


if plan.staged:

    rule stage:
        """Download, copy or generate an example's files."""
        input:
            plan.staging_images if lacking(plan.staged) else [],
        output:
            plan.staged,
        log:
            "logs/stage.log",
        localrule: True
        run:
            step(log, "stage")


if plan.remote:

    rule fetch:
        """Copy a share of the URLs, or keep their skims. Many nodes have no network."""
        input:
            lacking([plan.images["fetch"], plan.images["tools"]]),
        output:
            f"{MARKS}/{{batch}}.done",
        log:
            f"{MARKS}/{{batch}}.log",
        localrule: not FETCH_IN_JOBS
        run:
            step(log, "fetch", wildcards.batch)


rule view_share:
    """Write a share of a view's files, if they are many."""
    input:
        lacking(plan.viewing_images),
        view_permission,
        plan.staged,
        plan.fetches,
    output:
        temp(f"{SHARES}/{{view}}/{{batch}}.json"),
    log:
        "logs/view_{view}/{batch}.log",
    run:
        step(log, "view_share", wildcards.view, wildcards.batch)


rule view:
    """Write what a phase may see of each sample."""
    input:
        lacking(plan.viewing_images),
        view_permission,
        plan.staged,
        plan.fetches,
        lambda wildcards: [] if workflow.remote_exec else plan.shares(wildcards.view),
        lambda wildcards: plan.renewing(f"views/{wildcards.view}.json"),
    output:
        "views/{view}.json",
    log:
        "logs/view_{view}.log",
    params:
        declaration=gate.inputs_hash(analysis),
    run:
        step(log, "view", wildcards.view)
