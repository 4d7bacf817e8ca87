"""Named sets of globs that keep a program's output out of its index."""

from collections.abc import Sequence

from attobarn.index.errors import unknown

RECIPES = {
    # Not `madevent*` or `MCatNLO_*`: MadGraph's own interface and shower scripts have such names.
    "madgraph": ("PROC_*", "Events/*", "*.lhe", "*.lhe.gz", "*.hepmc.gz"),
    "madanalysis": ("ME5_debug*", "Build/*", "Output/*"),
    "delphes": ("*.root", "Events/*"),
}


def excludes(recipe: str | None, extra: Sequence[str] | None) -> tuple[str, ...]:
    if recipe and recipe not in RECIPES:
        raise unknown("recipe", recipe, RECIPES)
    return tuple(dict.fromkeys([*RECIPES.get(recipe or "", ()), *(extra or ())]))
