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


rule view:
    """Write what a phase may see of each sample."""
    input:
        lacking([plan.images["tools"]]),
        view_permission,
        plan.raw_files(),
    output:
        "views/{view}.json",
    log:
        "logs/view_{view}.log",
    params:
        declaration=gate.inputs_hash(analysis),
    run:
        step(log, "view", wildcards.view)
