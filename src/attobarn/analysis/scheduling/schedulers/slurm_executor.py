"""snakemake-executor-plugin-slurm's executor, with attobarn's client to submit and follow jobs.

The plugin fails a job that a limit refuses, sees only one cluster, waits for ever on a preempted
job, and looks as seldom as every three minutes. Its settings and its reading of resources stay.
"""

import asyncio
import os
import shlex
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import snakemake_executor_plugin_slurm as plugin
from snakemake_executor_plugin_slurm.utils import get_job_wildcards
from snakemake_executor_plugin_slurm.validation import validate_slurm_extra
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from attobarn.analysis.scheduling.schedulers.slurm_site import (
    note_destinations,
    note_job,
    sbatch_options,
)
from attobarn.hpc import slurm

# Slurm is asked every LONGEST_PAUSE seconds. A job leaves a mark as it ends, unless it is killed
# outright. Looking for marks costs Slurm nothing, and only after one are the pauses short.
SHORTEST_PAUSE = 1.0
LONGEST_PAUSE = 15.0
MARK_SECONDS = 0.5
SCRIPT = """#!/bin/sh
trap : TERM
{command}
status=$?
echo $status >{mark}
exit $status
"""


class Executor(plugin.Executor):  # type: ignore[misc]
    # executor.py gives these.
    root: Path
    say: Callable[[str], None]

    def __init__(self, workflow: Any, logger: Any) -> None:
        # The base class starts the thread that reads these.
        self._closing, self._room = threading.Event(), threading.Event()
        self._submitted: set[str] = set()
        self._live: set[str] = set()
        self._marks: set[str] = set()
        self._asked, self._pause = time.monotonic(), LONGEST_PAUSE
        self._told = ""
        # In a job, the base class removes Slurm's variables.
        self._configuration = os.environ.get("SLURM_CONF", "")
        super().__init__(workflow, logger)
        self.array_jobs: set[str] = set()
        # Slurm knows the defaults. The plugin would guess those of this machine's cluster.
        self._fallback_account_arg = self._fallback_partition = ""
        self._marks_folder = Path(self.tmpdir)

    async def sleep(self) -> None:
        await asyncio.sleep(MARK_SECONDS)

    def additional_general_args(self) -> str:
        """A step is one task, and needs no second Snakemake to start it with srun."""
        return ""

    def run_job(self, job: Any) -> None:
        try:
            submitted = self._submit(job)
        except Exception as error:  # In the pool's thread it would be lost.
            self._report_job_error_threadsafe(SubmittedJobInfo(job), f"{error} ")
        else:
            if submitted:
                self._report_job_submission_threadsafe(submitted)

    def _submit(self, job: Any) -> SubmittedJobInfo | None:
        validate_slurm_extra(job)
        kind, wildcards = (
            f"{'group' if job.is_group() else 'rule'}_{job.name}",
            get_job_wildcards(job),
        )
        logs = self.slurm_logdir / kind / wildcards
        comment = f"rule_{job.name}" + (f"_wildcards_{wildcards}" if wildcards else "")
        options = sbatch_options(
            job,
            self.workflow.executor_settings,
            self._failed_nodes,
            run_uuid=self.run_uuid,
            slurm_logfile=f"{slurm.pattern(logs)}/%j.log",
            comment_str=comment,
            account=next(self.get_account_arg(job)),
            partition=self.get_partition_arg(job),
            workdir=self.root,
        )
        mark = self._marks_folder / f"{job.jobid}-{time.time_ns()}.ended"
        script = SCRIPT.format(command=self.format_job_exec(job), mark=shlex.quote(str(mark)))
        # Before, since this process may be killed with sbatch's answer on its way.
        note_destinations(self.root, options, self._configuration)
        logs.mkdir(parents=True, exist_ok=True)
        if not (number := self._when_there_is_room(script, options, comment)):
            return None
        self._submitted.add(number)
        self._live.add(number)
        with suppress(OSError):  # The disk may be full.
            note_job(self.root, number, self._configuration)
        log = logs / f"{number.partition('@')[0]}.log"
        self.logger.info(
            f"Job {job.jobid} has been submitted with SLURM jobid {number} (log: {log})."
        )
        return SubmittedJobInfo(job, external_jobid=number, aux={"log": log, "mark": mark})

    def _tell(self, message: str) -> None:
        if self._told != message:
            self._told = message
            self.say(message)

    def _sbatch(self, script: str, options: list[str], comment: str) -> str:
        """If sbatch gives no answer, nothing more is submitted until the queue has been seen."""

        def is_it(job: slurm.Job) -> bool:
            is_new = job.id not in self._submitted
            return is_new and (job.name, job.comment) == (self.run_uuid, comment)

        try:
            return slurm.submit_script(script, options, env=os.environ)
        except slurm.NoAnswer as error:
            pause: float = slurm.LATE_SECONDS
            while not self._closing.wait(pause):
                pause = LONGEST_PAUSE
                try:
                    if number := slurm.find(options, is_it):
                        return number
                    break
                except slurm.SlurmError:
                    self._tell(f"{error} The step waits until Slurm says if it has the job.")
            raise

    def _when_there_is_room(self, script: str, options: list[str], comment: str) -> str | None:
        while not self._closing.is_set():
            try:
                return self._sbatch(script, options, comment)
            except slurm.AtLimit as error:
                self._tell(f"{error} Steps wait for that. A controller's job counts too.")
            except slurm.Unreachable as error:
                if not self._submitted:  # It may never have been there.
                    raise
                self._tell(f"{error} Steps wait until it is back.")
            self._room.wait(LONGEST_PAUSE)
            self._room.clear()
            if self._closing.is_set():
                self._room.set()  # The pool's other thread may wait too.
        return None

    def _is_time_to_ask(self) -> bool:
        with suppress(OSError):
            marks = {path.name for path in self._marks_folder.glob("*.ended")}
            if marks - self._marks:
                self._marks, self._pause = marks, SHORTEST_PAUSE
                # The job needs a moment to leave, and many that end together share one question.
                self._asked = max(self._asked, time.monotonic() - SHORTEST_PAUSE / 2)
        return time.monotonic() >= self._asked + self._pause

    def _look(self, active: list[SubmittedJobInfo]) -> dict[str, slurm.Job] | None:
        """The queue, unless it is too early to ask or Slurm does not answer."""
        if not active or not self._is_time_to_ask():
            return None
        try:
            clusters = (slurm.cluster_of(each.external_jobid) for each in active)
            queue = slurm.queue(clusters)
        except slurm.SlurmError as error:
            self.logger.warning(str(error))
            return None
        finally:
            self._asked, self._pause = time.monotonic(), min(2 * self._pause, LONGEST_PAUSE)
        return {name: job for job in queue for name in (job.id, f"{job.id}@{job.cluster}")}

    async def check_active_jobs(
        self, active_jobs: list[SubmittedJobInfo]
    ) -> AsyncIterator[SubmittedJobInfo]:
        queue = self._look(active_jobs)
        for each in active_jobs:
            job = (queue or {}).get(each.external_jobid)
            if queue is None or (job and not job.ended):
                yield each
            else:
                self._conclude(each, job.state if job else self._forgotten(each))

    @staticmethod
    def _forgotten(each: SubmittedJobInfo) -> str:
        """The state of a job that has left the queue unseen, as after a short MinJobAge."""
        with suppress(OSError):
            if each.aux["mark"].read_text().strip() == "0":
                return "COMPLETED"
        return "gone from the queue"

    def _conclude(self, each: SubmittedJobInfo, state: str) -> None:
        number, log = each.external_jobid, each.aux["log"]
        self._live.discard(number)
        self._room.set()
        if state == "COMPLETED":
            if not self.workflow.executor_settings.keep_successful_logs:
                with suppress(OSError):
                    log.unlink()
            self.report_job_success(each)
        elif state == "PREEMPTED":
            # No fault of the step's, so it costs no retry and asks for no more than before.
            self.say(f"Slurm job {number}, {each.job.name}, was preempted and is submitted again.")
            with suppress(RuntimeError):  # The pool is shut.
                self._job_submission_executor.submit(self.run_job, each.job)
        else:
            self.report_job_error(each, msg=f"Slurm job {number}: {state}. ", aux_logs=[str(log)])

    def _close(self) -> None:
        self._closing.set()
        self._room.set()
        self._job_submission_executor.shutdown(wait=True)

    def cancel_jobs(self, active_jobs: list[SubmittedJobInfo]) -> None:
        """Not `active_jobs`, which lacks those that are being submitted or asked after."""
        self._close()
        try:
            slurm.cancel(list(self._live))
        except slurm.SlurmError as error:
            self.logger.warning(str(error))

    def shutdown(self) -> None:
        self._close()
        super().shutdown()
