"""What the batch job in which this process runs was granted. Outside a job, each figure is 0."""

import os


def _granted(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def in_job() -> bool:
    return bool(_granted("SLURM_JOB_ID"))


def cpus() -> int:
    return _granted("SLURM_CPUS_PER_TASK")


def memory_mib(cpus: int) -> int:
    return _granted("SLURM_MEM_PER_NODE") or cpus * _granted("SLURM_MEM_PER_CPU")
