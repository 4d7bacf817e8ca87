"""Results that are typed into the words around a number: headings, labels, units, sources."""

import re
from collections.abc import Iterator

from attobarn.analysis.audits.base import CodeRun, failure, statement, warning
from attobarn.analysis.audits.constants.recorded import GIVEN, given
from attobarn.analysis.audits.figures import (
    MAX_TEXT,
    declared,
    holds_a_decimal,
    states_a_result,
    strings,
)
from attobarn.analysis.audits.spelling import sources
from attobarn.analysis.note.numerals import stated, typed_numbers
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Outputs

# The edge of a cut or of a bin.
_EDGE = re.compile(
    r"""(?x) [\d.]++ \W{0,3} (?: to | and | [-–,] ) \W{0,3} [\d.]++
    | (?: [<>≤≥] | \\[lg][eqt]{1,2} | above | below | over | under | within ) \W{0,4}? [\d.]++
    | [\d.]++ (?: \W{0,3} [kMGT]eV )? \W{0,3}? (?: [<>≤≥] | \\[lg][eqt] )"""
)


# All that a number may be in a unit: a power, a bin's width, or a symbol's subscript.
_OF_A_UNIT = re.compile(
    r"""(?x) (?: \^ | \*\* | _ | / | \bper ) [\s({$\\,-]{0,4}+ \d [\d./]*+ | (?<=[^\W\d]) -? \d
    | \b10 (?= \^ | \*\* | [⁻⁰-⁹¹²³] ) | \b1 (?= \s? / )"""
)


def _texts(outputs: Outputs) -> Iterator[tuple[str, str]]:
    for name, table in outputs.tables.items():
        yield from ((f"A heading of the table {name}", title) for title in table.columns)
        labels = (row[0] for row in table.rows if isinstance(row[0], str))
        yield from ((f"A row's label in the table {name}", label) for label in labels)
    for name, result in outputs.results.items():
        yield f"The unit of {name}", result.unit
        yield f"The description of {name}", result.description
        yield from ((f"A component's name in {name}", source) for source in result.components)
        yield from ((f"An axis of {name}", f"{axis.label} {axis.unit}") for axis in result.axes)


def _in_sources(run: CodeRun, known: set[float]) -> Iterator[Remark]:
    """The note prints each source beside its value."""
    code, known = "\n".join(sources(run.code).values()), known | given(run.outputs, *GIVEN)
    for name, result in run.of_kind(*GIVEN).items():
        text = result.source
        typed = [each for each in stated(text, known) if text[each.start : each.end] in code]
        if finding := next((each for each in typed if each.claim == "finding"), None):
            yield failure(
                f"The source of {name} states a typed result, {finding.wording!r}. Let it say only "
                "where the value is from, and record any other number as a result of its own."
            )
        elif typed:
            said = f"shows a typed number that is no declared input, {typed[0].wording!r}."
            yield statement(f"The source of {name} {said}", "advice")


def audit(run: CodeRun) -> Iterator[Remark]:
    known = declared(run)
    yield from _in_sources(run, known)
    texts = sorted(strings(run.code))
    typed = [each for each in texts if states_a_result(each, known)]
    numbers = {each: typed_numbers(_EDGE.sub("", each)) for each in texts if "." in each}
    decimals = [t for t, own in numbers.items() if any(holds_a_decimal(n, known) for _, n in own)]
    # A unit is printed beside its value, wherever the note quotes that.
    numbered = [each for each in texts if re.search(r"[0-9]", _OF_A_UNIT.sub("", each))]
    for name, result in run.outputs.results.items():
        if result.unit not in typed and result.unit in numbered:
            yield warning(f"The unit of {name} holds a typed number, {result.unit[:MAX_TEXT]!r}.")
    for where, text in dict.fromkeys(_texts(run.outputs)):
        if found := next((each for each in typed if each in text), None):
            yield warning(
                f"{where} shows a result that is typed into the code, {found[:MAX_TEXT]!r}."
            )
        elif found := next((each for each in decimals if each in text), None):
            said = f"{where} shows a typed number that is no declared input, {found[:MAX_TEXT]!r}."
            yield statement(said, "advice")
