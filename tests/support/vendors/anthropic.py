"""Anthropic's Messages API."""

import json

from support.model_server import Fault
from support.vendors.base import Refused, halves, offered, sse
from support.vendors.claude import Claude, arguments_of, check_fields, input_tokens

FIELDS = (
    "model messages system max_tokens tools tool_choice thinking output_config stream metadata "
    "temperature top_p top_k stop_sequences service_tier cache_control context_management"
)
ERRORS = {401: "authentication_error", 404: "not_found_error", 413: "request_too_large"}
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
STOPS = {"refusal": "refusal", "filter": "refusal", "length": "max_tokens"}


def block_events(index, block, deltas):
    yield {"type": "content_block_start", "index": index, "content_block": block}
    for kind, name, text in deltas:
        for piece in [text] if name == "signature" else halves(text):
            delta = {"type": f"{kind}_delta", name: piece}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}


class Anthropic(Claude):
    provider, model, call_prefix, root = "anthropic", "claude-sonnet-5-5", "toolu_01", ""
    missing = {"type": "error", "error": {"type": "not_found_error", "message": "Not found"}}

    def route(self, path):
        return {"/v1/models": self.models, "/v1/messages": self.messages}.get(path)

    def admit(self, headers):
        if headers.get("x-api-key") != self.key:  # The wordings are unconfirmed.
            raise Refused("key", "invalid x-api-key", 401)
        if "anthropic-version" not in headers:
            raise Refused("version", "anthropic-version: header is required")

    def error(self, refused):
        kind = ERRORS.get(refused.status, "invalid_request_error")
        error = {"type": kind, "message": refused.message}
        return Fault(refused.status, body={"type": "error", "error": error})

    def models(self, body, headers):
        cards = [{"type": "model", "id": name} for name in offered("anthropic")]
        return Fault(200, body={"data": cards, "has_more": False})

    def check(self, body):
        """The model's entry in the table. The wordings here are unconfirmed."""
        # platform.claude.com/docs/en/build-with-claude/vision
        if len(json.dumps(body)) > 32 * 2**20:
            raise Refused("request bytes", "Request exceeds the maximum size", 413)
        check_fields(body, FIELDS)
        if not (entry := offered("anthropic").get(body["model"])):
            raise Refused("model", f"model: {body['model']}", 404)
        if "max_tokens" not in body:
            raise Refused("no cap", "max_tokens: Field required")
        if body["max_tokens"] > entry["max_output_tokens"]:
            raise Refused(
                "cap",
                f"max_tokens: {body['max_tokens']} > {entry['max_output_tokens']}, which is the "
                f"maximum allowed number of output tokens for {body['model']}",
            )
        return entry

    def messages(self, body, headers):
        entry, betas = self.check(body), headers.get("anthropic-beta", "")
        most_images = 600 if entry["max_input_tokens"] > 200_000 else 100
        reply, thought, signature = self.think(body, entry, betas, most_images)
        blocks = [{"type": "thinking", "thinking": thought, "signature": signature}]
        deltas = [[("thinking", "thinking", thought), ("signature", "signature", signature)]]
        if reply.text:
            blocks.append({"type": "text", "text": reply.text})
            deltas.append([("text", "text", reply.text)])
        for call in reply.calls:
            use = {"type": "tool_use", "id": call.id, "name": call.name}
            blocks.append(use | {"input": arguments_of(call)})
            deltas.append([("input_json", "partial_json", call.arguments)])
        names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        usage = dict(zip(names, input_tokens(body, reply), strict=True))
        spent = {"output_tokens": reply.output}
        stop = {"stop_reason": STOPS.get(reply.ending, "tool_use" if reply.calls else "end_turn")}
        head = {"id": "msg_01", "type": "message", "role": "assistant", "model": body["model"]}
        if not body.get("stream"):
            if reply.ending in ("cut", "error"):
                return Fault(529, body=OVERLOADED, drop=reply.ending == "cut")
            return Fault(200, body=head | stop | {"content": blocks, "usage": usage | spent})
        start = head | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        events = [{"type": "message_start", "message": start}, {"type": "ping"}]
        empty = {"thinking": "", "signature": "", "text": "", "input": {}}
        for index, block in enumerate(blocks):
            opening = {key: empty.get(key, value) for key, value in block.items()}
            events += block_events(index, opening, deltas[index])
        end = [{"type": "message_delta", "delta": stop, "usage": usage | spent}]
        end = {"cut": [], "error": [OVERLOADED]}.get(reply.ending, [*end, {"type": "message_stop"}])
        return sse(events + end, named=True)
