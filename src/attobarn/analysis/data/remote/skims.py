"""What is kept of a remote file beside its skim, once the original is freed."""

from pathlib import Path
from typing import Literal

from attobarn.analysis.data.messages import ViewReport
from attobarn.errors import UsageError
from attobarn.files import Strict, load

# The parts of a report that only the pass which reads all of an original can fill.
OF_FILES = ("kept", "books")


class Receipt(Strict):
    """The SHA-256 of the original and of the skim. `report` has the file under the name ""."""

    format: Literal[1] = 1
    original: str
    size: int
    skim: str
    report: ViewReport


def beside(skim: Path) -> Path:
    return skim.with_name(f".{skim.name}.json")


def receipt_of(skim: Path, checksum: str | None = None) -> Receipt:
    """UsageError if it is gone, or was not made for a skim of this checksum."""
    receipt = load(beside(skim), Receipt) if beside(skim).is_file() else None
    if receipt is None or checksum not in (None, receipt.skim):
        raise UsageError(
            f"The skim {skim} is not as it was fetched. Delete it, and resume to fetch it again."
        )
    return receipt


def of_file(report: ViewReport, file: str) -> ViewReport:
    """What a report tells of one file, under the name "", and its notices."""
    own = {key: {"": told[file]} for key in OF_FILES if file in (told := getattr(report, key))}
    return ViewReport.model_validate({**own, "notices": report.notices})


def add_to(report: ViewReport, file: str, own: ViewReport) -> None:
    """Put what `of_file` gave in place of what the report tells of this file."""
    for key in OF_FILES:
        if told := getattr(own, key):
            getattr(report, key)[file] = told[""]
    report.notices += [notice for notice in own.notices if notice not in report.notices]
