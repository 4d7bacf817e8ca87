"""vLLM's server. It passes over fields and call ids that it does not know."""

from support.model_server import Fault
from support.vendors.base import THOUGHT, Refused, images, size
from support.vendors.chat import ChatVendor, cap_of


class VLLM(ChatVendor):
    """`old` gives the errors of version 0.9. The other options stand for the server's flags."""

    provider, model, call_prefix = "hosted_vllm", "Qwen/Qwen3-VL-32B", "chatcmpl-tool-"
    missing = {"detail": "Not Found"}
    stream_error = {"error": {"message": "EngineCore encountered an issue.", "code": 500}}

    def __init__(self, respond, window=131_072, *, old=False, max_images=4, tool_parser=True):
        super().__init__(respond, window)
        self.old, self.max_images, self.tool_parser = old, max_images, tool_parser

    def admit(self, headers):
        if not self.bearer(headers):  # Unconfirmed.
            raise Refused("key", "Unauthorized", 401)

    def error(self, refused):
        if refused.rule == "key":
            return Fault(401, body={"error": refused.message})
        error = {"message": refused.message, "type": "BadRequestError", "param": None}
        error |= {"code": refused.status} | refused.fields
        # The old form is in vllm-project/vllm#13513.
        body = {"object": "error"} | error if self.old else {"error": error}
        return Fault(refused.status, body=body)

    def models(self, body, headers):
        card = {"id": self.model, "object": "model", "owned_by": "vllm"}
        return Fault(200, body={"object": "list", "data": [card | {"max_model_len": self.window}]})

    def message(self, reply):
        return super().message(reply) | {"reasoning": THOUGHT}

    def usage(self, reply):
        return super().usage(reply) | {"prompt_tokens_details": None}

    def check_chat(self, body):
        if body["model"] != self.model:  # Unconfirmed.
            message = f"The model `{body['model']}` does not exist."
            raise Refused("model", message, 404, type="NotFoundError")
        # vllm-project/vllm#9986
        if body.get("tools") and body.get("tool_choice", "auto") == "auto" and not self.tool_parser:
            flags = "--enable-auto-tool-choice and --tool-call-parser"
            raise Refused("tool parser", f'"auto" tool choice requires {flags} to be set')
        if len(images(body["messages"])) > self.max_images:  # vllm-project/vllm#13513
            where = "request" if self.old else "prompt"
            message = f"At most {self.max_images} image(s) may be provided in one {where}."
            raise Refused("image count", message)
        prompt, cap = size(body), cap_of(body) or 0
        if prompt + cap <= self.window:
            return
        start = f"This model's maximum context length is {self.window} tokens. However, you "
        if self.old:  # vllm-project/vllm#20409
            raise Refused(
                "overflow",
                f"{start}requested {prompt + cap} tokens ({prompt} in the messages, {cap} in the "
                "completion). Please reduce the length of the messages or completion.",
            )
        # As many users quote it, and unconfirmed in its source. It counts to one token too many.
        raise Refused(
            "overflow",
            f"{start}requested {cap} output tokens and your prompt contains at least "
            f"{self.window + 1 - cap} input tokens, for a total of at least {self.window + 1} "
            "tokens. Please reduce the length of the input prompt or the number of requested "
            "output tokens.",
            param="input_tokens",
        )
