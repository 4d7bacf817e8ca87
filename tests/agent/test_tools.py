import re
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from attobarn.agent.output import read_shortened, shorten
from attobarn.agent.tools.base import ToolError, tool
from attobarn.files import Strict

seeded = settings(derandomize=True, deadline=None, database=None)


class Finding(Strict):
    title: str
    grade: Literal["A"]
    span: tuple[int, int] | None = None


class Tree(BaseModel):
    children: list["Tree"]


def review(findings: list[Finding], schema: Annotated[int, Field(description="Why.")] = 3) -> str:
    """Hand in."""
    return f"{findings[0].title} {schema}"


def test_the_schema_is_plain():
    span = {"type": "array", "items": {"type": "integer"}, "minItems": 2, "maxItems": 2}
    grade = {"type": "string", "enum": ["A"]}
    finding = {
        "type": "object",
        "properties": {"title": {"type": "string"}, "grade": grade, "span": span},
        "required": ["title", "grade"],
    }
    properties = {
        "findings": {"type": "array", "items": finding},
        "schema": {"type": "integer", "default": 3, "description": "Why."},
    }
    assert tool(review).schema["function"] == {
        "name": "review",
        "description": "Hand in.",
        "parameters": {"type": "object", "properties": properties, "required": ["findings"]},
    }


def test_arguments_arrive_as_their_types():
    assert tool(review).run({"findings": [{"title": "t", "grade": "A"}]}).text == "t 3"
    with pytest.raises(ToolError, match=r"findings\.0\.grade: Input should be 'A'"):
        tool(review).run({"findings": [{"title": "t", "grade": "D"}]})


def test_functions_that_cannot_be_tools():
    def bare(a: int): ...

    def untyped(a):
        """Text."""

    def recursive(tree: Tree):
        """Text."""

    for function, why in [(bare, "docstring"), (untyped, "a type"), (recursive, "contains itself")]:
        with pytest.raises(TypeError, match=why):
            tool(function)


@seeded
@given(st.binary(min_size=30, max_size=300), st.integers(40, 120))
def test_shortening(tmp_path_factory, data, limit):
    text = data.decode(errors="replace")
    short = shorten(text, limit)
    path = tmp_path_factory.getbasetemp() / "shortened"
    path.write_bytes(data)
    assert read_shortened(path, limit) == (short, len(text) > limit)
    assert len(short) == min(limit, len(text)) or len(text) > limit >= len(short)
    if short != text:
        head, count, tail = re.split(r"\n\[\.\.\. (\d+) characters cut \.\.\.\]\n", short)
        assert text.startswith(head) and text.endswith(tail)
        assert len(head) + int(count) + len(tail) == len(text)
