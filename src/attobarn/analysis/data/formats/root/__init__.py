"""ROOT files: one TTree or RNTuple of each is its table."""

from pathlib import Path

from attobarn.analysis.data.formats import base
from attobarn.analysis.data.formats.base import Table
from attobarn.analysis.data.formats.root import files, tables


def load(name: str, path: Path, tree: str | None) -> Table | None:
    with files.opened(path) as file:
        classes = file.classnames(cycle=False)
        kinds = {key: tables.KINDS[kind] for key, kind in classes.items() if kind in tables.KINDS}
        if not kinds:
            return None
        tree = base.choose_tree(list(kinds), tree)
        table = kinds[tree](path, tree, file[tree])
        table.has_more = sum(not kind.startswith("TDirectory") for kind in classes.values()) > 1
        table.is_usual = tree == base.usual_tree(list(kinds))
        return table
