"""The rules of the model itself, on a request in the form of Anthropic's Messages API."""

import hashlib
import json
import re

from support.vendors.base import (
    THOUGHT,
    Refused,
    Vendor,
    function,
    images,
    parts,
    pixels,
    size,
    tool_call,
    unknown,
)

BINDING_BETA = "thinking-binding-controls-2026-08-01"
BLOCK_FIELDS = {
    "text": "type text citations cache_control",
    "image": "type source cache_control",
    "thinking": "type thinking signature",
    "tool_use": "type id name input caller cache_control",
    "tool_result": "type tool_use_id content is_error cache_control",
}


def check_fields(mapping, known, where=""):
    if name := unknown(mapping, known):  # litellm's llms/bedrock/common_utils.py
        raise Refused("field", f"{where}{name}: Extra inputs are not permitted")


def blocks_of(request):
    """Each block of the messages, with its place and role."""
    for index, message in enumerate(request["messages"]):
        for number, block in enumerate(parts(message["content"])):
            yield f"messages.{index}.content.{number}", message["role"], block


def unmarked(block):
    block = {key: value for key, value in block.items() if key != "cache_control"}
    if "content" in block:
        block["content"] = [*map(unmarked, parts(block["content"]))]
    return block


def marks(request):
    blocks = [block for _, _, block in blocks_of(request)]
    blocks += [inner for block in blocks for inner in parts(block.get("content"))]
    blocks += [request, *parts(request.get("system")), *request.get("tools", ())]
    return sum("cache_control" in block for block in blocks)


def _parts(content):
    found = []
    for block in parts(content):
        if block["type"] == "text":
            found.append({"type": "text", "text": block["text"]})
        elif block["type"] == "image":
            url = "data:{media_type};base64,{data}".format(**block["source"])
            found.append({"type": "image_url", "image_url": {"url": url}})
    return found


def as_chat(request):
    messages = []
    if request.get("system"):
        messages.append({"role": "system", "content": _parts(request["system"])})
    for message in request["messages"]:
        calls, content = [], _parts(message["content"])
        for block in parts(message["content"]):
            if block["type"] == "tool_use":
                calls.append(tool_call(block["id"], block["name"], json.dumps(block["input"])))
            elif block["type"] == "tool_result":
                result = {"role": "tool", "tool_call_id": block["tool_use_id"]}
                messages.append(result | {"content": _parts(block.get("content"))})
        if calls:
            messages.append({"role": "assistant", "content": content, "tool_calls": calls})
        elif content:
            messages.append({"role": message["role"], "content": content})
    tools = [
        function(tool["name"], tool.get("description"), tool["input_schema"])
        for tool in request.get("tools", ())
    ]
    return {"model": request["model"], "messages": messages} | ({"tools": tools} if tools else {})


def check_options(request, entry):
    """What a model supports is in litellm's table."""
    forced = request.get("tool_choice", {}).get("type") in ("tool", "any")
    if forced and entry.get("supports_forced_tool_use") is False:
        message = 'tool_choice: type "tool" and "any" are not supported for this model.'
        raise Refused("forced tool", message)
    if "temperature" in request and entry.get("supports_sampling_params") is False:
        raise Refused("sampling", "`temperature` is deprecated for this model.")
    if request["messages"][-1]["role"] == "assistant":  # vertesia/llumiverse#562
        raise Refused(
            "prefill",
            "This model does not support assistant message prefill. The conversation must end "
            "with a user message.",
        )
    if (count := marks(request)) > 4:  # litellm's anthropic_cache_control_hook.py
        message = f"A maximum of 4 blocks with cache_control may be provided. Found {count}."
        raise Refused("cache marks", message)


def check_blocks(request):
    for index, message in enumerate(request["messages"]):
        check_fields(message, "role content", f"messages.{index}.")
        if not message["content"]:  # Unconfirmed.
            raise Refused("empty", f"messages.{index}: all messages must have non-empty content")
    used = set()
    for where, _, block in blocks_of(request):
        check_fields(block, BLOCK_FIELDS.get(block["type"], ""), f"{where}.{block['type']}.")
        if block["type"] == "text" and not block["text"].strip():  # aliasrobotics/cai#182
            raise Refused("empty", "messages: text content blocks must be non-empty")
        if block["type"] != "tool_use":
            continue
        if not re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]):  # litellm's anthropic/common_utils.py
            message = f"{where}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
            raise Refused("call id", message)
        if block["id"] in used:  # litellm's prompt_templates/factory.py
            raise Refused("repeated id", f"{where}: `tool_use` ids must be unique")
        used.add(block["id"])
        if not isinstance(block["input"], dict):  # Unconfirmed.
            raise Refused("input", f"{where}.tool_use.input: Input should be a valid dictionary")


