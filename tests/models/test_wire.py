import contextlib
import json

import httpx2
from hypothesis import given, settings
from hypothesis import strategies as st
from support.model_server import chunk, events

from attobarn.models.failures import Failure
from attobarn.models.transports import read


def parse(body, api="chat"):
    kind = "text/event-stream" if body.startswith(b"data:") else "application/json"
    request = httpx2.Request("POST", "http://127.0.0.1")
    response = httpx2.Response(200, headers={"content-type": kind}, content=body, request=request)
    return read(response, api, lambda kind, text: None)


seeded = settings(derandomize=True, database=None, deadline=None)
FIELDS = ["choices", "delta", "message", "tool_calls", "function", "content", "index", "error"]
anything = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), inner),
    max_leaves=8,
)


@seeded
@given(
    st.lists(st.lists(st.text(min_size=1), min_size=1, max_size=4), min_size=1, max_size=4),
    st.sampled_from(["counted", "zero", "absent"]),
    st.booleans(),
)
def test_calls_survive_any_split_and_indexing(calls, indexing, repeat_labels):
    chunks = []
    for n, fragments in enumerate(calls):
        for k, fragment in enumerate(fragments):
            piece = {"counted": {"index": n}, "zero": {"index": 0}, "absent": {}}[indexing]
            piece["function"] = {"arguments": fragment}
            if k == 0 or repeat_labels:
                piece["id"], piece["function"]["name"] = f"c{n}", "bash"
            chunks.append(chunk({"role": "assistant", "tool_calls": [piece]}))
    message = parse(events(*chunks, chunk({}, "stop")).body.encode()).message
    assert [(item["id"], item["function"]) for item in message["tool_calls"]] == [
        (f"c{n}", {"name": "bash", "arguments": "".join(parts)}) for n, parts in enumerate(calls)
    ]


@seeded
@given(anything)
def test_nonsense_is_a_failure_or_a_message(value):
    plain = json.dumps({"choices": [{"message": value}]})
    for body in (json.dumps(value), plain, events(value).body, events(chunk(value, "stop")).body):
        with contextlib.suppress(Failure):
            assert isinstance(parse(body.encode()).message["content"], str | None)


def test_thinking_pieces_are_joined_into_signed_blocks():
    pieces = [{"thinking": "a"}, {"thinking": "b"}, {"signature": "s"}, {"thinking": "c"}]
    chunks = [chunk({"thinking_blocks": [{"type": "thinking"} | piece]}) for piece in pieces]
    assert parse(events(*chunks).body.encode()).message["thinking_blocks"] == [
        {"type": "thinking", "thinking": "ab", "signature": "s"},
        {"type": "thinking", "thinking": "c"},
    ]
