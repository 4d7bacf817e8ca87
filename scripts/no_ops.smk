# The jobs of an analysis whose every phase passes at once, each doing nothing: the benchmark's peer.
PHASES = ["1", "2", "3", "4a", "4b", "4c", "5"]
PANEL = ["1", "4a", "4b", "5"]
VIEWS = {"4b": "partial", "4c": "full"}
AFTER = {"blinded": [], "partial": "4a/passed", "full": "4b/passed"}


def start(wildcards):
    index = PHASES.index(wildcards.p)
    if wildcards.p in VIEWS:
        return f"{wildcards.p}/sealed"
    return f"{PHASES[index- 1]}/passed" if index else "blinded.view"


rule all:
    input:
        "reproduced",


rule view:
    input:
        lambda wildcards: AFTER[wildcards.view],
    output:
        "{view}.view",
    shell:
        "touch {output}"


def before_split(wildcards):
    if wildcards.run == "seal":
        return f"{VIEWS[wildcards.p]}.view"
    return f"{wildcards.p}/{'passed'if wildcards.p == '5' else 'draft'}"


def planned(p, run):
    return checkpoints.split.get(p=p, run=run).output[0]


checkpoint split:
    input:
        before_split,
    output:
        "{p}/{run}.plan",
    shell:
        "touch {output}"


rule seal:
    input:
        lambda wildcards: planned(wildcards.p, "seal"),
    output:
        "{p}/sealed",
    shell:
        "touch {output}"


rule execute:
    input:
        start,
    output:
        "{p}/draft",
    shell:
        "touch {output}"


rule compute:
    input:
        lambda wildcards: planned(wildcards.p, "round"),
    output:
        "{p}/computed",
    shell:
        "touch {output}"


rule write:
    input:
        lambda wildcards: start(wildcards) if wildcards.p == "5" else "{p}/computed",
    output:
        "{p}/note",
    shell:
        "touch {output}"


rule check:
    input:
        lambda wildcards: "{p}/computed" if wildcards.p in "123" else "{p}/note",
    output:
        "{p}/checked",
    shell:
        "touch {output}"


rule review:
    input:
        "{p}/checked",
    output:
        "{p}/review{n}",
    shell:
        "touch {output}"


checkpoint arbiter:
    input:
        lambda w: [f"{w.p}/review{n}" for n in range(3 if w.p in PANEL else 1)],
    output:
        "{p}/verdict",
    shell:
        "touch {output}"


rule phase:
    input:
        lambda wildcards: checkpoints.arbiter.get(p=wildcards.p).output[0],
    output:
        "{p}/passed",
    shell:
        "touch {output}"


rule reproduce:
    input:
        lambda _: planned("5", "final"),
    output:
        "reproduced",
    shell:
        "touch {output}"
