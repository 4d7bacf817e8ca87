"""A wide table's columns by collection, such as `Muon_*`, in as much detail as fits."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator

# These come first among a collection's fields, and then the shortest names.
LEADING = ("pt", "eta", "phi", "mass", "m", "e", "charge", "px", "py", "pz")
SINGLE = ""
MAX_NAME = 80
MAX_ALIKE = 12

# Each prefix, with the rest of its columns' names. Those under SINGLE belong to no collection.
type Collections = dict[str, list[str]]


def _plain(name: str) -> str:
    return " ".join(name.split())[:MAX_NAME]


def _grouped(names: Iterable[str], pattern: str) -> Collections:
    found: Collections = {}
    for name in names:
        prefix = start[0] if (start := re.match(pattern, name)) else SINGLE
        found.setdefault(prefix, []).append(name)
    single = [
        n for prefix, each in found.items() if prefix == SINGLE or len(each) < 2 for n in each
    ]
    several = {
        prefix: [name.removeprefix(prefix) for name in each]
        for prefix, each in found.items()
        if prefix != SINGLE and len(each) > 1
    }
    return ({SINGLE: single} if single else {}) | several


def _folded(found: Collections) -> Collections:
    """Many collections of one first word become one, as PHYSLITE has one for each trigger."""
    words = {prefix: "".join(prefix.partition("_")[:2]) for prefix in found}
    sizes = Counter(words.values())
    folded: Collections = {}
    for prefix, fields in found.items():
        word = words[prefix] if sizes[words[prefix]] > MAX_ALIKE else prefix
        folded.setdefault(word, []).extend(prefix.removeprefix(word) + field for field in fields)
    return folded


def collections_of(names: Collection[str]) -> Collections:
    """By all up to a name's first dot or slash, or else its first underscore.

    Left out is what only goes with others: NanoAOD's `nMuon`, and PHYSLITE's `MuonsAux.`.
    """
    stems = {re.split(r"_|AuxDyn\.", name)[0] for name in names} | set(names)
    stores = {name.partition("AuxDyn.")[0] for name in names if "AuxDyn." in name}
    kept = (
        name
        for name in names
        if not (name[:1] == "n" and name[1:] in stems) and name.removesuffix("Aux.") not in stores
    )
    found = _grouped(kept, r"[^./]+[./]|[^_]+_")
    for prefix, fields in _grouped(found.pop(SINGLE, ()), "[^_]+_").items():
        found[prefix] = [*found.get(prefix, ()), *fields]
    return dict(sorted(_folded(found).items(), key=lambda item: item[0] != SINGLE))


def _rank(field: str) -> tuple[int, int]:
    return (LEADING.index(field.lower()) if field.lower() in LEADING else len(LEADING)), len(field)


def _lines(found: Collections, fields: int) -> Iterator[str]:
    """With up to so many `fields` of each collection, and more of the columns that are in none."""
    for prefix, each in found.items():
        shown = sorted(each, key=_rank)[: fields if prefix else 4 * fields + 8]
        names = ", ".join(map(_plain, shown)) + (", …" if len(shown) < len(each) else "")
        if prefix == SINGLE:
            yield f"\n- In no collection ({len(each)}): {names}"
        elif shown:
            yield f"\n- `{_plain(prefix)}*` ({len(each)}): {names}"
    if not fields and (bare := [f"{_plain(p)}* ({len(e)})" for p, e in found.items() if p]):
        yield f"\n- Collections: {', '.join(bare)}"


def fullest(text_with: Callable[[int], str], most: int, room: float) -> str | None:
    """The text for the largest number, up to `most`, that fits."""
    fitting = bisect_right(range(most + 1), room, key=lambda number: len(text_with(number)))
    return text_with(fitting - 1) if fitting else None


def outline(found: Collections, room: float) -> str:
    """If even the collections' names do not fit, they are grouped by their first words."""
    most = max(map(len, found.values()), default=0)
    if text := fullest(lambda fields: "".join(_lines(found, fields)), most, room):
        return text
    names = [prefix + field for prefix, each in found.items() for field in each]
    for words in (3, 2, 1):
        coarse = _grouped(names, rf"([A-Z]+[a-z0-9]*|[a-z0-9]+){{1,{words}}}+")
        if len(text := "".join(_lines(coarse, 0))) <= room:
            return text
    return f"\n- {len(names)} columns not shown" if names else ""
