"""Gemini's OpenAI-compatible endpoint."""

from support.model_server import Fault, chunk
from support.vendors.base import (
    REASONING_TOKENS,
    Refused,
    halves,
    images,
    offered,
    pixels,
    size,
    unknown,
)
from support.vendors.chat import MESSAGE_FIELDS, ChatVendor, unpaired

FIELDS = (
    "model messages tools tool_choice parallel_tool_calls stream stream_options max_tokens "
    "max_completion_tokens temperature top_p n stop reasoning_effort response_format extra_body"
)
# `Schema` in googleapis/python-genai's types.py. The refusals of other fields met the native
# endpoint (mastra-ai/mastra#5228, zed-industries/zed#44875): unconfirmed for this one.
KEYWORDS = (
    "additionalProperties anyOf default description enum example format items maxItems maxLength "
    "maxProperties maximum minItems minLength minProperties minimum nullable pattern properties "
    "propertyOrdering required title type"
)
PLACEHOLDERS = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")


def no_such_field(rule, name, where="", reason="Cannot find field."):
    return Refused(rule, f'Invalid JSON payload received. Unknown name "{name}"{where}: {reason}')


def check_schema(schema, where):
    if not isinstance(schema, dict):
        return
    if name := unknown(schema, KEYWORDS):
        raise no_such_field("schema", name, where)
    if not all(isinstance(value, str) for value in schema.get("enum", ())):
        raise Refused("schema", f"Invalid value{where}.enum (TYPE_STRING)")
    if isinstance(schema.get("type"), list):  # Kilo-Org/kilocode#5333
        reason = "Proto field is not repeating, cannot start list."
        raise no_such_field("schema", "type", where, reason)
    named = schema.get("properties", {}).values()
    for inner in (*named, *schema.get("anyOf", ()), schema.get("items")):
        check_schema(inner, where)


class Gemini(ChatVendor):
    provider, model, call_prefix = "gemini", "gemini-flash-latest", "function-call-"
    root = "/v1beta/openai"
    finishes = {"length": "length", "filter": "content_filter: PROHIBITED_CONTENT"}  # Unconfirmed.
    finishes["garbled"] = "TOO_MANY_TOOL_CALLS"  # `FinishReason` in the SDK
    stream_error = {
        "error": {"code": 503, "message": "The model is overloaded.", "status": "UNAVAILABLE"}
    }

    def admit(self, headers):
        if not self.bearer(headers):  # litellm's exception_mapping_utils.py
            raise Refused("key", "API key not valid. Please pass a valid API key.")

    def error(self, refused):
        error = {"code": refused.status, "message": refused.message}
        error["status"] = "NOT_FOUND" if refused.status == 404 else "INVALID_ARGUMENT"
        return Fault(refused.status, body=[{"error": error}])  # An array: manthanabc/paws#103

    def models(self, body, headers):
        cards = [{"id": f"models/{name}", "object": "model"} for name in offered("gemini")]
        return Fault(200, body={"object": "list", "data": cards})

    def message(self, reply):
        """Of parallel calls, only the first is signed."""
        message = super().message(reply)
        for call in message.get("tool_calls", [])[:1]:
            call["extra_content"] = {"google": {"thought_signature": self.seal("Ep")}}
        return message

    def usage(self, reply):
        """Thinking is in the total alone: mozilla-ai/any-llm#1291, of the native endpoint."""
        usage = super().usage(reply) | {"completion_tokens": reply.output - REASONING_TOKENS}
        del usage["completion_tokens_details"]
        return usage

    def chunks(self, message, finish, usage):
        """Whole calls with no index (openai/openai-python#2806), and then "stop"
        (googleapis/python-genai#2868). Every chunk repeats the usage."""
        deltas = [{"content": half} for half in halves(message["content"] or "")]
        deltas += [{"tool_calls": [call]} for call in message.get("tool_calls", ())]
        more = {"usage": usage} if usage else {}
        start = [chunk({"role": "assistant"} | delta, **more) for delta in deltas]
        return start, [chunk({"role": "assistant"}, finish.replace("tool_calls", "stop"), **more)]

    def check_chat(self, body):
        if name := unknown(body, FIELDS):  # Gitlawb/openclaude#294, for `store`
            raise no_such_field("field", name)
        model = body["model"].removeprefix("models/")
        if model not in offered("gemini"):  # Unconfirmed.
            raise Refused("model", f"models/{model} is not found for API version v1main.", 404)
        for index, tool in enumerate(body.get("tools", ())):
            where = f" at 'tools[0].function_declarations[{index}].parameters'"
            check_schema(tool["function"].get("parameters"), where)
        messages = body["messages"]
        for index, message in enumerate(messages):
            if name := unknown(message, f"{MESSAGE_FIELDS} extra_content"):  # Unconfirmed.
                raise no_such_field("field", name, f" at 'messages[{index}]'")
            if message.get("content", "") is None:  # langchain-ai/langchain#30803
                raise Refused("null", "Expected string or list of content parts, got: null")
        if any(unpaired(messages)):  # Unconfirmed.
            raise Refused(
                "no result",
                "Please ensure that the number of function response parts is equal to the number "
                "of function call parts of the function call turn.",
            )
        self.check_signatures(messages)
        if any(pixels(data) == (0, 0) for data in images(messages)):  # Unconfirmed.
            raise Refused("image", "Unable to process input image.")
        window = self.window or offered("gemini")[model]["max_input_tokens"]
        if size(body) > window:  # litellm's exception_mapping_utils.py
            raise Refused(
                "overflow",
                f"The input token count ({size(body)}) exceeds the maximum number of tokens "
                f"allowed ({window}).",
            )

    def check_signatures(self, messages):
        """Calls since the last user message need one: ai.google.dev/gemini-api/docs/
        thought-signatures. The message is in manthanabc/paws#103."""
        turn = max(index for index, message in enumerate(messages) if message["role"] == "user")
        for index, message in enumerate(messages):
            for call in (message.get("tool_calls") or [])[:1]:
                signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
                if not signature and index > turn:
                    raise Refused(
                        "no signature",
                        "Function call is missing a thought_signature in functionCall parts. "
                        f"Additional data, function call `default_api:{call['function']['name']}` "
                        f", position {index + 1}.",
                    )
                if signature and signature not in (*self.private, *PLACEHOLDERS):
                    # heyhuynhgiabuu/proxypal#119
                    raise Refused("signature", "Corrupted thought signature.")
