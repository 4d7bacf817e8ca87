import json
import random
import re
import string
import subprocess

import pytest

from attobarn.analysis.note.format import escape, markdown, plain
from attobarn.analysis.state.results import Result


@pytest.mark.parametrize(
    ("kind", "value", "fields", "printed"),
    [
        ("measured", 0.827, {"uncertainty": 0.119}, "0.83 ± 0.12"),
        ("measured", 0.827, {"uncertainty": 0.367}, "0.8 ± 0.4"),
        ("measured", 0.827, {"uncertainty": 0.354}, "0.83 ± 0.35"),
        ("measured", 0.827, {"uncertainty": 0.355}, "0.8 ± 0.4"),
        ("measured", 0.827, {"uncertainty": 0.0949}, "0.83 ± 0.09"),
        ("measured", 0.827, {"uncertainty": 0.095}, "0.83 ± 0.10"),
        ("measured", 12345.6, {"uncertainty": 432}, "12300 ± 400"),
        ("measured", -0.001, {"uncertainty": 0.5}, "0.0 ± 0.5"),
        ("measured", 1.234, {"up": 0.51, "down": 0.32}, "1.23 +0.51 -0.32"),
        ("measured", 1.234, {"up": 0.51, "down": 0.49}, "1.2 ± 0.5"),
        ("measured", 1.234e-7, {"uncertainty": 5e-9, "unit": "pb"}, "(1.23 ± 0.05) × 10^-7 pb"),
        ("measured", 12.34, {"uncertainty": 0.5, "unit": "%"}, "(12.3 ± 0.5)%"),
        ("count", 123456789, {}, "123456789"),
        ("count", 10583.0, {}, "10583"),
        ("count", 12345, {"uncertainty": 111.1}, "12345 ± 111"),
        ("count", 3, {"uncertainty": 1.732}, "3 ± 1.7"),
        ("count", 12345.678, {}, "12346"),
        ("count", [1, 2.345], {}, "1, 2.35"),
        ("statistic", 2.9996, {"unit": "sigma"}, "3.00σ"),
        ("statistic", 9.9996, {}, "10.0"),
        ("statistic", 2.8665e-7, {}, "2.9 × 10^-7"),
        ("statistic", 0.0, {}, "0"),
        ("statistic", 1234, {}, "1234"),
        ("limit", 0.012345, {"cl": 0.95}, "0.0123"),
        ("input", 0.1 + 0.2, {}, "0.3"),
        ("input", 20.0, {"unit": "GeV"}, "20 GeV"),
        ("input", 0.10000000149011612, {}, "0.1"),
        ("input", 1 / 3, {}, "0.3333"),
        ("input", 4575.4291, {"unit": "pb^-1"}, "4575 pb^-1"),
        ("input", 575.42913, {}, "575.4"),
        ("input", 90357.23456789, {}, "90357"),
        ("input", 4575.4291, {"uncertainty": 100.66}, "4580 ± 100"),
        ("input", 4575.4291, {"uncertainty": 100}, "4580 ± 100"),
        ("input", 11.58, {"uncertainty": 0.3}, "11.58 ± 0.30"),
        ("input", 91.1876, {}, "91.1876"),
        ("input", 91.1876 - 90, {}, "1.1876"),
        ("input", 91.18759918212891, {}, "91.1876"),
        ("input", 1115.683, {}, "1115.683"),
        ("input", 0.1056583755, {}, "0.1056583755"),
        ("input", 105.6583755, {}, "105.6583755"),
        ("input", 1.1663787e-5, {}, "1.1663787 × 10^-5"),
        ("input", 123456789.0, {}, "1.23456789 × 10^8"),
        ("reference", 4575.4291, {}, "4575.4291"),
        ("statistic", 0.0762, {"unit": "sigma"}, "0.08σ"),
        ("expected", 14.131, {"unit": "σ"}, "14.1σ"),
        ("statistic", -0.0762, {}, "-0.076"),
        ("statistic", 0.0026, {}, "0.0026"),
        ("statistic", 0.9974, {}, "0.997"),
        ("statistic", 1284.0, {"unit": "GeV"}, "1284 GeV"),
        ("expected", 8003.2, {}, "8003"),
        ("input", 2e9, {}, "2 × 10^9"),
        ("reference", 91.188, {"uncertainty": 0.0021}, "91.1880 ± 0.0021"),
        ("reference", 125.25, {"uncertainty": 0.47}, "125.25 ± 0.47"),
    ],
)
def test_plain(kind, value, fields, printed):
    assert plain(Result(kind=kind, value=value, source="PDG", **fields)) == printed


def test_markdown_has_real_minus_signs_and_powers():
    result = Result(kind="measured", value=-1.5, uncertainty=0.4, unit="fb^-1")
    assert markdown(result) == "−1.5\u00a0± 0.4\u00a0fb$^{-1}$"


def test_rounding_keeps_value_and_uncertainty():
    rng = random.Random(1)
    for _ in range(2000):
        error = 10 ** rng.uniform(-30, 30)
        value = error * rng.uniform(-1, 1) * 10 ** rng.uniform(-2, 6)
        text = plain(Result(kind="measured", value=value, uncertainty=error))
        centre, size, power = re.fullmatch(r"\(?(\S+) ± ([\d.]+)(?:\) × 10\^(\S+))?", text).groups()
        scale = 10.0 ** int(power or 0)
        assert float(size) * scale == pytest.approx(error, rel=0.15, abs=0)
        assert abs(float(centre) * scale - value) <= 0.15 * error
        assert len(centre.partition(".")[2]) == len(size.partition(".")[2])


def test_pandoc_reads_escaped_text_literally():
    rng = random.Random(1)
    atoms = [*string.punctuation, "a", "1", " ", "--", "...", "Table", "iv", "\n"]
    texts = ["".join(rng.choices(atoms, k=rng.randint(1, 6))) for _ in range(3000)]
    texts = [text for text in texts if text.strip()]
    source = "\n\n".join(map(escape, texts))
    command = ["pandoc", "--to=json"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
    for text, block in zip(texts, json.loads(done.stdout)["blocks"], strict=True):
        assert block["t"] == "Para", text
        assert "".join(part.get("c", " ") for part in block["c"]).split() == text.split()