def check_results(messages):
    waiting = set()
    for index, message in enumerate([*messages, {"content": []}]):
        blocks = parts(message["content"])
        results = {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"}
        first = {block.get("tool_use_id") for block in blocks[: len(results)]}
        for name in waiting - first:  # aliasrobotics/cai#182
            raise Refused(
                "no result",
                f"messages.{index - 1}: `tool_use` ids were found without `tool_result` blocks "
                f"immediately after: {name}. Each `tool_use` block must have a corresponding "
                "`tool_result` block in the next message.",
            )
        for name in results - waiting:  # Unconfirmed.
            message = f"unexpected `tool_use_id` found in `tool_result` blocks: {name}."
            raise Refused("no call", f"messages.{index}: {message}")
        waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}


def check_images(pictures, most):
    """platform.claude.com/docs/en/build-with-claude/vision. The wording about many images is in
    aws-solutions-library-samples/accelerated-intelligent-document-processing-on-aws#994; the
    others are unconfirmed, as is the limit in bytes outside Bedrock."""
    if len(pictures) > most:
        message = f"too many images and documents: {len(pictures)} + 0 > {most}"
        raise Refused("image count", message)
    many = len(pictures) > 20
    for data in pictures:
        if len(data) > 5 * 2**20:
            message = f"image exceeds 5 MB maximum: {len(data)} bytes > {5 * 2**20} bytes"
            raise Refused("image bytes", message)
        side = max(pixels(data))
        if not side:
            raise Refused("image", "Could not process image")
        if side > (2000 if many else 8000):
            limit = " for many-image requests: 2000" if many else ": 8000"
            message = f"At least one of the image dimensions exceed max allowed size{limit} pixels"
            raise Refused("image pixels", message)


class Claude(Vendor):
    def check_thinking(self, request, betas):
        """What the next block will be bound to.

        A block is bound to the system text, the tools and the messages before it, but not to cache
        marks, and to the thinking block before it, unless all earlier ones are left out:
        platform.claude.com/docs/en/build-with-claude/preserved-thinking/prefix-checks and
        docs.aws.amazon.com/bedrock/latest/userguide/claude-messages-thinking-block-binding.
        """
        binding = request.get("thinking", {}).get("block_binding", {})
        if binding and BINDING_BETA not in betas:
            raise Refused(
                "field", "thinking.adaptive.block_binding: Extra inputs are not permitted"
            )
        head = [*map(unmarked, [*parts(request.get("system")), *request.get("tools", ())])]
        prefix, last = hashlib.sha256(json.dumps(head, sort_keys=True).encode()), None
        for where, role, block in blocks_of(request):
            if block["type"] != "thinking":
                prefix.update(json.dumps([role, unmarked(block)], sort_keys=True).encode())
                continue
            invalid = f"{where}: Invalid `signature` in `thinking` block"
            text, digest, before = self.private.get(block.get("signature"), (None, None, None))
            if text is None or text != block.get("thinking"):  # anthropic-sdk-python#1598
                raise Refused("signature", invalid)
            if digest == prefix.digest() and last in (None, before):
                last = block["signature"]
            elif binding.get("prefix_mismatch_behavior") != "drop_block":
                raise Refused(
                    "bound thinking",
                    f"{invalid}. The block is bound to a different conversation. Remove the block, "
                    'or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".',
                )
        return prefix.digest(), last

    def think(self, request, entry, betas, most_images):
        """The reply, and the thinking block that opens it. Thinking is always on."""
        check_blocks(request)
        check_results(request["messages"])
        check_options(request, entry)
        bound = self.check_thinking(request, betas)
        chat, window = as_chat(request), self.window or entry["max_input_tokens"]
        check_images(images(chat["messages"]), most_images)
        if size(chat) > window:  # litellm's exception_mapping_utils.py
            raise Refused("overflow", f"prompt is too long: {size(chat)} tokens > {window} maximum")
        reply = self.ask(chat, request["max_tokens"])
        text = THOUGHT if request.get("thinking", {}).get("display") == "summarized" else ""
        return reply, text, self.seal("Eq", (text, *bound))


def input_tokens(request, reply):
    """Those that are not cached, those read from the cache, and those written to it."""
    if not marks(request):
        return reply.prompt, 0, 0
    return 0, reply.cached, reply.prompt - reply.cached


def arguments_of(call):
    """A call that was cut short has no input in a whole response."""
    try:
        return json.loads(call.arguments)
    except ValueError:
        return {}
