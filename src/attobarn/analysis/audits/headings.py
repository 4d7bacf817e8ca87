"""Results that are typed into the words around a number: a heading, a unit or a description."""

from collections.abc import Iterator

from attobarn.analysis.audits.base import CodeRun, warning
from attobarn.analysis.audits.figures import MAX_TEXT, declared, states_a_result, strings
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Outputs


def _texts(outputs: Outputs) -> Iterator[tuple[str, str]]:
    for name, table in outputs.tables.items():
        yield from ((f"A heading of the table {name}", title) for title in table.columns)
    for name, result in outputs.results.items():
        yield f"The unit of {name}", result.unit
        yield f"The description of {name}", result.description
        yield from ((f"A component's name in {name}", source) for source in result.components)
        yield from ((f"An axis of {name}", f"{axis.label} {axis.unit}") for axis in result.axes)


def audit(run: CodeRun) -> Iterator[Remark]:
    known = declared(run)
    typed = sorted(each for each in strings(run.code) if states_a_result(each, known))
    for where, text in dict.fromkeys(_texts(run.outputs)):
        if found := next((each for each in typed if each in text), None):
            yield warning(
                f"{where} shows a result that is typed into the code, {found[:MAX_TEXT]!r}."
            )
