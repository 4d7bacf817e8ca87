"""Cross-sections and luminosities, as people write them."""

import ast
import math
import operator
import re
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from attobarn.files import Strict

# Each prefix as a power of ten, counted from the picobarn.
POWERS = {"": 12, "m": 9, "u": 6, "n": 3, "p": 0, "f": -3, "a": -6}
MAX_LENGTH = 200
# With a minus, "831 +- 20" and "831 +20 -29" would pass as sums.
_OPERATORS = {ast.Add: operator.add, ast.Mult: operator.mul, ast.Div: operator.truediv}
_INVERSE = re.compile(r"(?:1?/|i|inv|inverse)(.?)b|(.?)b-1")
_UNIT = re.compile(r"(?i)(?<=[\d.)\s])(?:(?<=\s)1\s*/|/|[\[$\\]+|(?!e[-+]?\d))\s*[^\W\d_].*")


def _computed(node: ast.expr) -> float:
    match node:
        case ast.Constant(int(value) | float(value)) if not isinstance(value, bool):
            return float(value)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return float(_OPERATORS[type(op)](_computed(left), _computed(right)))
    raise ValueError


def number(given: object) -> float:
    """A number above zero, or a sum or product of such, as in `(36.99 + 22.18) / 0.252`."""
    text = str(given).strip().replace("×", "*").replace("−", "-")
    try:
        value = _computed(ast.parse(text, mode="eval").body) if len(text) <= MAX_LENGTH else 0
    except (SyntaxError, ValueError, ArithmeticError):
        value = 0
    if not 0 < value < math.inf:
        raise ValueError(
            f"{text[:MAX_LENGTH]!r} is not a number above zero. Write it as in 831.76, 1.2e-3 or "
            "61457 * 0.252, with a decimal point and no uncertainty"
        )
    return value


def _share(given: object) -> object:
    is_percent = isinstance(given, str) and given.strip().endswith("%")
    return number(str(given).strip()[:-1]) / 100 if is_percent else given


Positive = Annotated[float, BeforeValidator(number)]
Share = Annotated[float, Field(gt=0, le=1), BeforeValidator(lambda v: number(_share(v)))]


def prefix_of(unit: str, *, inverse: bool) -> str | None:
    """The prefix of a unit of barns or of inverse barns. None if it is another unit."""
    bare = re.sub(r"\\(mathrm|text|,)|[\s${}^()\[\]*_]", "", unit).lower()
    bare = re.sub(r"\\mu|[µμ]", "u", re.sub("⁻¹|[−–]1", "-1", bare))
    match = _INVERSE.fullmatch(bare) if inverse else re.fullmatch(r"(.?)b()", bare)
    prefix = match and (match[1] or match[2] or "")
    return prefix if prefix in POWERS else None


def parted(text: str) -> tuple[str, str]:
    """The number and the unit of such a text as `139/fb`."""
    unit = _UNIT.search(text[:MAX_LENGTH])
    return (text[: unit.start()], text[unit.start() :].strip()) if unit else (text, "")


class Quantity(Strict):
    """`uncertainty` is relative."""

    inverse: ClassVar[bool]
    example: ClassVar[str]

    value: Positive
    unit: str = ""
    uncertainty: Annotated[float, Field(ge=0), BeforeValidator(_share)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        given = {"value": given} if isinstance(given, str | int | float) else given
        if isinstance(given, dict) and "value" in given and not given.get("unit"):
            value, unit = parted(str(given["value"]))
            return given | {"value": value, "unit": unit}
        return given

    @model_validator(mode="after")
    def _known_unit(self) -> Self:
        if (prefix := prefix_of(self.unit, inverse=self.inverse)) is None:
            fault = f"{self.unit!r} is not its unit" if self.unit else "it has no unit"
            raise ValueError(f"{fault}. Write it as in `{self.example}`")
        if (self.uncertainty or 0) >= 1:
            raise ValueError("its uncertainty is relative. Write 0.025, or 2.5%")
        self.unit = f"{prefix}b^-1" if self.inverse else f"{prefix}b"
        return self

    @property
    def in_pb(self) -> float:
        """In picobarns, or in inverse picobarns."""
        power = POWERS[self.unit.partition("b")[0]]
        return self.value * 10.0 ** (-power if self.inverse else power)

    def __str__(self) -> str:
        return f"{self.value:.10g} {self.unit}"


class CrossSection(Quantity):
    inverse = False
    example = "831.76 pb"


class Luminosity(Quantity):
    inverse = True
    example = "139 fb^-1"
