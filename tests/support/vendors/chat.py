"""Chat Completions, as OpenAI, Gemini and vLLM each speak it."""

from support.model_server import Fault, chunk
from support.vendors.base import DECLINED, REASONING_TOKENS, Vendor, halves, sse, tool_call

MESSAGE_FIELDS = "role content name tool_calls tool_call_id refusal annotations audio function_call"


def unpaired(messages):
    """The ids of the first calls that lack results, and of the results that lack calls."""
    waiting, stray = [], []
    for message in messages:
        if message["role"] != "tool":
            if waiting:
                break
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
        elif message["tool_call_id"] in waiting:
            waiting.remove(message["tool_call_id"])
        else:
            stray.append(message["tool_call_id"])
    return waiting, stray


def cap_of(body):
    return body.get("max_completion_tokens") or body.get("max_tokens")


class ChatVendor(Vendor):
    finishes = {"length": "length", "filter": "content_filter"}
    refusal_field = "content"
    stream_error = {}

    def route(self, path):
        return {"/models": self.models, "/chat/completions": self.chat}.get(path)

    def bearer(self, headers):
        return headers.get("Authorization") == f"Bearer {self.key}"

    def message(self, reply):
        message = {"role": "assistant", "content": reply.text or None}
        if reply.ending == "refusal":
            message[self.refusal_field] = DECLINED
        if reply.calls:
            message["tool_calls"] = [tool_call(*call) for call in reply.calls]
        return message

    def usage(self, reply):
        return {
            "prompt_tokens": reply.prompt,
            "completion_tokens": reply.output,
            "total_tokens": reply.prompt + reply.output,
            "prompt_tokens_details": {"cached_tokens": reply.cached},
            "completion_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
        }

    def chunks(self, message, finish, usage):
        """Those that carry the message, and those that end the stream."""
        deltas = [{"role": "assistant", "content": ""}]
        for name in ("reasoning", "content", "refusal"):
            deltas += [{name: half} for half in halves(message.get(name) or "")]
        for index, call in enumerate(message.get("tool_calls", ())):
            opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
            deltas.append({"tool_calls": [opening]})
            for half in halves(call["function"]["arguments"]):
                deltas.append({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
        last = [{"choices": [], "usage": usage}] if usage else []
        return [*map(chunk, deltas)], [chunk({}, finish), *last]

    def chat(self, body, headers):
        self.check_chat(body)
        reply = self.ask(body, cap_of(body))
        message, usage = self.message(reply), self.usage(reply)
        finish = self.finishes.get(reply.ending, "tool_calls" if reply.calls else "stop")
        head = {"id": "chatcmpl-1", "created": 1, "model": body["model"]}
        if not body.get("stream"):
            if reply.ending in ("cut", "error"):
                return Fault(500, body=self.stream_error, drop=reply.ending == "cut")
            choices = [{"index": 0, "message": message, "finish_reason": finish}]
            whole = {"object": "chat.completion", "choices": choices, "usage": usage}
            return Fault(200, body=head | whole)
        wanted = body.get("stream_options", {}).get("include_usage")
        start, end = (
            [head | {"object": "chat.completion.chunk"} | item for item in items]
            for items in self.chunks(message, finish, usage if wanted else None)
        )
        return sse(
            start + {"cut": [], "error": [self.stream_error]}.get(reply.ending, [*end, "[DONE]"])
        )
