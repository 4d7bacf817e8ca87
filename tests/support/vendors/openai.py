"""OpenAI's API, and the same as an Azure resource. Lists of fields are those of the SDK's types."""

import re

from support.model_server import Fault
from support.vendors import responses
from support.vendors.base import Refused, images, offered, parts, pixels, size, sse, unknown
from support.vendors.chat import MESSAGE_FIELDS, ChatVendor, cap_of, unpaired

COMMON_FIELDS = (
    "model metadata parallel_tool_calls prompt_cache_key prompt_cache_options store stream user "
    "prompt_cache_retention safety_identifier service_tier stream_options temperature top_p tools "
    "tool_choice"
)
CHAT_FIELDS = (
    f"{COMMON_FIELDS} messages max_completion_tokens max_tokens reasoning_effort response_format "
    "seed stop n verbosity frequency_penalty presence_penalty"
)
RESPONSE_FIELDS = (
    f"{COMMON_FIELDS} input instructions include max_output_tokens max_tool_calls reasoning text "
    "truncation previous_response_id context_management"
)
ITEM_FIELDS = {
    "message": "type id role content status phase",
    "reasoning": "type id summary content encrypted_content status",
    "function_call": "type id call_id name arguments status caller namespace async",
    "function_call_output": "type id call_id output status caller name namespace",
    "item_reference": "type id",
}
PART_FIELDS = {
    "input_text": "type text prompt_cache_breakpoint",
    "input_image": "type image_url file_id detail prompt_cache_breakpoint",
    "output_text": "type text annotations logprobs",
    "refusal": "type refusal",
}
OVERFLOW = (
    "Your input exceeds the context window of this model. Please adjust your input and try again."
)


def check_fields(mapping, known, where=""):
    if name := unknown(mapping, known):
        message = f"Unknown parameter: '{where}{name}'."
        raise Refused("field", message, param=where + name, code="unknown_parameter")


def require(mapping, name, where):
    if name not in mapping:
        message = f"Missing required parameter: '{where}{name}'."
        raise Refused("missing field", message, code="missing_required_parameter")


def check_length(rule, value, limit, where):
    kind, named = ("string", "a string") if isinstance(value, str) else ("array", "an array")
    if len(value) > limit:
        raise Refused(
            rule,
            f"Invalid '{where}': {kind} too long. Expected {named} with maximum length {limit}, "
            f"but got {named} with length {len(value)} instead.",
            param=where,
            code=f"{kind}_above_max_length",
        )


def check_tools(tools):
    # musistudio/claude-code-router#686, of Chat Completions; unconfirmed for Responses.
    check_length("tool count", tools, 128, "tools")
    for index, tool in enumerate(tools):
        require(tool, "name", f"tools[{index}].")
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool["name"]):  # The SDK's FunctionDefinition
            message = f"Invalid 'tools[{index}].name': string does not match pattern."
            raise Refused("tool name", message, code="invalid_value")
        schema = tool.get("parameters") or {}
        optional = set(schema.get("properties", ())) - set(schema.get("required", ()))
        # developers.openai.com/api/docs/guides/function-calling; the wording is unconfirmed.
        if tool.get("strict") and (optional or schema.get("additionalProperties") is not False):
            raise Refused(
                "strict",
                f"Invalid schema for function '{tool['name']}': 'additionalProperties' is required "
                "to be false, and 'required' to include every key in properties.",
                code="invalid_function_parameters",
            )


def check_item(item, where):
    if item["type"] not in ITEM_FIELDS or item.get("role") == "tool":
        raise Refused("field", f"Invalid value at '{where}type'.", code="invalid_value")
    check_fields(item, ITEM_FIELDS[item["type"]], where)
    if item["type"] == "reasoning":
        return require(item, "summary", where)
    # AnswerDotAI/fastllm#45
    check_length("call id", item.get("call_id", ""), 64, f"{where}call_id")
    content = item.get("content", item.get("output", ""))
    if content is None:
        raise Refused("field", f"Invalid type for '{where}content': got null.", code="invalid_type")
    said = item.get("role") == "assistant"
    allowed = ("output_text", "refusal") if said else ("input_text", "input_image")
    for index, part in enumerate([] if isinstance(content, str) else content):
        if part["type"] not in allowed:
            message = f"Invalid value: '{part['type']}'. Supported values are: {allowed}."
            raise Refused("part", message, code="invalid_value")
        check_fields(part, PART_FIELDS[part["type"]], f"{where}content[{index}].")


