"""What attobarn adds to any Snakemake executor that sends steps away, whoever started Snakemake."""

import atexit
import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from attobarn.analysis.scheduling import ledger
from attobarn.analysis.scheduling.schedulers import SCHEDULERS
from attobarn.analysis.scheduling.schedulers.base import Scheduler
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.progress import report
from attobarn.models import keys


def _remote(name: str, plugins: type, analysis: Analysis, begin: Callable[[], None]) -> type:
    chosen = SCHEDULERS.get(name) or Scheduler(name)

    class Executor(chosen.adapt(plugins)):  # type: ignore[misc]
        root = analysis.root.absolute()

        def __init__(self, workflow: Any, logger: Any) -> None:
            self._run = None
            os.environ.pop(ledger.VARIABLE, None)
            # Not left to `onstart`, which comes after a plugin's own start and can be turned off.
            if len(workflow.dag):
                begin()
                if not chosen.has_queue:
                    cancel = getattr(workflow.executor_settings, "cancel_cmd", None)
                    self._run = ledger.Run(self.root, name, cancel or chosen.cancel_program)
                    os.environ[ledger.VARIABLE] = self._run.folder.name
            # Executors write the variables that `envvars` names into their jobs' scripts.
            remote, own = workflow.remote_execution_settings, {keys.VARIABLE, ledger.VARIABLE}
            remote.envvars = frozenset(os.environ.keys() & {*remote.envvars, *own})
            workflow.envvars.intersection_update(os.environ)
            super().__init__(workflow, logger)

        def say(self, message: str) -> None:
            report(analysis, "controller", message, "warning")

        def report_job_submission(self, job_info: Any, register_job: bool = True) -> None:
            if self._run:
                self._run.enter(job_info.job.get_target_spec(), str(job_info.external_jobid or ""))
            # The next Snakemake would adopt a registered job, which has been dismissed by then.
            super().report_job_submission(job_info, register_job and not self._run)

        def report_job_success(self, job_info: Any) -> None:
            if self._run:
                self._run.strike(job_info.job.get_target_spec())
            super().report_job_success(job_info)

        def report_job_error(self, job_info: Any, *more: Any, **options: Any) -> None:
            if self._run:
                self._run.strike(job_info.job.get_target_spec())
            super().report_job_error(job_info, *more, **options)

        def shutdown(self) -> None:
            super().shutdown()
            if self._run:
                self._run.close()

    return Executor


def _local(plugins: type, analysis: Analysis) -> type:
    class Executor(plugins):  # type: ignore[misc]
        def __init__(self, workflow: Any, logger: Any) -> None:
            # In a job this is the last moment before Snakemake deletes the step's outputs.
            if workflow.remote_exec and ledger.VARIABLE in os.environ:
                held = ExitStack()
                atexit.register(held.close)
                held.enter_context(ledger.at_work(analysis.root, workflow.dag_settings.target_jobs))
            super().__init__(workflow, logger)

    return Executor


def wrap_executors(analysis: Analysis, begin: Callable[[], None]) -> None:
    """`begin` is called before an executor exists that has work to send away."""
    from snakemake_interface_executor_plugins.registry import (  # noqa: PLC0415
        ExecutorPluginRegistry,
    )

    for name, plugin in ExecutorPluginRegistry().plugins.items():
        if plugin.common_settings.non_local_exec:
            plugin.executor = _remote(name, plugin.executor, analysis, begin)
        elif name == "local":
            plugin.executor = _local(plugin.executor, analysis)
