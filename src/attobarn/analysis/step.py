"""What a Snakemake job runs, in the analysis' folder: `python -m attobarn.analysis.step LOG STEP`.

Each step imports only what it needs, since an analysis starts some eighty of them.
"""

import sys
from pathlib import Path
from typing import cast

from attobarn.analysis.data.samples import View
from attobarn.analysis.folder import HALT, Analysis, Round
from attobarn.analysis.locks import die_with_parent, step_lock
from attobarn.analysis.phases import PHASES, REVIEWERS, find_phase
from attobarn.analysis.progress import also_log_to, report
from attobarn.analysis.records import Halt
from attobarn.errors import AttobarnError
from attobarn.files import save


def _in_round(step: str, round_: Round) -> None:
    if step == "execute":
        from attobarn.analysis.authoring import execute

        execute(round_)
    elif step == "write":
        from attobarn.analysis.authoring import write

        write(round_)
    elif step == "compute":
        from attobarn.analysis.compute import compute

        compute(round_)
    elif step == "check":
        from attobarn.analysis.checks import check

        check(round_)
    elif step == "arbiter":
        from attobarn.analysis.review import arbitrate

        arbitrate(round_)
    else:
        from attobarn.analysis.review import review

        review(round_, REVIEWERS[REVIEWERS.index(step)])


def run_step(analysis: Analysis, arguments: list[str]) -> None:
    match arguments:
        case ["image", name]:
            from attobarn.analysis.setup import build

            build(analysis, name)
        case ["stage"]:
            from attobarn.analysis.setup import stage

            stage(analysis)
        case ["view", view]:
            from attobarn.analysis.staging import build_view

            build_view(analysis, cast(View, view))
        case ["seal", phase]:
            from attobarn.analysis.compute import seal

            seal(analysis, find_phase(phase))
        case ["publish", phase]:
            from attobarn.analysis.publish import publish

            publish(analysis, find_phase(phase))
        case ["reproduce"]:
            from attobarn.analysis.publish import reproduce

            reproduce(analysis)
        case [step, phase, number]:
            _in_round(step, Round(analysis, find_phase(phase), int(number)))
        case _:
            raise ValueError(f"there is no step {arguments}")


def main(log: str, *arguments: str) -> int:
    die_with_parent()
    also_log_to(Path(log))
    analysis = Analysis(Path.cwd())
    try:
        with step_lock(analysis, "-".join(arguments)):
            run_step(analysis, list(arguments))
    except KeyboardInterrupt:
        return 130
    except (AttobarnError, OSError) as error:
        status = error.exit_status if isinstance(error, AttobarnError) else 1
        phase = next((p.id for p in PHASES if {p.id, p.folder} & set(arguments[1:2])), None)
        halt = Halt(phase=phase, step=arguments[0], message=str(error), exit_status=status)
        save(analysis.root / HALT, halt)
        report(analysis, "halted", halt.message)
        return status
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
