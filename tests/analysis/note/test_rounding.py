"""One quantity reads the same everywhere, and no part of its uncertainty is lost."""

import math
import random
import re

import pytest

from attobarn.analysis.note.format import plain, plain_rows
from attobarn.analysis.note.render import render
from attobarn.analysis.note.rounding import shared_places
from attobarn.analysis.state.results import Outputs, Result, Table


def printed(template, outputs):
    return render(f"`{template}`", outputs, {}).strip("`")


def fit(value, **components):
    return {"kind": "measured", "value": value, "components": components}


def figures(text):
    """Each number in a text, and half of its last digit, with the common power of ten applied."""
    body, _, power = text.partition(" × 10^")
    scale = 10.0 ** int(power or 0)
    return [
        (float(number) * scale, 0.5 * scale * 10.0 ** -len(number.partition(".")[2]))
        for number in re.findall(r"-?[\d.]+", body)
    ]


@pytest.mark.parametrize(
    ("result", "whole", "apart"),
    [
        (fit(0.5123, stat=0.0015, a=0.006), "0.5123 ± 0.0062", "0.5123 ± 0.0015 ± 0.0060"),
        (fit(0.5123, stat=0.06, a=0.00149), "0.51 ± 0.06", "0.51 ± 0.06 ± 0.0015"),
        (fit(9951.7, stat=331, a=1400), "9950 ± 1440", "9950 ± 330 ± 1400"),
        (fit(91.0432, stat=0.03, a=0.04), "91.04 ± 0.05", "91.04 ± 0.03 ± 0.04"),
        (fit(5.123, stat=0.12) | {"uncertainty": 0.12 + 1e-15}, "5.12 ± 0.12", "5.12 ± 0.12"),
    ],
)
def test_split_keeps_the_leading_digits(result, whole, apart):
    outputs = Outputs(results={"x": result})
    assert printed("{{ x }}", outputs) == plain(Result(**result)) == whole
    assert re.sub(r" \(\w+\)", "", printed("{{ x | split }}", outputs)) == apart


def test_a_yield_that_is_recorded_three_times_reads_the_same():
    value = 9951.73218
    outputs = Outputs(
        results={
            "total": {"kind": "measured", "value": value, "uncertainty": 1400},
            "other": {"kind": "measured", "value": value + 1, "uncertainty": 1400},
        },
        tables={
            "t": {"columns": ["a", "b"], "rows": [[{"value": value, "uncertainty": 331}, value]]}
        },
    )
    places = shared_places(outputs)
    assert printed("{{ total }}; {{ t[0][0] }}; {{ t[0][1] }}", outputs) == (
        "9950 ± 1400; 9950 ± 330; 9950"
    )
    assert plain(outputs.results["total"], places) == "9950 ± 1400"
    assert plain_rows(outputs.tables["t"], places)[1] == ["9950 ± 330", "9950"]
    assert printed("{{ other }}", outputs) == "10000 ± 1400"


def test_a_shift_that_is_also_a_systematic_is_not_printed_as_zero():
    shift = 0.000412345678
    outputs = Outputs(
        results={"shift": {"kind": "measured", "value": shift, "uncertainty": 0.05}},
        tables={"t": {"columns": ["Size"], "rows": [[shift]], "role": "systematics"}},
    )
    assert printed("{{ shift }}; {{ t[0][0] }}", outputs) == "0.00 ± 0.05; 4 × 10^-4"


@pytest.mark.parametrize(
    ("role", "entry", "text"),
    [
        ("", 3, "3.00"),
        ("", 1234567.891, "1234567.89"),
        ("", -0.0004, "0.00"),
        ("", {"value": 12.3456, "uncertainty": 1.234}, "12.35 ± 1.23"),
        ("", {"value": 12.3456, "uncertainty": 0.0015}, "12.3456 ± 0.0015"),
        ("systematics", 0.184, "0.18"),
        ("systematics", -0.0004, "-0.0004"),
        ("systematics", 0.0149, "0.015"),
        ("systematics", 0, "0.00"),
    ],
)
def test_a_column_takes_a_precision(role, entry, text):
    table = Table(columns=["a", "b"], rows=[[0.5, entry]], role=role, precision={"b": 2})
    assert plain_rows(table)[1] == ["0.5", text]


def test_a_systematic_that_is_only_noise_is_printed_as_zero():
    table = Table(columns=["b"], rows=[[0.1], [3.5e-18]], role="systematics", precision={"b": 3})
    assert plain_rows(table)[1:] == [["0.100"], ["0.000"]]


@pytest.mark.thorough
def test_any_result_keeps_its_value_and_its_components():
    rng = random.Random(1)
    for _ in range(300):
        scale = 10 ** rng.uniform(-8, 8)
        sizes = {name: scale * 10 ** rng.uniform(-1.9, 0) for name in ("stat", "a")}
        sizes["b"] = scale * 10 ** rng.uniform(-6, 0)
        value = scale * rng.choice([-1, 1]) * 10 ** rng.uniform(1, 4)
        row = [{"value": value, "uncertainty": sizes["stat"]}, value, sizes["b"]]
        outputs = Outputs(
            results={"x": fit(value, **sizes)},
            tables={"t": {"columns": ["u", "v", "w"], "rows": [row]}},
        )
        names = ["x", "x | split", "x.value", "t[0].u", "t[0].v", "t[0].w"]
        names += [f"x.components.{name}" for name in sizes]
        texts = printed(";".join(f"{{{{ {name} }}}}" for name in names), outputs).split(";")
        whole, apart, alone, cell, bare, size, *parts = ([n for n, _ in figures(t)] for t in texts)
        same = pytest.approx(whole[0], rel=1e-12, abs=0)
        assert [apart[0], alone[0], cell[0], bare[0]] == [same] * 4, texts
        assert size == pytest.approx(parts[2], rel=1e-12, abs=0), texts
        assert apart[1] == pytest.approx(parts[0][0], rel=1e-12, abs=0), texts
        last_digit = figures(texts[0])[0][1]
        assert abs(whole[0] - value) <= max(last_digit * 1.001, 0.15 * sizes["stat"]), texts
        true = [math.hypot(*sizes.values()), math.hypot(sizes["a"], sizes["b"]), *sizes.values()]
        shown = [whole[1], apart[2], *(part[0] for part in parts)]
        assert shown == pytest.approx(true, rel=0.13, abs=0), texts


def test_any_typed_input_is_printed_as_typed():
    rng = random.Random(1)
    for _ in range(500):
        typed = float(f"{rng.randrange(10 ** rng.randint(1, 7))}e{rng.randint(-12, 3)}")
        [(shown, _)] = figures(plain(Result(kind="input", value=typed, source="a paper")))
        assert shown == pytest.approx(typed, rel=1e-14, abs=0)


def test_a_budget_has_the_digits_of_its_result_and_no_lone_power_of_ten():
    down, up, small = 0.28412345, 0.37212345, 0.000612345678
    mu = {"kind": "measured", "value": 0.79345678, "down": 0.29034567, "up": 0.37698765}
    outputs = Outputs(
        results={"mu": mu | {"uncertainty": 0.33366666, "components": {"stat": [down, up]}}},
        tables={"t": {"columns": ["Size"], "rows": [[small], [down], [up]], "role": "systematics"}},
    )
    rows = plain_rows(outputs.tables["t"], shared_places(outputs))
    assert rows[1:] == [["0.000612"], ["0.28"], ["0.37"]]
