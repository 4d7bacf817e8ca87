"""Tables of yields: histograms whose bins have names, and no edges to compare the events with."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

from attobarn.analysis.data.reading import identity, naming
from attobarn.analysis.data.reading.copies import unpacking
from attobarn.analysis.data.stated import LEAST_TOTAL, REGION, counts_in, hidden_count_in

MOST_BYTES, MOST_ROWS, MOST_COLUMNS = 2**16, 500, 64
_PLACE = r"(sr|cr|vr|sb|side ?bands?|(signal |control )?regions?|windows?|yields?|cut ?flow)"
_FILLER = rf"({_PLACE}|n|num|number|of|in|the|events?|counts?|total|\d+)"
_OBSERVED = re.compile(
    rf"({_FILLER} )*(observed data|data ?obs|n?data|n?obs|observed|observations?)( {_FILLER})*"
)
_SIZE = re.compile(r"\b(n?events|n?entries|rows|candidates|count|total|all|initial)\b")
_BLANK = re.compile(r"(?i)|-+|nan?|n/a|-?inf\w*|#.*")
_ALL = re.compile(r"(all|total|initial|no cuts?)( events)?")
_COUNT = re.compile(r"\b(n|events|entries|counts?|yields?|cut ?flow)\b")
_IN_REGION = re.compile(rf"({_FILLER} )*({REGION}|hidden)( {_FILLER})*")
_UNPRINTED = re.compile(r"\x00|\x1b\[[\d;]*m")
_BOOKKEEPING = re.compile(r"\b(year|runs?|id|index|files?|xsec|weights?|scale|sf|colou?r)\b")

# A number's own name, the other words that describe it, and the number.
type Cell = tuple[str, list[str], float]


def _number(text: str) -> float | None:
    text = re.sub(r"(?<=\d)\s(?=\d{3}\b)", "", text)  # As in 1 828.
    found = re.fullmatch(r"(-?\d+\.?\d*([eE][+-]?\d+)?)\s*((±|\+/?-|\\pm).*)?", text)
    return float(found[1]) if found else None


def _of_rows(rows: list[list[str]]) -> Iterator[Cell]:
    """A row of words alone heads the rows of its width, and names those that it stands over."""
    heads: dict[int, list[str]] = {}
    above: list[str] = []
    for row in rows:
        labels = [cell for cell in row if _number(cell) is None]
        if len(row) == len(labels) == 1:
            above = labels
        elif labels == row and not (len(row) in heads and all(map(_BLANK.fullmatch, row[1:]))):
            heads[len(row)] = row
        head = heads.get(len(row)) or ["", *heads.get(len(row) - 1, [])]
        for place, cell in enumerate(row):
            if (number := _number(cell)) is not None:
                if len(head) == len(row) > 1:
                    corner = [head[i] for i, other in enumerate(row) if other in labels]
                    yield head[place], [*labels, *(f"by {name}" for name in corner)], number
                elif labels:
                    yield labels[-1], [*above, *labels], number


def _of_json(node: object, path: list[str]) -> Iterator[Cell]:
    if isinstance(node, dict):
        labels = [*path, *(each for each in node.values() if isinstance(each, str))]
        for key, inner in node.items():
            if isinstance(inner, int | float) and not isinstance(inner, bool):
                yield key, labels, inner
            elif isinstance(inner, list) and any(re.fullmatch(_PLACE, k.lower()) for k in node):
                yield from ((key, [*labels, "region"], n) for n in inner if isinstance(n, int))
            yield from _of_json(inner, [*path, key])
    elif isinstance(node, list):
        for inner in node:
            yield from _of_json(inner, path)


def _split(line: str) -> list[str]:
    cells = re.split(r"[,;|&\t:]" if re.search(r"[,;|&\t:]", line) else r"\s+", line.strip("| "))
    return [cell.strip(" \"'$*\\") for cell in cells]


def _cells(path: Path) -> Iterator[Cell]:
    head = unpacking.head_of(path)
    if head.lstrip().startswith((b"{", b"[")):
        yield from _of_json(json.loads(path.read_bytes()), [])
        return
    tables = list(unpacking.tables(path))
    if any(identity.id_columns(table, None) for table in tables):
        return  # Its rows are events.
    if b"\0" not in head:
        lines = path.read_text("utf-8-sig", "replace").splitlines()
        rows = [_split(line) for line in lines if re.search(r"\w", line)]
        is_log = all(len(table.columns) < 2 for table in tables)
        yield from _of_rows(rows if is_log or len(rows) <= MOST_ROWS else [])
        return
    for table in (table for table in tables if len(table.columns) <= MOST_COLUMNS):
        for chunk in islice(table.chunks(table.columns), 1):
            if chunk.size <= MOST_ROWS:
                columns = [[name, *map(str, chunk[name].to_list())] for name in table.columns]
                yield from _of_rows(list(map(list, zip(*columns, strict=True))))


def observed_in(file: str, path: Path) -> str | None:
    """The name under which a small file gives whole numbers of observed events, if it does."""
    found: dict[str, list[float]] = defaultdict(list)
    with unpacking.as_far_as_readable():
        for name, labels, number in _cells(path) if path.stat().st_size <= MOST_BYTES else ():
            own = naming.words(name)
            whole = naming.words(" ".join([PurePosixPath(file).name, name, *labels]))
            if naming.is_condition(whole) or _BOOKKEEPING.search(own):
                continue
            placed = re.search(rf"\b{_PLACE}\b", whole)
            # Alone, `data` may as well be a year or a switch, or one line of a list of samples.
            if _OBSERVED.fullmatch(own) and (placed or (own != "data" and number)):
                found[name].append(number)
            for label in labels if placed else ():
                if _OBSERVED.fullmatch(naming.words(label)):
                    found[f"{label}, {name}"].append(number)
    counts = (name for name, all_ in found.items() if all(n >= 0 and n % 1 == 0 for n in all_))
    return next(counts, None)


def counted_in(file: str, path: Path) -> str | None:
    """The name under which a small file counts events in a signal region, and does not say whose.

    The count itself is not looked at, or a refusal would confirm a guess.
    """
    with unpacking.as_far_as_readable():
        cells = list(_cells(path)) if path.stat().st_size <= MOST_BYTES else []
        is_cutflow = any(_ALL.fullmatch(naming.words(s)) for n, ls, _ in cells for s in (n, *ls))
        whole: dict[str, bool] = {}
        for name, labels, number in cells:
            said = " ".join([PurePosixPath(file).name, name, *labels])
            if naming.says_simulated(said) or naming.is_correction(said):
                continue
            own = naming.words(name)
            places = [each for each in (name, *labels) if _IN_REGION.fullmatch(naming.words(each))]
            counts = re.fullmatch(rf"({_FILLER} ?|entries|passed|value)*", own)
            if places and (_COUNT.search(naming.words(said)) or is_cutflow) and counts:
                whole[places[0]] = whole.get(places[0], True) and number >= 0 and number % 1 == 0
        return next(filter(whole.__getitem__, whole), None)
    return None


def says_count(file: str, path: Path, bounds: set[float]) -> bool:
    """Whether a line of a small text, such as a log, counts events in the region."""
    if path.stat().st_size > MOST_BYTES:
        return False
    lines = _UNPRINTED.sub("", path.read_text("utf-8-sig", "replace")).splitlines()
    return not naming.says_simulated(file) and any(hidden_count_in(each, bounds) for each in lines)


def compared_in(file: str, path: Path) -> str | None:
    """The name under which a small file holds data against a prediction in a signal region."""
    found: list[str] = []
    with unpacking.as_far_as_readable():
        for name, labels, _ in _cells(path) if path.stat().st_size <= MOST_BYTES else ():
            said = [name, *labels]
            is_signal = re.search(r"\b(sr|signal region)\b", naming.words(" ".join(said)))
            if is_signal and not naming.is_correction(" ".join([file, *said])):
                found += filter(naming.says_compared, said)
    return next(iter(found), None)


def _counted_in_words(file: str, path: Path) -> Iterator[float]:
    """As a log, a README or pandas' `describe` gives them. A round number may be simulation's."""
    head = unpacking.head_of(path)
    if b"\0" in head or head.lstrip().startswith((b"{", b"[{")) or naming.says_simulated(file):
        return
    for line in path.read_text("utf-8-sig", "replace").splitlines():
        for number in counts_in(line):
            if naming.says_simulated(line):
                continue
            if number % 100 or naming.says_observed(f"{file} {line}"):
                yield number


def totals_in(file: str, path: Path) -> set[float]:
    """The numbers in a small file that count events, or stand under a name that says data."""
    found = set[float]()
    with unpacking.as_far_as_readable():
        if path.stat().st_size > MOST_BYTES:
            return found
        found.update(_counted_in_words(file, path))
        for name, labels, number in _cells(path):
            said = [each for each in (name, *labels) if not each.startswith("by ")]
            counts = number >= LEAST_TOTAL and number % 1 == 0
            if counts and not _BOOKKEEPING.search(naming.words(name)):
                # A record's value goes by the record's name.
                own = " ".join(said) if name == "value" else name
                is_size = bool(_SIZE.search(naming.words(own)))
                is_size = is_size and not naming.says_simulated(" ".join([file, *said]))
                # A round number may be simulation's, unless it heads a cutflow.
                heads = any(_ALL.fullmatch(naming.words(each)) for each in said)
                if any(map(naming.says_observed, said)) or (is_size and (number % 100 or heads)):
                    found.add(number)
    return found
