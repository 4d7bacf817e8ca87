"""find_references. The files that hold the name are scanned again, so the index stays small."""

import re
from collections.abc import Iterator

from attobarn.index import languages
from attobarn.index.queries.calls import MAX_DEFINITIONS, cut_lists, is_one, targets_of
from attobarn.index.queries.results import Result, heading
from attobarn.index.resolve.names import Names, split
from attobarn.index.resolve.table import Call, Definition, family, outward
from attobarn.index.store.schema import SOURCE, File

MAX_TEXT = 200
NO_DEFINITION = (
    "The index has no definition of this name, as with a local variable or one in a COMMON block. "
    "These are all its uses in code."
)

type Use = tuple[Call, str, bool]  # On one line, with its text, and whether it means a local.


def find_references(names: Names, name: str, limit: int) -> list[Result]:
    found = names.locate(name)
    word = found[0].name if found else split(name)[-1]
    if not re.fullmatch(r"[\w$]+", word) or (not found and len(split(name)) > 1):
        return []
    spellings = {word, *names.links(word)[1]}
    uses = [use for each in spellings for use in _uses(names, each)]
    groups: dict[tuple[str, int], list[Definition]] = {}
    for each in found:  # A C++ member is declared in one file, and may be defined in another.
        shared = each.scope and family(each.language) == "C++"
        groups.setdefault((each.inner, 0 if shared else each.file.id), []).append(each)
    results = [
        heading(names, group[0]) | cut_lists(_sorted(names, group, uses), limit)
        for group in list(groups.values())[:MAX_DEFINITIONS]
    ]
    if len(groups) > MAX_DEFINITIONS:
        note = f"Cut to {MAX_DEFINITIONS} of {len(groups)} definitions. Give a qualified name."
        results[-1]["more"] = f"{results[-1].get('more', '')} {note}".strip()
    if uses and not found:
        lists = cut_lists({"used_by": [], "possible_uses": _listed(names, uses)}, limit)
        return [{"codebase": names.codebase.id, "qualname": word, "note": NO_DEFINITION} | lists]
    return results


def _uses(names: Names, word: str) -> Iterator[Use]:
    written = re.compile(rf"(?<![\w$]){re.escape(word)}(?![\w$])")
    for file in names.store.files.values():
        content = names.content(file) if file.role == SOURCE and file.language else None
        text = languages.decode(content or b"")
        if not content or word.lower() not in text.lower():
            continue
        lines = ["", *text.split("\n")]
        if family(file.language) in ("C++", "Fortran", "Python"):
            for call, is_local in _scanned(file, content, word):
                yield call, lines[call.lines[0]], is_local
        else:  # Here nothing tells code from a comment, or one scope from another.
            for number, line in enumerate(lines):
                if written.search(line):
                    yield Call(file, "", f"?.{word}", [number], True), line, False


def _scanned(file: File, content: bytes, word: str) -> Iterator[tuple[Call, bool]]:
    if not (scan := languages.scan(file.path, content, word)):
        return
    # Fortran's scan has the routines' own variables. One in a COMMON block is not theirs alone.
    own = {s.scope for s in scan.symbols if s.name == word.lower() and s.kind == "variable"}
    own &= {f"{s.scope}::{s.name}".lstrip(":") for s in scan.symbols if s.kind != "module"}
    for block in (each for each in scan.symbols if each.kind == "common"):
        if re.search(rf"\b{re.escape(word.lower())}\b", block.signature):
            own.discard(block.scope)
    own -= {f"{s.scope}::{s.name}".lstrip(":") for s in scan.symbols if s.kind == "type"}
    for caller, callee, lines, _ in scan.calls:
        is_local = file.language == "Fortran" and "." not in callee
        is_local = is_local and not own.isdisjoint(outward(caller, "Fortran"))
        for line in set(lines):
            yield Call(file, caller, callee, [line], True), is_local


def _sorted(names: Names, group: list[Definition], uses: list[Use]) -> dict[str, list[Result]]:
    """The uses that mean this definition, and those that may."""
    sure: list[Use] = []
    possible: list[Use] = []
    ids, places = {d.id for d in group}, {(d.file.id, d.line) for d in names.named(group[0].name)}
    for use in uses:
        call, _, is_local = use
        if is_local or family(call.file.language) != family(group[0].language):
            continue
        assigned = group[0].kind == "instance_attribute"  # Its definition is its first use.
        if (
            (call.file.id, call.lines[0]) in places
            and call.written == group[0].name
            and not assigned
        ):
            continue
        targets = targets_of(names, call)
        if targets is None:
            possible.append(use)
        elif any(each.id in ids for each in targets):
            one = is_one(names, targets) or ids.issuperset(each.id for each in targets)
            (sure if one else possible).append(use)
    return {"used_by": _listed(names, sure), "possible_uses": _listed(names, possible)}


def _listed(names: Names, uses: list[Use]) -> list[Result]:
    lines = {(call.file.path, call.lines[0]): (call, text) for call, text, _ in uses}
    return [
        {
            "scope": names.qualify(call.file, call.caller) or path,
            "path": names.path(call.file),
            "line": line,
            "text": text.strip()[:MAX_TEXT],
        }
        for (path, line), (call, text) in sorted(lines.items())
    ]
