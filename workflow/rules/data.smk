from attobarn.analysis.data import addresses

FETCHED = f"{addresses.FOLDER}/{{key}}/{{file}}"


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
        """Copy a sample's file from its address. Compute nodes often have no network."""
        input:
            lambda wildcards: (
                lacking([plan.images["fetch"]])
                if lacking([FETCHED.format(**wildcards)])
                else []
            ),
        output:
            FETCHED,
        log:
            "logs/fetch/{key}/{file}.log",
        wildcard_constraints:
            key="[0-9a-f]+",
        localrule: True
        run:
            step(log, "fetch", wildcards.key)


rule view:
    """Write what a phase may see of each sample."""
    input:
        lacking([plan.images["tools"]]),
        view_permission,
        plan.staged,
        plan.remote,
        lambda wildcards: plan.renewing(f"views/{wildcards.view}.json"),
    output:
        "views/{view}.json",
    log:
        "logs/view_{view}.log",
    params:
        declaration=gate.inputs_hash(analysis),
    run:
        step(log, "view", wildcards.view)
