"""find_symbol."""

from collections.abc import Sequence

from attobarn.index.errors import unknown
from attobarn.index.queries.results import Nothing, Result, cut, extras, heading, summary
from attobarn.index.queries.wrong_names import no_such_name
from attobarn.index.resolve.names import Names
from attobarn.index.resolve.table import Definition

KINDS = {"module", "class", "function", "method", "variable", "attribute", "instance_attribute"}
KINDS |= {"namespace", "struct", "union", "enum", "enumerator", "typedef", "macro", "member"}
KINDS |= {"prototype", "program", "subroutine", "entry", "common", "interface", "type"}


def find_symbol(every: Sequence[Names], name: str, kind: str | None, limit: int) -> list[Result]:
    def wanted(found: Definition) -> bool:
        return not kind or found.kind.lower() == kind.lower()

    hits = [(names, each) for names in every for each in names.locate(name) if wanted(each)]
    total = len(hits)
    if not hits:
        # The shortest names are the nearest. Only those that will be shown are read whole.
        rows = [
            (len(text), text, number, id_)
            for number, names in enumerate(every)
            for id_, text, its_kind in names.containing(name)
            if not kind or its_kind.lower() == kind.lower()
        ]
        total = len(rows)
        hits = [(every[n], every[n].by_id(id_)) for _, _, n, id_ in sorted(rows)[: limit + 1]]
    if not hits and kind and kind.lower() not in KINDS:
        kinds = KINDS | {row[1] for names in every for row in names.store.select("symbols", "kind")}
        if kind.lower() not in map(str.lower, kinds):
            raise unknown("kind", kind, sorted(kinds))
    if not hits:
        kinds = {each.kind for names in every for each in names.locate(name)}
        if kinds:
            return Nothing(f"{name!r} is no {kind}; its kinds: {', '.join(sorted(kinds))}")
        return Nothing(no_such_name(every, name, "search_code looks in all text"))
    results = [
        {"codebase": names.codebase.id, "name": each.name}
        | heading(names, each)
        | {"summary": summary(each.doc)}
        | extras(each)
        for names, each in hits[: limit + 1]
    ]
    return cut(results, limit, "give a codebase, a kind or a qualified name", total)
