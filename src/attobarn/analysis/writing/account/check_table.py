"""The note's table of checks: what each tested, on what, how it came out and what it could find."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from attobarn.analysis.audits.constants.recorded import recorded
from attobarn.analysis.note.format import captioned_table, escape
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Computed, Remark
from attobarn.analysis.writing.account.wording import MAX_ITEMS, counted, in_phases

COLUMNS = {
    "Check": 16,
    "On": 22,
    "Outcome": 12,
    "What it looked for and saw, or why it was not made": 50,
}
CAPTION = "The checks that the program made of the code's last run, and those that it did not make."


@dataclass(frozen=True)
class Row:
    """`checks` are modules of audits/. If it was made `on` nothing, `unmade` says why."""

    checks: tuple[str, ...]
    tested: str
    on: str
    finds: str = ""
    unmade: str = ""


def _rows(computed: Computed, phase: Phase) -> Iterator[Row]:
    outputs, spoke = computed.outputs, {remark.check for remark in computed.audit.remarks}
    full = phase.view == "full"
    kinds = [result.kind for result in outputs.results.values()]
    asimov = sum(fit.asimov for fit in outputs.fits.values())
    cutflows = sum(table.role == "cutflow" for table in outputs.tables.values())
    components = sum(len(result.components) for result in outputs.results.values())
    yield Row(
        ("validity", "literals"),
        "Fits and budgets",
        counted(
            fit=len(outputs.fits) - asimov,
            Asimov_fit=asimov,
            component=components,
        )
        or counted(cutflow=cutflows),
        "A fit that failed, lies at a bound or has its health typed in; where a chi-square is "
        "recorded, one that is poor or near zero; a cutflow whose counts rise; a component that "
        "is zero or repeats another.",
        "The code records no fit, cutflow or component of an uncertainty.",
    )
    yield Row(
        ("closures",),
        "Closure",
        counted(closure_test=kinds.count("closure")),
        "A method that misses a known truth by a few times the precision stated for the test.",
        "The code records no closure test.",
    )
    yield Row(
        ("stability",),
        "Stability",
        counted(stability_test=kinds.count("stability")) if "stability" in spoke else "",
        "Subsamples or variations that disagree.",
        "The code records no stability test, so the program has graded no comparison of "
        "subsamples or variations that the text makes.",
    )
    yield Row(
        ("counting",),
        "Event counts",
        "The blinded view" if "event count" in phase.checks else "",
        "Rows counted as events, where events repeat and their distinct count is not recorded.",
        "This phase does not ask for it.",
    )
    yield Row(
        ("normalisation", "yields", "weighting"),
        "Normalisation",
        counted(
            weight=len(outputs.normalisations),
            cutflow=cutflows if full else 0,
            total_yield=sum(name.startswith("total_yield_") for name in outputs.results),
        ),
        "A sample's yield that differs from the program's own; a declared weight that its inputs "
        "contradict; after unblinding, a cutflow that does not "
        "begin with ten times the subsample's events.",
        "It needs a declared weight, or a cutflow on the full data.",
    )
    profiled = any(r.check == "profiles" and not r.code for r in computed.audit.remarks)
    yield Row(
        ("profiles",),
        "Minimum and interval",
        "Cost functions or scans" if profiled else "",
        "A fit that is not at the minimum of its cost, or an interval that its profile does not "
        "give. Not a cost that is wrong.",
        "The code hands over no cost function or scan.",
    )
    yield Row(
        ("refit",),
        "Refit",
        counted(likelihood=len(outputs.likelihoods)),
        "A claim that the program's own fit of the published likelihood does not give.",
        "" if "refit" in spoke else "No likelihood is published.",
    )
    sizes = ", or not by as much as its uncertainty says" if phase.gives_result else ""
    yield Row(
        ("dependence",),
        "Resampling",
        f"The {phase.view} view" if "dependence" in spoke else "",
        f"A result that does not move with the data{sizes}.",
        "It needs a result on observed events.",
    )
    numbers = sum(bool(number.value) for number in recorded(outputs))
    yield Row(
        ("constants", "headings"),
        "Typed numbers",
        counted(number=numbers) if "constants" in spoke else "",
        "A typed number, unless it is mixed with a computed one.",
        "The code was not run again with other inputs.",
    )
    yield Row(
        ("tuning",),
        "Tuning",
        counted(reference=kinds.count("reference"), input=kinds.count("input")),
        "A result that equals a given number; after unblinding, one that follows a nearby "
        "reference value in the code. Not a choice of cuts that favours it.",
        "The code records no reference value and no input.",
    )
    yield Row(
        ("figures",),
        "Figures",
        counted(figure=len(outputs.figures)) if "figures" in spoke else "",
        "An axis without a label or a unit, a legend on the data, a typed number in its text.",
        "No figure was checked.",
    )


def _outcome(remarks: Sequence[Remark], *, made: bool) -> str:
    for weight in ("failure", "warning"):
        if count := sum(remark.weight == weight for remark in remarks):
            return f"**{counted(**{weight: count})}**"
    if count := sum(remark.code == "advice" for remark in remarks):
        return counted(remark=count)
    return "Holds" if made else "Not made"


def table(runs: Sequence[tuple[Phase, Computed]]) -> str:
    """Of the last of these runs, which has one for each phase so far."""
    rows = [(row, len(runs) - 1) for row in _rows(runs[-1][1], runs[-1][0])]
    # Any other check speaks for itself, from the last phase in which it was made.
    known = {"", *(check for row, _ in rows for check in row.checks)}
    others = {r.check: at for at, (_, run) in enumerate(runs) for r in run.audit.remarks}
    for check, at in others.items():
        if check not in known:
            title = check.replace("_", " ").capitalize()
            rows.append((Row((check,), title, f"Phase {runs[at][0].id}"), at))
    lines = []
    for row, at in rows:
        by_phase = [[r for r in run.audit.remarks if r.check in row.checks] for _, run in runs]
        own = by_phase[at]
        warned = [
            phase.id
            for (phase, _), remarks in zip(runs[:at], by_phase, strict=False)
            if any(remark.weight == "warning" and remark not in own for remark in remarks)
        ]
        said = list(dict.fromkeys(r.text for r in own if r.weight == "statement"))
        if len(said) > MAX_ITEMS:
            said = [*said[:MAX_ITEMS], f"And {len(said) - MAX_ITEMS} more."]
        purpose = row.finds and f"It looked for {row.finds[0].lower()}{row.finds[1:]}"
        parts = [escape(purpose if row.on else row.unmade), escape(" ".join(said))]
        told = " **It saw:** ".join(filter(None, parts)) or "See above."
        if warned:
            told += f" **It warned in {in_phases(warned)}.**"
        outcome = _outcome(own, made=bool(row.on))
        lines.append((escape(row.tested), escape(row.on) or "–", outcome, told))
    return captioned_table(COLUMNS, lines, CAPTION)
