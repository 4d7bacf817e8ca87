"""The note's list of checks: what each asks, how it came out and what it found."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from attobarn.analysis.audits.constants import CHECK, unproven
from attobarn.analysis.audits.constants.recorded import recorded
from attobarn.analysis.audits.stability import STABLE_P
from attobarn.analysis.note.format import escape
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Audit, Computed, Remark
from attobarn.analysis.writing.account.wording import Names, at_most, counted, in_phases, joined

type Runs = Sequence[tuple[Phase, Computed]]

CAVEATS = ("caveat", "advice", "unchecked")


@dataclass(frozen=True)
class Check:
    """`modules` are those of audits/. If it was not `made`, `why_not` says so."""

    modules: tuple[str, ...]
    title: str
    made: bool
    asks: str = ""
    why_not: str = ""
    on: str = ""


def _asked(*questions: str) -> str:
    return " ".join(filter(None, questions))


def _checks(computed: Computed, phase: Phase) -> Iterator[Check]:
    outputs, remarks = computed.outputs, computed.audit.remarks
    spoke, full = {remark.check for remark in remarks}, phase.view == "full"
    kinds = [result.kind for result in outputs.results.values()]
    asimov = sum(fit.asimov for fit in outputs.fits.values())
    cutflows = sum(table.role == "cutflow" for table in outputs.tables.values())
    components = sum(len(result.components) for result in outputs.results.values())
    on = counted(
        fit=len(outputs.fits) - asimov,
        Asimov_fit=asimov,
        cutflow=cutflows,
        uncertainty_component=components,
    )
    yield Check(
        ("validity", "literals"),
        "Fits and uncertainties",
        bool(on),
        _asked(
            "Did each fit converge inside its bounds, by a status that is not typed in? Is its "
            "chi-square, if it has one, plausible?"
            if outputs.fits
            else "",
            "Do the counts of a cutflow never rise?" if cutflows else "",
            "Is each component of an uncertainty distinct, and not zero?" if components else "",
        ),
        "the code records no fit, cutflow or component of an uncertainty",
        on,
    )
    yield Check(
        ("closures",),
        "Closure",
        "closure" in kinds,
        "Does the method recover a known truth, within a few times the test's stated precision?",
        "the code records no closure test",
        counted(test=kinds.count("closure")),
    )
    yield Check(
        ("stability",),
        "Stability",
        "stability" in spoke and "stability" in kinds,
        f"Do subsamples and variations agree, with p over {STABLE_P:g} divided by the number of "
        "tests?",
        "the code records no stability test; any such comparison in the text is ungraded",
        counted(test=kinds.count("stability")),
    )
    yield Check(
        ("counting",),
        "Event counts",
        "event count" in phase.checks,
        "If events repeat in the data that were visible from the start, does the code record how "
        "many are distinct?",
        "this phase does not ask for it",
    )
    weights = len(outputs.normalisations)
    totals = sum(name.startswith("total_yield_") for name in outputs.results)
    on = counted(weight=weights, cutflow=cutflows if full else 0, total_yield=totals)
    yield Check(
        ("normalisation", "yields", "weighting"),
        "Normalisation" if weights or totals or not on else "Number of events",
        bool(on),
        _asked(
            "Does each declared weight follow from its inputs?" if weights else "",
            "Are the simulation's yields those that the program works out?" if totals else "",
            "Does a cutflow begin with ten times the events of the 10% subsample?"
            if full and cutflows
            else "",
        ),
        "the code records no weight or yield of a simulation, and no cutflow on unblinded data",
        on,
    )
    yield Check(
        ("profiles",),
        "Minimum and interval",
        any(remark.check == "profiles" and remark.code != "unchecked" for remark in remarks),
        "Is each fit at the minimum of its cost function, with the interval that a scan gives? "
        "The function itself is taken on trust.",
        "the code hands over no cost function or scan",
    )
    yield Check(
        ("refit",),
        "Refit of a pyhf likelihood",
        bool(outputs.likelihoods),
        "Does the program's own fit of the code's likelihood give the same results?",
        "the code writes out none",
        counted(likelihood=len(outputs.likelihoods)),
    )
    sizes = ", by as much as their uncertainties say" if phase.gives_result else ""
    yield Check(
        ("dependence",),
        "Resampling",
        "dependence" in spoke,
        f"When the events are resampled, do the results move{sizes}?",
        "it needs a result on observed events",
    )
    yield Check(
        (CHECK, "headings"),
        "Typed numbers",
        CHECK in spoke,
        "Was each number computed, and not typed in? One that moves when the inputs are varied "
        "counts as computed, though a part of it could be typed.",
        "the code was not run again with other inputs",
    )
    on = counted(reference_value=kinds.count("reference"), input=kinds.count("input"))
    moved = any(remark.check == "tuning" and not remark.code for remark in remarks)
    follows = "? Does it stay put when a nearby reference value is moved" if moved else ""
    yield Check(
        ("tuning",),
        "Tuning",
        bool(on),
        f"Does each result differ from the numbers that the code was given{follows}? Cuts that "
        "were chosen to favour a known answer would not be noticed.",
        "the code records no reference value and no input",
        on,
    )
    yield Check(
        ("figures",),
        "Figures",
        "figures" in spoke,
        "Do axes have labels and units, are legends clear of the data, and is no number typed?",
        "the program read no figure",
    )


def _warned(computed: Computed, modules: Sequence[str] | None) -> list[str]:
    warnings = (remark for remark in computed.audit.remarks if remark.weight == "warning")
    return list(dict.fromkeys(r.text for r in warnings if modules is None or r.check in modules))


def still_standing(earlier: Computed, last: Computed, is_used: Callable[[str], bool]) -> Computed:
    """An earlier run without its warning of typed numbers, if the last run has judged them anew.

    It has if it warns of them too, or if they now move and nothing uses their earlier values.
    """
    own = [remark for remark in last.audit.remarks if remark.check == CHECK]
    warned = {place for remark in own if remark.weight == "warning" for place in remark.places}
    still = {place for remark in own for place in remark.places}
    moving = {n.place for n in recorded(last.outputs) if own and not is_used(n.name)} - still
    kept = [
        remark
        for remark in earlier.audit.remarks
        if remark.check != CHECK or not remark.places or {*remark.places} - warned - moving
    ]
    return earlier.model_copy(update={"audit": Audit(remarks=kept)})


def warnings(runs: Runs, modules: Sequence[str] | None = None) -> list[str]:
    """Each once: those on the last run, and then those of the phases before."""
    own = _warned(runs[-1][1], modules)
    earlier: dict[str, list[str]] = {}
    for phase, computed in runs[:-1]:
        for text in _warned(computed, modules):
            earlier.setdefault(text, []).append(phase.id)
    told = (f"In {in_phases(ids)}: {text}" for text, ids in earlier.items() if text not in own)
    return [*own, *told]


def _unmoved(computed: Computed) -> tuple[int, int]:
    """How many unexplained numbers drew a warning, and how many only a statement."""
    own = [remark for remark in computed.audit.remarks if remark.check == CHECK]
    still = {number.place for number in unproven(computed)}
    stated = (remark for remark in own if remark.weight == "statement" and not remark.code)
    return (
        sum(len(remark.places) for remark in own if remark.weight == "warning"),
        sum(place in still for remark in stated for place in remark.places),
    )


def maybe_typed(computed: Computed) -> str:
    """One sentence for the first page and the appendix, if the warnings do not tell of them all."""
    warned, others = _unmoved(computed)
    if not others:
        return ""
    return (
        f"The program could not confirm that {warned + others} of the code's numbers "
        f"{'was' if warned + others == 1 else 'were'} computed, and not typed in."
    )


def _caveats(check: Check, own: Sequence[Remark], computed: Computed) -> Iterator[str]:
    yield from dict.fromkeys(remark.text for remark in own if remark.code in CAVEATS)
    if CHECK in check.modules and (said := maybe_typed(computed)):
        names = dict.fromkeys(number.name for number in unproven(computed))
        where = joined([f"the table {n}" if n in computed.outputs.tables else n for n in names])
        warned, others = _unmoved(computed)
        if warned:
            said += f" The warning is for {warned} of them."
        which = f"The other {others}" if warned else "They"
        which = f"{which} are" if others > 1 else "The other is" if warned else "It is"
        yield f"{said} {which} whole, rounded or random, and so may well be honest: see {where}."


def _entry(
    check: Check, runs: Runs, at: int, names: Names, outdated: Collection[str]
) -> tuple[int, str]:
    """With its rank: what a reader must not miss comes first."""
    computed = runs[at][1]
    own = [remark for remark in computed.audit.remarks if remark.check in check.modules]
    stated = [remark for remark in own if remark.weight == "statement"]
    now = _warned(computed, check.modules)
    warned = warnings(runs[: at + 1], check.modules)
    flagged = {
        "failure": [names.marked(remark.text) for remark in own if remark.weight == "failure"],
        # An earlier phase's table need not be the one that this note prints.
        "warning": [names.marked(text) if text in now else escape(text) for text in warned],
        "caveat": [names.marked(text) for text in _caveats(check, stated, computed)],
    }
    found = list(dict.fromkeys(remark.text for remark in stated if remark.code not in CAVEATS))
    counts = counted(**{word: len(texts) for word, texts in flagged.items()})
    outcome = counts or ("passed" if check.made else "not made")
    # Event counts rest on the last run on the blinded view, in whichever phase they are checked.
    blinded = [
        phase for phase, _ in runs if phase.view == "blinded" and "counting" in check.modules
    ]
    if check.made and any(p.id in outdated for p in (runs[at][0], *blinded[-1:])):
        outcome = f"not repeated on the present inputs ({outcome} on the earlier ones)"
    head = f"**{escape(check.title)}: {outcome}**"
    if check.made:
        head += f" ({check.on})." if check.on else "."
        head += f" *{check.asks}*" if check.asks else ""
    else:
        head += (
            f", as {check.why_not}." if not counts else f". It was not made, as {check.why_not}."
        )
    lines = [" ".join([head, *map(names.marked, at_most(found))])]
    for word, texts in flagged.items():
        lines += [f"- **{word.capitalize()}:** {text}" for text in at_most(texts)]
    weights = [*map(bool, flagged.values()), check.made, True]
    return weights.index(True), "\n".join(lines)


def entries(runs: Runs, names: Names, outdated: Collection[str] = ()) -> list[str]:
    """A paragraph for each check of the last of these runs, which has one for each phase so far.

    The `outdated` phases were checked on other inputs than the note's.
    """
    checks = [(check, len(runs) - 1) for check in _checks(runs[-1][1], runs[-1][0])]
    # Any other check speaks for itself, from the last phase in which it was made.
    known = {"", *(module for check, _ in checks for module in check.modules)}
    others = {r.check: at for at, (_, run) in enumerate(runs) for r in run.audit.remarks}
    for module, at in others.items():
        if module not in known:
            title = f"{module.replace('_', ' ').capitalize()}, in phase {runs[at][0].id}"
            checks.append((Check((module,), title, made=True), at))
    ranked = (_entry(check, runs, at, names, outdated) for check, at in checks)
    return [text for _, text in sorted(ranked, key=lambda each: each[0])]
