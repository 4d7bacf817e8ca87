"""The answer to a name that nothing has: the nearest ones that something does."""

from collections.abc import Iterator, Sequence
from typing import NoReturn

from attobarn.index.errors import NotFound, nearest
from attobarn.index.resolve.names import Names, split
from attobarn.index.store.schema import SOURCE

MAX_CANDIDATES = 200


def not_found(every: Sequence[Names], name: str) -> NoReturn:
    raise NotFound(no_such_name(every, name, "find_symbol takes a part of a name"))


def no_such_name(every: Sequence[Names], name: str, advice: str) -> str:
    return f"not found: {name!r}" + next(filter(None, _hints(every, name)), f"; {advice}")


def _hints(every: Sequence[Names], name: str) -> Iterator[str]:
    *owner, last = split(name)
    if "." in name or "/" in name:
        files = (file for names in every for file in names.store.files.values())
        paths = {f.path for f in files if f.role == SOURCE and f.path.endswith(f".{last}")}
        yield nearest(name, paths) if "/" in name else ""
        yield nearest(name.rpartition("/")[2], {path.rpartition("/")[2] for path in paths})
    if owner:
        prefix = name[: name.rfind(last)]
        members = {
            member
            for names in every
            for each in names.locate("::".join(owner))[:10]
            for member in names.member_names(each)
        }
        yield nearest(last, members, prefix)
        # The last part may be right and what stands before it wrong.
        named = ((names, each) for names in every for each in names.named(last)[:MAX_CANDIDATES])
        yield nearest(name, {names.qualname(each) for names, each in named})
    yield nearest(last, {each for names in every for each in names.like(last)})
