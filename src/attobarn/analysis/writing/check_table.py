"""The note's table of checks: what each tested, on what, how it came out and what it could find."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from attobarn.analysis.audits.recorded import recorded
from attobarn.analysis.note.format import captioned_table, escape
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Computed, Remark
from attobarn.analysis.writing.wording import MAX_ITEMS, in_phases

COLUMNS = {"What was tested": 24, "On": 16, "Outcome": 12, "What it could find, or why not": 48}
CAPTION = "The checks that the program made of the code's last run, and those that it did not make."


@dataclass(frozen=True)
class Row:
    """`checks` are modules of audits/. If it was made `on` nothing, `unmade` says why."""

    checks: tuple[str, ...]
    tested: str
    on: str
    finds: str = ""
    unmade: str = ""


def _counted(**counts: int) -> str:
    named = ((name.replace("_", " "), count) for name, count in counts.items() if count)
    return ", ".join(f"{count} {name}{'' if count == 1 else 's'}" for name, count in named)


def _rows(computed: Computed, phase: Phase) -> Iterator[Row]:
    outputs, spoke = computed.outputs, {remark.check for remark in computed.audit.remarks}
    full = phase.view == "full"
    kinds = [result.kind for result in outputs.results.values()]
    asimov = sum(fit.asimov for fit in outputs.fits.values())
    cutflows = sum(table.role == "cutflow" for table in outputs.tables.values())
    components = sum(len(result.components) for result in outputs.results.values())
    yield Row(
        ("validity", "literals"),
        "Fits, cutflows and uncertainties are sound",
        _counted(
            fit=len(outputs.fits) - asimov,
            Asimov_fit=asimov,
            cutflow=cutflows,
            component=components,
        ),
        "A fit that failed, lies at a bound or has its health typed in; where a chi-square is "
        "recorded, one that is poor or near zero; a cutflow that rises; a component that is zero "
        "or repeats another.",
        "The code records none of them.",
    )
    yield Row(
        ("closures",),
        "The method recovers a known truth",
        _counted(closure_test=kinds.count("closure")),
        "A bias of a few times the precision that the code states for a test.",
        "The code records no closure test.",
    )
    yield Row(
        ("stability",),
        "Subsamples and variations agree",
        _counted(stability_test=kinds.count("stability")) if "stability" in spoke else "",
        unmade="The code records no stability test. The program has not graded any comparison "
        "that the text makes.",
    )
    yield Row(
        ("counting",),
        "Events are counted, and not rows",
        "The blinded view" if "event count" in phase.checks else "",
        "Repeated events whose distinct count is not recorded.",
        "This phase does not ask for it.",
    )
    yield Row(
        ("normalisation",),
        "Yields are normalised",
        _counted(weight=len(outputs.normalisations), cutflow=cutflows if full else 0),
        "A declared weight that its inputs contradict; after unblinding, a cutflow that does not "
        "begin with ten times the subsample's events.",
        "It needs a declared weight, or a cutflow on the full data.",
    )
    yield Row(
        ("refit",),
        "The program's own fit agrees",
        _counted(likelihood=len(outputs.likelihoods)),
        "A claim that the published likelihood does not give.",
        "" if "refit" in spoke else "No likelihood is published.",
    )
    sizes = ", by as much as their uncertainties say" if full else ""
    yield Row(
        ("dependence",),
        f"Results move with the data{sizes}",
        f"Resampled copies of the {phase.view} view" if "dependence" in spoke else "",
        unmade="It needs a result on data that were hidden.",
    )
    numbers = sum(bool(number.value) for number in recorded(outputs))
    yield Row(
        ("constants",),
        "No number rests on nothing",
        _counted(number=numbers) if "constants" in spoke else "",
        "A typed number, unless it is mixed with a computed one.",
        "The code was not run again with other inputs.",
    )
    yield Row(
        ("tuning",),
        "No result is tuned to a known answer",
        _counted(reference_value=kinds.count("reference"), input=kinds.count("input")),
        "A result that equals a given number; after unblinding, one that follows a nearby "
        "reference value in the code. Not a choice of cuts that favours it.",
        "The code records no reference value and no input.",
    )


def _outcome(remarks: Sequence[Remark], *, made: bool) -> str:
    for weight in ("failure", "warning"):
        if count := sum(remark.weight == weight for remark in remarks):
            return f"**{_counted(**{weight: count})}**"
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
            rows.append((Row((check,), title, f"The code of phase {runs[at][0].id}"), at))
    lines = []
    for row, at in rows:
        by_phase = [[r for r in run.audit.remarks if r.check in row.checks] for _, run in runs]
        own = by_phase[at]
        outcome = _outcome(own, made=bool(row.on))
        if warned := [
            phase.id
            for (phase, _), remarks in zip(runs[:at], by_phase, strict=False)
            if any(remark.weight == "warning" and remark not in own for remark in remarks)
        ]:
            outcome += f"; **warned in {in_phases(warned)}**"
        said = list(dict.fromkeys(r.text for r in own if r.weight == "statement"))
        if len(said) > MAX_ITEMS:
            said = [*said[:MAX_ITEMS], f"And {len(said) - MAX_ITEMS} more."]
        told = " ".join([row.finds if row.on else row.unmade, *said]).strip() or "See above."
        lines.append((escape(row.tested), escape(row.on) or "–", outcome, escape(told)))
    return captioned_table(COLUMNS, lines, CAPTION)
