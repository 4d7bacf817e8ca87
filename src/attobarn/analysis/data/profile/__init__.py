"""What the agents are told of a sample's blinded view, as a record and in words."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice

from attobarn.analysis.data.profile import wide
from attobarn.files import Strict, few

MAX_UNREAD = 3
NO_TABLE = "no table of events"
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


class Binned(Strict):
    """A histogram of a file with no table. `hidden` counts bins, the flow bins among them."""

    axes: list[str]
    counts: bool
    hidden: int = 0


class Profile(Strict):
    """`unread` gives the reason for each file that is not counted.

    If the sample shares events with others, all that do so have `together` distinct ones.
    """

    files: int = 0
    rows: int = 0
    whole: bool = True
    repeated_rows: int = 0
    rows_in_several_files: int = 0
    events: Events | None = None
    together: int | None = None
    columns: dict[str, Column] = {}
    histograms: dict[str, Binned] = {}
    unread: dict[str, str] = {}
    notices: list[str] = []


def _number(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.6g}"


def _name(name: str) -> str:
    return f"`{' '.join(name.split())[: wide.MAX_NAME]}`"


def _column_line(name: str, column: Column, files: int) -> str:
    facts = ["no values in this view" if column.type == "empty" else column.type]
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


def _binned(histogram: Binned) -> str:
    facts = [" by ".join(histogram.axes), "counts" if histogram.counts else "weighted"]
    return ", ".join([*facts, *([f"{histogram.hidden} bins hidden"] if histogram.hidden else [])])


def _kinds_of_histogram(histograms: Mapping[str, Binned]) -> list[str]:
    """A line for all that are alike, and share their name or else their folder."""
    namesakes = Counter(path.rpartition("/")[2] for path in histograms)
    groups: dict[tuple[str, str], list[str]] = {}
    for path, histogram in histograms.items():
        folder, slash, name = path.rpartition("/")
        pattern = f"*/{name}" if namesakes[name] > 1 else f"{folder}{slash}*"
        groups.setdefault((pattern, _binned(histogram)), []).append(path)
    return [
        f"\n- {_name(pattern)} ({len(paths)}, such as {_name(paths[0])}): {facts}"
        if len(paths) > 1
        else f"\n- {_name(paths[0])}: {facts}"
        for (pattern, facts), paths in groups.items()
    ]


def _summary(profile: Profile) -> Iterator[str]:
    if profile.files:
        yield f"{profile.rows} rows and {len(profile.columns)} columns in {profile.files} file(s)."
    if profile.histograms:
        yield f"{len(profile.histograms)} histograms."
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


def _column_lines(profile: Profile) -> str:
    return "".join(f"\n{_column_line(*item, profile.files)}" for item in profile.columns.items())


def _histogram_lines(profile: Profile, room: float) -> str:
    text = "".join(f"\n- {_name(path)}: {_binned(h)}" for path, h in profile.histograms.items())
    if len(text) <= room:
        return text
    lines = _kinds_of_histogram(profile.histograms)

    def first(count: int) -> str:
        return "".join(lines[:count]) + ("\n- Others are not shown" if count < len(lines) else "")

    return wide.fullest(first, len(lines), room) or ""


def _news(found: wide.Collections, told: Mapping[str, wide.Collections]) -> tuple[str, list[str]]:
    """How these collections resemble those of an earlier sample, and the ones that differ."""
    shared = {name: [p for p in found if found[p] == each.get(p)] for name, each in told.items()}
    like = max(shared, key=lambda name: len(shared[name]), default=None)
    if like is None or 2 * len(shared[like]) < len(found):
        return "", list(found)
    lacking = [f"{prefix}*" for prefix in told[like] if prefix and prefix not in found]
    others = [prefix for prefix in found if prefix not in shared[like]]
    less = f", less {few(lacking, 12)}" if lacking else ""
    return f"\n- As in `{like}`{less}{', but for:' if others else ''}", others


def _bodies(profiles: Mapping[str, Profile], room: float) -> dict[str, str]:
    """Each column on a line where there is room, and else by collection."""
    lines = {name: _column_lines(profile) for name, profile in profiles.items()}
    needs = {n: len(lines[n] + _histogram_lines(p, math.inf)) for n, p in profiles.items()}
    bodies: dict[str, str] = {}
    # The narrow samples come first, so that the wide ones share what those leave.
    for name in sorted(profiles, key=needs.__getitem__):
        share = room / (len(profiles) - len(bodies))
        if len(lines[name]) > share:
            break
        bodies[name] = lines[name] + _histogram_lines(profiles[name], share - len(lines[name]))
        room -= len(bodies[name])
    told: dict[str, wide.Collections] = {}
    news: dict[str, wide.Collections] = {}
    for name in [name for name in profiles if name not in bodies]:
        found = wide.collections_of(profiles[name].columns)
        likeness, others = _news(found, told)
        bodies[name] = likeness + _histogram_lines(profiles[name], room / len(profiles) / 2)
        told[name], news[name] = found, {prefix: found[prefix] for prefix in others}
        room -= len(bodies[name])
    waiting = sum(map(len, news.values()))
    for name in sorted(news, key=lambda name: len(news[name])):
        share = room * len(news[name]) / (waiting or 1)
        # Samples that are as an earlier one may have left room for that one's ranges.
        fits = news[name] == told[name] and len(lines[name]) <= share
        text = lines[name] if fits else wide.outline(news[name], share)
        bodies[name] += text
        room, waiting = room - len(text), waiting - len(news[name])
    return bodies


def describe(profiles: Mapping[str, Profile], limit: int | None = None) -> str:
    """The profiles as Markdown. To fit in `limit` characters, detail goes first, then samples."""
    heads = {name: f"`{name}`: {' '.join(_summary(p))}" for name, p in profiles.items()}
    room = math.inf if limit is None else limit - sum(len(head) + 30 for head in heads.values())
    bodies = _bodies(profiles, room)
    text = "\n\n".join(heads[name] + bodies[name] for name in profiles)
    if limit is None or len(text) <= limit:
        return text
    ending = "\nThe other samples are not shown."
    return text[: limit - len(ending)].rpartition("\n")[0] + ending
