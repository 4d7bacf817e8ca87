"""What is kept of a remote file beside its skim, once the original is freed."""

from pathlib import Path

from attobarn.analysis.data.messages import ViewReport
from attobarn.analysis.state.records import Stored
from attobarn.errors import UsageError
from attobarn.files import load


class Receipt(Stored):
    """The SHA-256 of the original and of the skim. `report` has the file under the name ""."""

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
