"""The certified luminosity blocks: CMS' golden JSON, or ATLAS' good-runs list."""

import json
from pathlib import Path
from xml.etree import ElementTree

from pydantic import TypeAdapter

from attobarn.errors import UsageError
from attobarn.files import read_text

LIMIT = 2**31

type Ranges = list[tuple[int, int, int]]


def _good_runs(text: str) -> Ranges:
    return [
        (
            int(run.findtext("Run", "")),
            int(blocks.get("Start", 0)),
            int(blocks.get("End", LIMIT - 1)),
        )
        for run in ElementTree.fromstring(text).iter("LumiBlockCollection")
        for blocks in run.iter("LBRange")
    ]


def _golden(text: str) -> Ranges:
    # As pairs, since a run is named twice where two lists were pasted together.
    pairs = json.loads(text, object_pairs_hook=list)
    runs = TypeAdapter(list[tuple[int, list[tuple[int, int]]]]).validate_python(pairs)
    return [(run, first, last) for run, blocks in runs for first, last in blocks]


def read_mask(path: Path) -> Ranges:
    """Each stretch as its run, its first block and its last, in order."""
    text = read_text(path).strip()
    try:
        ranges = _good_runs(text) if text.startswith("<") else _golden(text)
    except (ValueError, RecursionError, ElementTree.ParseError):
        ranges = []
    if not ranges or not all(0 <= run < LIMIT and 0 <= a <= b < LIMIT for run, a, b in ranges):
        raise UsageError(
            f"{path.name} is not a luminosity mask. Give a golden JSON file, which holds such as "
            '{"297050": [[12, 137], [193, 776]]}, or a good-runs list in XML.'
        )
    return sorted(ranges)
