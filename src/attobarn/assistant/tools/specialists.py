"""Putting one question to several specialists at once."""

import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from pydantic import Field

from attobarn.agent.tools.base import Tool, ToolError, tool
from attobarn.assistant.agents import PROMPTS
from attobarn.errors import AttobarnError
from attobarn.files import suggest
from attobarn.models import Reply, Request
from attobarn.models.endings import answer_of

USUAL = ("collider", "cosmology", "neutrino")


def specialists_tool(consult: Callable[[Request], Reply]) -> Tool:
    table = tomllib.loads((PROMPTS / "specialists.toml").read_text(encoding="utf-8"))
    fields = table["fields"]

    def answer(name: str, question: str) -> str:
        system = {"role": "system", "content": table["instructions"].format(field=fields[name])}
        messages = [system, {"role": "user", "content": question}]
        try:
            reply = consult(Request(messages=messages, step=f"specialist-{name}", role=name))
            return f"## {name}\n{answer_of(reply).strip()}"
        except AttobarnError as error:
            return f"## {name}\nNo answer: {error}"

    def ask_specialists(
        question: Annotated[str, Field(description="With all the context that they need.")],
        specialists: Annotated[
            list[str] | None,
            Field(description=f"Any of {', '.join(fields)}. Default: {', '.join(USUAL)}."),
        ] = None,
    ) -> str:
        """Ask specialists for research directions. Each answers alone, all at the same time."""
        names = list(dict.fromkeys(name.lower() for name in specialists or USUAL))
        for name in names:
            if name not in fields:
                raise ToolError(f"There is no specialist {name!r}{suggest(name, list(fields))}")
        with ThreadPoolExecutor(len(names)) as pool:
            return "\n\n".join(pool.map(lambda name: answer(name, question), names))

    return tool(ask_specialists, read_only=True)
