"""A datacard's histograms as a ROOT file. This runs in the tools image, which has uproot.

Usage: python shapes.py FILE.root < JSON, which maps each name to its edges, values and variances.
"""

import json
import sys
from pathlib import Path

import numpy as np
import uproot
from uproot.writing.identify import to_TAxis, to_TH1x


def write(histograms: dict[str, list[list[float]]], path: Path) -> None:
    made = {}
    for name, rows in histograms.items():
        edges, values, variances = (np.array(row, dtype=float) for row in rows)
        centres, total = (edges[1:] + edges[:-1]) / 2, values.sum()
        sums = total, variances.sum(), values @ centres, values @ centres**2
        axis = to_TAxis("xaxis", "", len(values), edges[0], edges[-1], edges)
        made[name] = to_TH1x(None, "", np.pad(values, 1), total, *sums, np.pad(variances, 1), axis)
    with uproot.recreate(path) as file:
        file.update(made)


if __name__ == "__main__":
    write(json.load(sys.stdin), Path(sys.argv[1]))
