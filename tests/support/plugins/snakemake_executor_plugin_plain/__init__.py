"""A Snakemake executor that attobarn does not know. As a queue does, it stores each job's
command and environment, here in the folder $PLAIN_SPOOL."""

import json
import os
import subprocess
from pathlib import Path

from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.settings import CommonSettings

common_settings = CommonSettings(
    non_local_exec=True, implies_no_shared_fs=False, job_deploy_sources=False
)


class Executor(RemoteExecutor):
    def run_job(self, job):
        command = self.format_job_exec(job)
        stored = json.dumps({"command": command, "env": dict(os.environ)})
        Path(os.environ["PLAIN_SPOOL"], f"{job.name}.json").write_text(stored)
        self.report_job_submission(SubmittedJobInfo(job, aux=subprocess.Popen(command, shell=True)))

    async def check_active_jobs(self, active_jobs):
        for job in active_jobs:
            if job.aux.poll() is None:
                yield job
            elif job.aux.returncode:
                self.report_job_error(job)
            else:
                self.report_job_success(job)

    def cancel_jobs(self, active_jobs):
        for job in active_jobs:
            job.aux.kill()
