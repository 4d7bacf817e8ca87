"""HTCondor, with snakemake-executor-plugin-htcondor, on a file system that its nodes share."""

import shlex
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from attobarn.analysis.scheduling.schedulers.base import Scheduler
from attobarn.files import write_atomic

REMOVE_SECONDS = 60


class HTCondor(Scheduler):
    cancel_program = "condor_rm"

    def problem(self) -> str | None:
        lacking = Scheduler("htcondor").problem()
        return lacking and f"{lacking} (`pixi run -e htcondor` and attobarn[htcondor] have it)"

    def adapt(self, executor: type) -> type:
        class Executor(executor):  # type: ignore[misc]
            """Each job is a script.

            The plugin drops the quotes from a job's command, joins its variables into one, and
            lets it start wherever the pool chooses.
            """

            def envvars(self) -> dict[str, str]:
                return {}

            def _get_base_exec_and_args(self, job: Any) -> tuple[str, str]:
                lines = ["#!/bin/sh", f"cd {shlex.quote(str(Path.cwd()))} || exit"]
                lines += [f"export {k}={shlex.quote(v)}" for k, v in super().envvars().items()]
                lines += [f"exec {self.format_job_exec(job)}", ""]
                script = Path(self.jobDir, job.name, f"{uuid.uuid4().hex}.sh")
                write_atomic(script, "\n".join(lines), mode=0o777)
                return str(script), ""

            def report_job_error(self, job_info: Any, *more: Any, **options: Any) -> None:
                # The plugin gives up on a held job, and leaves it where it could be released.
                with suppress(OSError, subprocess.TimeoutExpired):
                    command = [HTCondor.cancel_program, str(job_info.external_jobid)]
                    subprocess.run(
                        command, capture_output=True, timeout=REMOVE_SECONDS, check=False
                    )
                super().report_job_error(job_info, *more, **options)

        return Executor
