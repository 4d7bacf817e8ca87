"""Claude on Bedrock's Converse API. Its forms are those of botocore's bedrock-runtime model."""

import json
import re
import struct
import zlib
from functools import partial

from support.model_server import Fault
from support.vendors.base import DECLINED, Refused, halves, offered
from support.vendors.claude import Claude, arguments_of, check_fields, input_tokens

ACCESS_KEY = "AKIAIOSFODNN7EXAMPLE"
MODEL_FIELDS = "thinking output_config anthropic_beta top_k tool_choice context_management"
STOPS = {"refusal": "content_filtered", "filter": "guardrail_intervened", "length": "max_tokens"}
STOPS["garbled"] = "malformed_tool_use"
FAILED = {"message": "The system encountered an unexpected error during processing."}


def frame(name, payload, kind="event"):
    """One message of an AWS event stream: lengths, headers and payload, with two checksums."""
    fields = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    body = json.dumps(payload).encode()
    message = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message += struct.pack(">I", zlib.crc32(message)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))


def translated(blocks):
    """Converse's blocks or tools in Anthropic's form."""
    found = []
    for block in blocks:
        match block:
            case {"cachePoint": _} if found:
                found[-1]["cache_control"] = {"type": "ephemeral"}
            case {"text": text}:
                found.append({"type": "text", "text": text})
            case {"image": {"format": kind, "source": {"bytes": data}}}:
                source = {"media_type": f"image/{kind}", "data": data}
                found.append({"type": "image", "source": source})
            case {"reasoningContent": {"reasoningText": {"text": text, "signature": signature}}}:
                found.append({"type": "thinking", "thinking": text, "signature": signature})
            case {"toolUse": {"toolUseId": id, "name": name, "input": given}}:
                found.append({"type": "tool_use", "id": id, "name": name, "input": given})
            case {"toolResult": {"toolUseId": id, "content": content}}:
                result = {"tool_use_id": id, "content": translated(content)}
                found.append({"type": "tool_result"} | result)
            case {"toolSpec": {"inputSchema": {"json": schema}, **rest}}:
                found.append(rest | {"input_schema": schema})
            case _:
                raise Refused("field", f"ContentBlock is not valid: {', '.join(block)}")
    return found


def check_messages(body):
    for index, message in enumerate(body["messages"]):
        for number, block in enumerate(message["content"]):
            where = f"messages.{index}.content.{number}"
            if not block.get("text", "x").strip():  # NousResearch/hermes-agent#55092
                blank = f"The text field in the ContentBlock object at {where} is blank."
                raise Refused("empty", blank)
            tool = block.get("toolUse") or block.get("toolResult")
            if tool and "toolConfig" not in body:  # langgenius/dify#17545
                raise Refused(
                    "no tools",
                    "The toolConfig field must be defined when using toolUse and toolResult "
                    "content blocks.",
                )
            if tool and not re.fullmatch(r"[a-zA-Z0-9_.:-]{1,64}", tool["toolUseId"]):
                failed = f"Value at '{where}.toolUseId' failed to satisfy constraint"
                raise Refused("call id", f"1 validation error detected: {failed}")
        # Twenty in a message, says botocore; the wording is in cline/cline#1844.
        if (count := sum("image" in block for block in message["content"])) > 20:
            raise Refused("image count", f"too many images and documents: {count} + 0 > 20")


def as_messages(model, body):
    options, tools = body.get("inferenceConfig", {}), body.get("toolConfig", {})
    request = {
        "model": model,
        "system": translated(body.get("system", ())),
        "tools": translated(tools.get("tools", ())),
        "tool_choice": {"type": next(iter(tools.get("toolChoice", ["auto"])))},
        "messages": [m | {"content": translated(m["content"])} for m in body["messages"]],
        # Its page promises the model's limit, but see BerriAI/litellm#41529.
        "max_tokens": options.get("maxTokens", 4096),
    }
    return request | options | body.get("additionalModelRequestFields", {})


