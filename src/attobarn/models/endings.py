"""Replies that look like an answer and are none."""

import re
from typing import Literal

from attobarn.models.messages import text_of
from attobarn.models.types import ModelError, Reply

type Flaw = Literal["declined", "cut", "garbled", "empty"]

# Finish reasons, as OpenAI, Anthropic, Bedrock and Gemini spell them.
FINISHES: dict[Flaw, str] = {
    "declined": "content_filter|refusal|guardrail|safety|recitation|prohibited|blocklist|spii"
    "|^(language|other|image_other|escalation)$",
    "cut": "length|max_tokens|context_window",
    "garbled": "malformed|function_call_filter|unexpected_tool_call|too_many_tool_calls"
    "|missing_thought_signature",
}
# A call in a model's own notation, which the server failed to parse. Such text is never run: it
# could be quoted from a file.
WRITTEN_CALL = re.compile(
    r"<tool_call>\s*(?:[{<]|\w+\s*<arg_key>)|<function=\w|<invoke name=|\[TOOL_CALLS\]"
    r"|<\|(?:python_tag|tool_call)\|?>|<｜tool▁call|<\|channel\|>commentary to="
    r'|^[ \t\[]*\{\s*"name"\s*:\s*"[\w-]+"\s*,\s*"(?:arguments|parameters)"\s*:\s*\{',
    re.MULTILINE,
)
WORDS: dict[Flaw, str] = {
    "declined": "declined to answer, or its provider's filter withheld the reply",
    "cut": "reached its limit of length before the reply ended",
    "garbled": "wrote a tool call that its server could not read",
    "empty": "gave an empty reply",
}


def flaw_of(reply: Reply, *, has_tools: bool) -> Flaw | None:
    if reply.message.get("refusal"):
        return "declined"
    for flaw, reasons in FINISHES.items():
        if re.search(reasons, reply.finish_reason or "", re.IGNORECASE):
            return flaw
    if reply.message.get("tool_calls"):
        return None
    if reply.finish_reason == "function_call":  # It announces a call, and there is none.
        return "garbled"
    text = text_of(reply.message).strip()
    # Code among prose is a quotation. Code with nothing around it is the reply.
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL).strip() or text
    if has_tools and WRITTEN_CALL.search(prose):
        return "garbled"
    return None if text else "empty"


def explained(reply: Reply, flaw: Flaw) -> str:
    said = " ".join(str(reply.message.get("refusal") or "").split())[:300]
    return f"{reply.model or 'The model'} {WORDS[flaw]}" + (f": {said!r}." if said else ".")


def answer_of(reply: Reply) -> str:
    """The text of the reply to a plain question, or ModelError if it is no whole answer."""
    if flaw := flaw_of(reply, has_tools=False):
        raise ModelError(explained(reply, flaw))
    return text_of(reply.message)
