"""Write normalisation.json, which says how to weight each simulated sample.

The figures come from a normalisation.json in the working folder if there is one, and else from
samples.csv. Equal figures give the same bytes, whatever their order or spelling.
"""

import csv
import sys
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

CHANNELS = ("4mu", "4e", "2mu2e")
OUTPUT = Path("normalisation.json")
DESCRIPTION = (
    "To turn a simulated histogram into expected events, multiply it by its sample's "
    "luminosity_pb_inv * cross_section_pb * scale_factor / generated_events. "
    "The figures are those of the macro M4Lnormdatall.cc by N. Z. Jomhari, A. Geiser and "
    "A. A. Bin Anuar (doi:10.7483/OPENDATA.CMS.JKB8.RR42)."
)


class Sample(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    file: str
    process: str
    role: Literal["signal", "background"]
    year: int
    sqrt_s_tev: int
    channels: list[Literal[CHANNELS]]
    luminosity_pb_inv: float = Field(gt=0)
    cross_section_pb: float = Field(ge=0)
    scale_factor: float = Field(ge=0)
    generated_events: int = Field(gt=0)


class Binning(BaseModel):
    bins: int = 37
    low: float = 70.0
    high: float = 181.0
    unit: str = "GeV"


class Normalisation(BaseModel):
    description: str = DESCRIPTION
    histograms: dict[str, str] = {name: f"demo/mass{name}_8TeV_low" for name in CHANNELS}
    binning: Binning = Binning()
    samples: list[Sample] = Field(min_length=1)


def shipped_figures() -> Normalisation:
    lines = Path(__file__).with_name("samples.csv").read_text().splitlines()
    rows = csv.DictReader(line for line in lines if not line.startswith("#"))
    return Normalisation(samples=[row | {"channels": row["channels"].split()} for row in rows])


def given_figures() -> Normalisation:
    try:
        return Normalisation.model_validate_json(OUTPUT.read_text("utf-8-sig", errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the whole file"
        print(
            f"The {OUTPUT} in --data-dir is not valid ({where}: {first['msg']}). "
            "Correct it, or remove it to use the example's own figures.",
            file=sys.stderr,
        )
        sys.exit(2)


def main() -> None:
    figures = given_figures() if OUTPUT.exists() else shipped_figures()
    figures.description = DESCRIPTION
    figures.histograms = dict(sorted(figures.histograms.items()))
    figures.samples.sort(key=lambda sample: sample.file)
    for sample in figures.samples:
        sample.channels.sort(key=CHANNELS.index)
    OUTPUT.write_text(figures.model_dump_json(indent=1) + "\n")


if __name__ == "__main__":
    main()