class Bedrock(Claude):
    provider, model, call_prefix, root = "bedrock", "us.anthropic.claude-sonnet-5-5", "tooluse_", ""
    missing = "<UnknownOperationException/>"

    @property
    def env(self):
        return {
            "BEDROCK_BASE_URL": self.url,
            "AWS_BEDROCK_RUNTIME_ENDPOINT": self.url,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": self.key,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def route(self, path):
        found = re.fullmatch(r"/model/(.+)/converse(-stream)?", path)
        return found and partial(self.converse, *found.groups())

    def admit(self, headers):
        """The key's id is checked, and the signature is not."""
        given = headers.get("Authorization", "")
        if f"Credential={ACCESS_KEY}/" not in given and given != f"Bearer {self.key}":
            # litellm's exception_mapping_utils.py
            raise Refused("key", "The security token included in the request is invalid.", 403)

    def error(self, refused):
        kind = "UnrecognizedClientException" if refused.status == 403 else "ValidationException"
        return Fault(refused.status, {"x-amzn-ErrorType": kind}, {"message": refused.message})

    def check(self, model, body):
        if not (entry := offered("bedrock_converse").get(model)):
            # litellm's exception_mapping_utils.py
            raise Refused("model", "The provided model identifier is invalid.")
        limit = entry["max_output_tokens"]
        # The limit itself is refused, by the one report vertesia/llumiverse#562.
        if body.get("inferenceConfig", {}).get("maxTokens", 0) >= limit:
            raise Refused(
                "cap",
                f"The maximum tokens you requested exceeds the model limit of {limit}. Try again "
                f"with a maximum tokens value that is lower than {limit}.",
            )
        # Between 19 and 27 MB, by the report that claude.check_images names.
        if len(json.dumps(body)) > 20 * 10**6:
            raise Refused("request bytes", "Input is too long for requested model.")
        check_messages(body)
        return entry

    def converse(self, model, stream, body, headers):
        entry, request = self.check(model, body), as_messages(model, body)
        try:
            check_fields(body.get("additionalModelRequestFields", {}), MODEL_FIELDS)
            betas = request.get("anthropic_beta", ())
            reply, thought, signature = self.think(request, entry, betas, most_images=100)
        except Refused as refused:
            refused.message = f"The model returned the following errors: {refused.message}"
            if refused.rule == "overflow":  # litellm's exception_mapping_utils.py
                refused.message = "Input is too long for requested model."
            raise
        names = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
        usage = dict(zip(names, input_tokens(request, reply), strict=True))
        usage |= {"outputTokens": reply.output, "totalTokens": reply.prompt + reply.output}
        spent = {"usage": usage, "metrics": {"latencyMs": 1}}
        stop = {"stopReason": STOPS.get(reply.ending, "tool_use" if reply.calls else "end_turn")}
        if reply.ending == "filter":  # A guardrail puts its own words in the reply.
            reply.text = DECLINED
        if stream:
            end = frame("messageStop", stop) + frame("metadata", spent)
            odd = {"cut": b"", "error": frame("internalServerException", FAILED, "exception")}
            data = b"".join(frames(reply, thought, signature)) + odd.get(reply.ending, end)
            return Fault(200, {"Content-Type": "application/vnd.amazon.eventstream"}, data)
        if reply.ending in ("cut", "error"):
            return Fault(500, body=FAILED, drop=reply.ending == "cut")
        blocks = [
            {"reasoningContent": {"reasoningText": {"text": thought, "signature": signature}}}
        ]
        if reply.text:
            blocks.append({"text": reply.text})
        for call in reply.calls:
            use = {"toolUseId": call.id, "name": call.name, "input": arguments_of(call)}
            blocks.append({"toolUse": use})
        message = {"role": "assistant", "content": blocks}
        return Fault(200, body={"output": {"message": message}} | stop | spent)


def frames(reply, thought, signature):
    pieces = [{"text": half} for half in halves(thought)] + [{"signature": signature}]
    blocks = [(None, [{"reasoningContent": piece} for piece in pieces])]
    if reply.text:
        blocks.append((None, [{"text": half} for half in halves(reply.text)]))
    for call in reply.calls:
        deltas = [{"toolUse": {"input": half}} for half in halves(call.arguments)]
        blocks.append(({"toolUse": {"toolUseId": call.id, "name": call.name}}, deltas))
    yield frame("messageStart", {"role": "assistant"})
    for index, (start, deltas) in enumerate(blocks):
        place = {"contentBlockIndex": index}
        if start:
            yield frame("contentBlockStart", place | {"start": start})
        for delta in deltas:
            yield frame("contentBlockDelta", place | {"delta": delta})
        yield frame("contentBlockStop", place)
