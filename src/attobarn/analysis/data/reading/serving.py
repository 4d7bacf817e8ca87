"""A worker's main program: it reads its job on standard input, and prints its answer last."""

import sys
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from pathlib import Path

from attobarn.analysis.data.messages import ANSWER_MARK, Answer, ViewReport
from attobarn.analysis.data.reading.calling import without_values
from attobarn.errors import UsageError
from attobarn.files import Strict


def serve[J: Strict](kind: type[J], work: Callable[[J, Path], ViewReport | None]) -> None:
    """`work` is given the job, and the folder from which its paths start."""
    job = kind.model_validate_json(sys.stdin.buffer.read())
    try:
        answer = Answer(report=work(job, Path(sys.argv[1])) or ViewReport())
    except UsageError as error:
        answer = Answer(error=str(error))
    except BrokenExecutor:
        sys.exit("one of its processes was killed, perhaps for lack of memory")
    except Exception as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        sys.exit(f"{without_values(error)} in {Path(last.filename).name}, line {last.lineno}")
    print(f"\n{ANSWER_MARK}{answer.model_dump_json()}", flush=True)