class OpenAI(ChatVendor):
    """`per_minute` is the account's limit of tokens."""

    provider, model, call_prefix = "openai", "gpt-6.1-sol", "call_"
    refusal_field = "refusal"
    stream_error = {
        "error": {
            "message": "The server had an error while processing your request.",
            "type": "server_error",
            "code": "server_error",
        }
    }

    def __init__(self, respond, window=None, *, per_minute=None):
        super().__init__(respond, window)
        self.per_minute = per_minute
        self._before = {}

    def route(self, path):
        return self.responses if path == "/responses" else super().route(path)

    def admit(self, headers):
        if not self.bearer(headers):  # litellm's exception_mapping_utils.py
            raise Refused("key", "Incorrect API key provided.", 401, code="invalid_api_key")

    def error(self, refused):
        error = {"message": refused.message, "type": "invalid_request_error"}
        error |= {"param": None, "code": None} | refused.fields
        return Fault(refused.status, body={"error": error})

    def models(self, body, headers):
        cards = [{"id": name, "object": "model", "created": 1} for name in offered("openai")]
        return Fault(200, body={"object": "list", "data": cards})

    def resolve(self, name):
        if name not in offered("openai"):  # The wording is unconfirmed.
            message = f"The model `{name}` does not exist or you do not have access to it."
            raise Refused("model", message, 404, code="model_not_found")
        return name

    def check_options(self, body, model, effort):
        """What a model supports is in litellm's table. The wordings are unconfirmed."""
        entry = offered("openai")[model]
        reasons = entry.get("supports_reasoning")
        if effort and not (reasons and entry.get(f"supports_{effort}_reasoning_effort", True)):
            message = f"Unsupported value: 'reasoning.effort' '{effort}' with this model."
            raise Refused("effort", message, param="reasoning.effort", code="unsupported_value")
        if reasons and effort != "none" and body.get("temperature", 1) != 1:
            message = "Unsupported parameter: 'temperature' is not supported with this model."
            raise Refused("sampling", message, param="temperature", code="unsupported_parameter")

    def check_size(self, chat, model, cap):
        """Whether the request fits the window, if nothing else is wrong with its size."""
        pictures = images(chat["messages"])
        if len(pictures) > 500:  # Unconfirmed.
            raise Refused("image count", "Exceeded maximum number of images (500) allowed.")
        if any(pixels(data) == (0, 0) for data in pictures):  # Unconfirmed.
            raise Refused("image", "The image data you provided does not represent a valid image.")
        asked = max(size(chat), cap or 0)
        if self.per_minute and asked > self.per_minute:  # litellm's exception_mapping_utils.py
            raise Refused(
                "too large",
                f"Request too large for {model} in organization org-test on tokens per min (TPM): "
                f"Limit {self.per_minute}, Requested {asked}. The input or output tokens must be "
                "reduced in order to run successfully.",
                429,
                type="tokens",
                code="rate_limit_exceeded",
            )
        return size(chat) <= self.limit(model)

    def limit(self, model):
        return self.window or offered("openai")[model]["max_input_tokens"]

    def check_chat(self, body):
        model, effort = self.resolve(body["model"]), body.get("reasoning_effort")
        check_fields(body, CHAT_FIELDS)
        check_tools([tool["function"] for tool in body.get("tools", ())])
        self.check_options(body, model, effort)
        if "max_tokens" in body and offered("openai")[model].get("supports_reasoning"):
            raise Refused(  # fish2018/YPrompt#26
                "max_tokens",
                "Unsupported parameter: 'max_tokens' is not supported with this model. Use "
                "'max_completion_tokens' instead.",
                param="max_tokens",
                code="unsupported_parameter",
            )
        version = re.match(r"gpt-(\d+(\.\d+)?)", model)
        # openai/openai-openapi#541 and GoogleChromeLabs/webmcp-tools#417
        since = 5.4 if effort else 5.6
        if body.get("tools") and effort != "none" and version and float(version[1]) >= since:
            raise Refused(
                "tools with reasoning",
                f"Function tools with reasoning_effort are not supported for {model} in "
                "/v1/chat/completions. To use function tools, use /v1/responses or set "
                "reasoning_effort to 'none'.",
                param="reasoning_effort",
            )
        for index, message in enumerate(body["messages"]):
            where = f"messages[{index}]."
            check_fields(message, MESSAGE_FIELDS, where)  # Unconfirmed, as for parts and calls.
            for part in parts(message.get("content")):
                check_fields(part, "type text image_url refusal", f"{where}content[0].")
            for call in message.get("tool_calls") or ():
                check_fields(call, "id type function", f"{where}tool_calls[0].")
                # langgenius/dify#28987
                check_length("call id", call["id"], 40, f"{where}tool_calls[0].id")
        if any(unpaired(body["messages"])):  # BerriAI/litellm#10083
            raise Refused(
                "no result",
                "An assistant message with 'tool_calls' must be followed by tool messages "
                "responding to each 'tool_call_id'.",
            )
        if not self.check_size(body, model, cap_of(body)):
            raise Refused(  # developers.openai.com/cookbook/examples/embedding_long_inputs
                "overflow",
                f"This model's maximum context length is {self.limit(model)} tokens. However, your "
                f"messages resulted in {size(body)} tokens. Please reduce the length of the "
                "messages.",
                code="context_length_exceeded",
            )

    def check_history(self, items):
        """Nothing is stored here, so an item is known only by what the request holds of it."""
        for index, item in enumerate(items):
            check_item(item, f"input[{index}].")
        for item, after in zip(items, [*items[1:], {}], strict=True):
            name, sealed = item.get("id"), item.get("encrypted_content")
            if item["type"] == "item_reference" or (item["type"] == "reasoning" and not sealed):
                raise Refused(  # vercel/ai#7543
                    "not stored",
                    f"Item with id '{name}' not found. Items are not persisted when `store` is set "
                    "to false. Try again with `store` set to true, or remove this item from your "
                    "input.",
                    404,
                )
            if sealed and sealed not in self.private:  # openai/codex#8119
                message = f"The encrypted content {sealed[:4]}... could not be verified."
                raise Refused("encrypted content", message, code="invalid_encrypted_content")
            # vercel/ai#7099 and cline/cline#12242. Both go by the items' ids.
            lacks = f"Item '{name}' of type '{item['type']}' was provided without its required"
            if sealed and name and self._before.get(after.get("id")) != name:
                raise Refused("lone reasoning", f"{lacks} following item.")
            if name in self._before and all(i.get("id") != self._before[name] for i in items):
                raise Refused("no reasoning", f"{lacks} 'reasoning' item: '{self._before[name]}'.")
        calls, results = (
            {item["call_id"] for item in items if item["type"] == kind}
            for kind in ("function_call", "function_call_output")
        )
        for name in calls - results:  # Unconfirmed.
            raise Refused("no result", f"No tool output found for function call {name}.")
        for name in results - calls:  # continuedev/continue#10092
            message = f"No tool call found for function call output with call_id {name}."
            raise Refused("no call", message)

    def responses(self, body, headers):
        model, cap = self.resolve(body["model"]), body.get("max_output_tokens")
        effort = (body.get("reasoning") or {}).get("effort")
        check_fields(body, RESPONSE_FIELDS)
        check_fields(body.get("stream_options", {}), "include_obfuscation", "stream_options.")
        check_tools(body.get("tools", []))
        self.check_options(body, model, effort)
        if cap is not None and cap < 16:  # Unconfirmed.
            raise Refused("cap", "Invalid 'max_output_tokens': Expected a value >= 16.")
        if name := body.get("previous_response_id"):
            raise Refused("not stored", f"Previous response with id '{name}' not found.")
        self.check_history(responses.items_of(body))
        chat = responses.as_chat(body)
        if not self.check_size(chat, model, cap):
            refused = Refused("overflow", OVERFLOW, param="input", code="context_length_exceeded")
            if body.get("stream"):  # Its status is 200: maximhq/bifrost#4413
                error = self.error(refused).body["error"]
                refused.response = sse(responses.events(responses.begun(model), error), named=True)
            raise refused
        reply = self.ask(chat, cap)
        items = responses.output(reply, body)
        if offered("openai")[model].get("supports_reasoning") and effort != "none":
            thought = responses.reasoning(body) | {"encrypted_content": self.seal("gAAAAA")}
            self._before |= {item["id"]: thought["id"] for item in items}
            items.insert(0, thought)
        response = responses.finished(body["model"], reply, items)
        if not body.get("stream"):
            if reply.ending in ("cut", "error"):
                return Fault(500, body=self.stream_error, drop=reply.ending == "cut")
            return Fault(200, body=response)
        error = self.stream_error["error"] if reply.ending == "error" else None
        events = responses.events(response, error)
        return sse(events[:-1] if reply.ending == "cut" else events, named=True)


class Azure(OpenAI):
    """A resource with one deployment, whose name does not tell its model."""

    provider, model, root = "azure", "physics-group", "/openai/v1"

    def admit(self, headers):
        if not (self.bearer(headers) or headers.get("api-key") == self.key):  # Unconfirmed.
            message = "Access denied due to invalid subscription key or wrong API endpoint."
            raise Refused("key", message, 401, code="401")

    def resolve(self, name):
        if name != self.model:  # litellm's exception_mapping_utils.py
            message = "The API deployment for this resource does not exist."
            raise Refused("model", message, 404, code="DeploymentNotFound")
        return OpenAI.model
