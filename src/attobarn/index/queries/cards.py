"""card_keys: the keys of Delphes', Pythia's and MadGraph's cards, and the code that reads them.

Cards are few and small, so they are read when they are asked about.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from attobarn.index.languages import cards, decode, load
from attobarn.index.queries.calls import cut_lists
from attobarn.index.queries.results import Result
from attobarn.index.resolve.names import CALLABLE, Names
from attobarn.index.resolve.table import family
from attobarn.index.store.schema import OTHER, File

MAX_TEXT = 200
# A string that is passed to a function, or is an index, or a part of either.
STRING = re.compile(r"""["']([\w:%][\w:%*()\[\]]{0,80}+)["']""")
# What stands before the string where a program reads a key.
READS = {
    "delphes": re.compile(r"\bGet(?:Int|Long|Double|Bool|String|Param) *\(\s*(?:Form\(\s*)?$"),
    "pythia": re.compile(r"\b(?:flag|mode|parm|word|[fmpw]vec) *\(\s*(?:[\w.()]+ *\+ *)?$"),
    "madgraph": re.compile(
        r"(?:\badd_param\(|(?:card\w*|options|self)(?:\[|\.get\()|\bget_\w+\([\w, ]*)\s*$", re.I
    ),
}

type Key = tuple[str, str, str]  # The program, the group and the name.


class Mention(NamedTuple):
    names: Names
    file: File
    line: int
    string: str
    text: str
    programs: list[str]  # Those whose way of reading a key it has.

    @property
    def scope(self) -> str:
        before = (d for d in self.names.in_file(self.file) if d.line <= self.line)
        found = max((d for d in before if d.kind in CALLABLE), key=lambda d: d.line, default=None)
        return self.names.qualname(found) if found else self.file.path

    def shown(self) -> Result:
        path = self.names.path(self.file)
        return {"scope": self.scope, "path": path, "line": self.line, "text": self.text}


def card_keys(every: Sequence[Names], wanted: str, limit: int) -> list[Result]:
    given = _given(every)
    if not wanted:
        return _groups(given)
    mentions = _mentions(every)
    # A Delphes module reads keys that no card sets, and then takes its default.
    for each in (m for some in mentions.values() for m in some if "delphes" in m.programs):
        if ":" not in each.string and _fits(("delphes", "", each.string), [], wanted, each):
            given.setdefault(("delphes", each.scope.rpartition("::")[0], each.string), [])
    chosen = [key for key, places in sorted(given.items()) if _fits(key, places, wanted)]
    results = []
    for number, key in enumerate(chosen):
        result: Result = {"program": key[0], "key": "/".join(filter(None, key[1:]))}
        if number < limit:
            sure, possible = _readers(every, key, mentions)
            lists = {"set_at": given[key], "read_by": sure, "possible_readers": possible}
            result |= cut_lists(lists, limit) | _note(key, bool(sure))
        results.append(result)
    return results


def _fits(key: Key, places: list[Result], wanted: str, reader: Mention | None = None) -> bool:
    """A key goes by its name, its group, its module's own name, or either with its name."""
    groups = [key[1] or key[2].partition(":")[0], *(each.get("label", "") for each in places)]
    if reader:  # Its class is costly to find, and as a rule its file is named after it.
        groups = [reader.file.path.rpartition("/")[2].partition(".")[0]]
    spellings = [key[2], *groups, *(f"{group}/{key[2]}" for group in groups)]
    spellings += [f"{key[1]}/{label}" for label in groups[1:] if label]  # As in `mass/6`.
    pattern = wanted.lower().replace("::", "/").strip("/").replace("[", "[[]")
    return any(fnmatchcase(each.lower(), pattern) for each in spellings if each)


def _given(every: Sequence[Names]) -> dict[Key, list[Result]]:
    read = [
        (names, file, program, cards.settings(file.path, decode(content)))
        for names in every
        for file in sorted(names.store.files.values(), key=lambda file: file.path)
        if (program := cards.program_of(file.path)) and (content := names.content(file))
    ]
    # A Tcl file that is sourced inside a module sets that module's keys.
    inside = defaultdict(set)
    for setting in (s for *_, some in read for s in some if s.key == "source"):
        inside[setting.value.strip('"').rpartition("/")[2]].add(setting.group)
    given: dict[Key, list[Result]] = {}
    spelled: dict[Key, Key] = {}  # Pythia and MadGraph ignore letter case.
    for names, file, program, settings in read:
        for group, name, value, line, label in (s for s in settings if s.key != "source"):
            shown = value if len(value) <= MAX_TEXT else value[: MAX_TEXT - 3] + "..."
            place = {"path": names.path(file), "line": line, "value": shown}
            for each in [group] if group else inside.get(file.path.rpartition("/")[2], [""]):
                key = (program, each, name)
                if program != "delphes":
                    key = spelled.setdefault((program, each, name.lower()), key)
                given.setdefault(key, []).append(place | ({"label": label} if label else {}))
    return given


def _groups(given: dict[Key, list[Result]]) -> list[Result]:
    groups = defaultdict(list)
    for program, group, name in sorted(given):
        if not name.partition(":")[0].isdigit():  # Each particle would be a group.
            groups[program, group or name[: max(0, name.find(":"))]].append(name)
    return [{"program": p, "group": g, "keys": keys} for (p, g), keys in groups.items()]


def _mentions(every: Sequence[Names]) -> dict[str, list[Mention]]:
    """The strings in code that may be keys, by their last part in lower case."""
    found = defaultdict(list)
    for names in every:
        for file in sorted(names.store.files.values(), key=lambda file: file.path):
            if file.role != OTHER and family(file.language) in ("C++", "Python"):
                for each in _strings(names, file):
                    found[(each.string.rpartition(":")[2] or each.string).lower()].append(each)
    return found


def _strings(names: Names, file: File) -> Iterator[Mention]:
    text = decode(names.content(file) or b"")
    mask = load("python" if file.language == "Python" else "cpp_mask").mask
    code, line, counted = "", 1, 0
    for string in STRING.finditer(text):
        start, code = string.start(), code or mask(text)
        before = text[max(0, start - 60) : start]
        programs = [program for program, reads in READS.items() if reads.search(before)]
        if code[start] != " " and (programs or ":" in string[1]):
            line, counted = line + text.count("\n", counted, start), start
            first = text.rfind("\n", 0, start) + 1
            whole = text[first : first + 2 * MAX_TEXT].partition("\n")[0].strip()[:MAX_TEXT]
            yield Mention(names, file, line, string[1], whole, programs)


def _readers(
    every: Sequence[Names], key: Key, mentions: dict[str, list[Mention]]
) -> tuple[list[Result], list[Result]]:
    program, group, name = key
    head, _, last = name.lower().rpartition(":")
    sure: list[Mention] = []
    possible: list[Mention] = []
    classes = {group} | {
        base.inner
        for names in every
        for found in (names.named(group) if program == "delphes" else [])
        for base in names.resolver(found.language).lineage(found)
    }
    for each in (*mentions.get(last, []), *mentions.get(f"{head}:", [])):
        reads, string = program in each.programs, each.string
        if program != "delphes":
            if string.lower() == name.lower():
                (sure if reads else possible).append(each)
            elif reads and string.lower() in (f"{head}:", f":{last}"):  # Put together by the code.
                possible.append(each)
        elif reads and string == (name if group else f"::{name}"):
            sure += [each] if not group or each.scope.rpartition("::")[0] in classes else []
        elif reads and string in ((f"%s::{name}", f"{group}::{name}") if group else (name,)):
            possible.append(each)
    return [each.shown() for each in sure], [each.shown() for each in possible]


def _note(key: Key, is_read: bool) -> Result:
    program, group, name = key
    if program == "madgraph":
        copy = f"mdl_{name}" if group else name
        text = f"MadGraph hands most keys to Fortran as variables: try find_references {copy}."
    elif is_read:
        return {}
    elif name.partition(":")[0].isdigit():
        text = "This is a particle's property, which ParticleData::readString reads."
    else:
        text = "No code here reads this key by its whole name. It may be misspelt or unused."
    return {"note": text}
