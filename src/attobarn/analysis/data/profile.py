"""What the agents are told of a sample's blinded view, as a record and in words."""

from collections.abc import Iterator, Mapping
from itertools import islice

from attobarn.files import Strict

MAX_UNREAD = 3
MAX_NAME = 80
BRIEF_CHARACTERS = 6000


class Column(Strict):
    """`missing` counts the rows with a NaN or no value. The range is that of the finite values."""

    type: str
    files: int = 1
    low: int | float | None = None
    high: int | float | None = None
    missing: int = 0
    infinite: int = 0
    scaled: bool = False
    renumbered: bool = False


class Events(Strict):
    """Rows grouped by the columns that identify an event."""

    columns: list[str]
    rows: int
    count: int
    with_several_rows: int
    most_rows: int
    in_several_files: int


class Profile(Strict):
    """`unread` gives the reason for each file that is not counted."""

    files: int = 0
    rows: int = 0
    whole: bool = True
    repeated_rows: int = 0
    rows_in_several_files: int = 0
    events: Events | None = None
    columns: dict[str, Column] = {}
    unread: dict[str, str] = {}
    notices: list[str] = []


def _number(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.6g}"


def _name(name: str) -> str:
    return f"`{' '.join(name.split())[:MAX_NAME]}`"


def _column_line(name: str, column: Column, files: int) -> str:
    facts = [column.type]
    if column.scaled:
        facts.append("secretly scaled")
    if column.renumbered:
        facts.append("renumbered")
    if column.low is not None and column.high is not None:
        facts.append(f"{_number(column.low)} to {_number(column.high)}")
    if column.missing:
        facts.append(f"missing in {column.missing} row(s)")
    if column.infinite:
        facts.append(f"{column.infinite} infinite")
    if column.files < files:
        facts.append(f"in {column.files} of the files")
    return f"- {_name(name)}: {', '.join(facts)}"


def _summary(profile: Profile) -> Iterator[str]:
    if profile.files:
        yield f"{profile.rows} rows and {len(profile.columns)} columns in {profile.files} file(s)."
    if not profile.whole:
        yield "The sample is larger: except to count events, only each file's first rows were read."
    if profile.rows:
        yield f"{profile.repeated_rows} rows are copies of another row."
    if profile.rows_in_several_files:
        yield f"{profile.rows_in_several_files} distinct rows occur in several files."
    if events := profile.events:
        key = ", ".join(map(_name, events.columns))
        yield f"By {key}, {events.rows} rows are {events.count} events."
        if events.with_several_rows:
            yield (
                f"**{events.with_several_rows} events have several rows** "
                f"(up to {events.most_rows}): take care to count each event once."
            )
        if profile.files > 1:
            yield f"{events.in_several_files} events occur in several files."
    elif profile.rows:
        yield "No columns identify an event."
    yield from profile.notices
    by_reason: dict[str, list[str]] = {}
    for file, reason in profile.unread.items():
        by_reason.setdefault(reason, []).append(file)
    for reason, (first, *rest) in islice(by_reason.items(), MAX_UNREAD):
        more = f" and {len(rest)} more" if rest else ""
        yield f"Not profiled: {_name(first)}{more} ({reason})."
    if len(by_reason) > MAX_UNREAD:
        yield f"In all, {len(profile.unread)} files are not profiled."


def describe(profiles: Mapping[str, Profile], limit: int | None = None) -> str:
    """The profiles as Markdown. To fit in `limit` characters, columns go first, then samples."""
    heads = {name: f"`{name}`: {' '.join(_summary(p))}" for name, p in profiles.items()}
    spare = None if limit is None else limit - sum(len(head) + 30 for head in heads.values())
    bodies = {}
    # The narrow samples come first, so that the wide ones share what those leave.
    for done, name in enumerate(sorted(profiles, key=lambda name: len(profiles[name].columns))):
        profile, body = profiles[name], ""
        for shown, item in enumerate(profile.columns.items()):
            line = f"\n{_column_line(*item, profile.files)}"
            if spare is not None and len(body + line) > spare / (len(profiles) - done):
                spare -= len(body)
                body += f"\n- {len(profile.columns) - shown} columns not shown"
                break
            body += line
        else:
            spare = None if spare is None else spare - len(body)
        bodies[name] = body
    text = "\n\n".join(heads[name] + bodies[name] for name in profiles)
    if limit is None or len(text) <= limit:
        return text
    ending = "\nThe other samples are not shown."
    return text[: limit - len(ending)].rpartition("\n")[0] + ending
