"""What a run of the code made, as an agent is shown it."""

from dataclasses import replace
from typing import NamedTuple

from attobarn.analysis.audits.closures import pulls_of
from attobarn.analysis.note.format import plain, plain_rows, write
from attobarn.analysis.note.rounding import Places, numbers, shared_places
from attobarn.analysis.state.results import Fit, Outputs, Result, Table
from attobarn.files import few

MAX_CHARACTERS = 20_000
MAX_LINE = 300
MAX_ROWS = 25
MAX_NAMES = 3000  # characters
MINOR = ("input", "reference", "count", "statistic", "expected")


class _Entry(NamedTuple):
    name: str
    head: str
    body: str
    is_minor: bool = True

    @property
    def text(self) -> str:
        return self.head + self.body

    def last_told(self, told: str) -> bool | None:
        """Whether it read the same when it was last listed in `told`; None if it never was."""
        start = told.rfind(f"\n{self.head}")
        return None if start < 0 else told.startswith(f"\n{self.text}\n", start)


def _cut(text: str, limit: int = MAX_LINE) -> str:
    text = " ".join(text.split())
    # Half a number would be a wrong one.
    return text if len(text) <= limit else f"{text[:limit].rpartition(' ')[0]} …"


def _result(result: Result, places: Places) -> str:
    built = numbers(result, places)
    facts: list[str] = [result.kind]
    for axis, edges in zip(result.axes, result.axis_edges, strict=True):
        span = f"{edges[0]:g} to {edges[-1]:g} {axis.unit}".strip()
        facts.append(f"a spectrum in {len(edges) - 1} bins of {axis.label}, {span}")
    if result.truth is not None:
        truths = (write(replace(each.parts["truth"], unit=""), "plain") for each in built)
        facts.append(f"truth {few(list(truths), MAX_ROWS)}")
    if result.kind == "closure":
        pulls = pulls_of(result)
        largest = f", at most {max(pulls, key=abs):+z.1f}" if len(pulls) > MAX_ROWS else ""
        facts.append(f"pull {few([f'{pull:+z.1f}' for pull in pulls], MAX_ROWS)}{largest}")
    if result.band:
        facts.append(f"band {', '.join(write(edge, 'plain') for edge in built[0].parts['band'])}")
    if components := built[0].parts.get("components"):
        sizes = [f"{n} {write(replace(size, unit=''), 'plain')}" for n, size in components.items()]
        where = " of the first bin" if result.edges else ""
        facts.append(f"components{where}: {few(sizes, MAX_ROWS)}")
    said = _cut("; ".join(facts), 3 * MAX_LINE)
    value = _cut(plain(result, places), (4 if result.edges else 1) * MAX_LINE)
    return f"{value} [{said}] {_cut(result.description)}".strip()


def _table(table: Table, places: Places) -> str:
    shown = table.model_copy(update={"rows": table.rows[:MAX_ROWS]})
    header, *rows = (_cut(" | ".join(row)) for row in plain_rows(shown, places))
    more = ["…"] if len(rows) < len(table.rows) else []
    return "\n  ".join([f"{len(table.rows)} rows of {header}", *rows, *more])


def _fit(fit: Fit) -> str:
    quality = "" if fit.chi2 is None else f", chi2/ndf = {fit.chi2:.1f}/{fit.ndf}"
    return f"{'converged' if fit.converged else 'NOT converged'}{quality}"


def _entries(outputs: Outputs) -> list[_Entry]:
    places, results, tables = shared_places(outputs), outputs.results, outputs.tables
    return [
        *(_Entry(n, f"{n} = ", _result(r, places), r.kind in MINOR) for n, r in results.items()),
        *(_Entry(f"table {n}", f"table {n}: ", _table(t, places)) for n, t in tables.items()),
        *(_Entry(f"fit {n}", f"fit {n}: ", _fit(fit)) for n, fit in outputs.fits.items()),
    ]


def _too_long(entries: list[_Entry]) -> set[_Entry]:
    """The longest ones, without which the rest fit. Answers and tests are the last to go."""
    size, longest = 0, set()
    for entry in sorted(entries, key=lambda entry: (entry.is_minor, len(entry.text))):
        if (size := size + len(entry.text) + 1) > MAX_CHARACTERS:
            longest.add(entry)
    return longest


def listing(outputs: Outputs, before: Outputs | None = None, told: str = "") -> str:
    """All that a run of the code made, by the names that a template uses.

    What reads as it did in the run `before` is only named, and what reads as it last did in
    `told`, the text that the agent has had, is only counted.
    """
    told, entries = f"\n{told}\n", _entries(outputs)
    old = set(_entries(before)) if before else set()
    known = {entry: entry.last_told(told) for entry in entries}
    kept = {entry for entry in entries if known[entry] is None and entry in old}
    new = [entry for entry in entries if not known[entry] and entry not in kept]
    too_long = _too_long(new)
    lines = [entry.text for entry in new if entry not in too_long]
    repeated = sum(filter(None, known.values()))
    for title, chosen in (("As before", kept), ("Too long to list", too_long)):
        names = _cut(", ".join(entry.name for entry in entries if entry in chosen), MAX_NAMES)
        line = f"{title} (see the JSON files in /job/phase): {names}"
        if chosen is kept and f"\n{line}\n" in told:
            repeated += len(kept)
        elif chosen:
            lines.append(line)
    if repeated:
        lines.append(f"{repeated} results, tables and fits are as you were last told.")
    return "\n".join([*lines, f"figures: {_cut(', '.join(outputs.figures), MAX_NAMES) or 'none'}"])
