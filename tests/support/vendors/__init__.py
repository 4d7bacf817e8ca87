"""Stand-ins for the vendors' model servers, which refuse what the real ones refuse.

They are written from the vendors' pages, SDKs and users' error reports, and not from attobarn's
client. A rule names its source, where `owner/name#1` is a GitHub issue. A rule marked
"unconfirmed" is from memory, or is stricter than the real server is known to be.
"""

from support.vendors.anthropic import Anthropic
from support.vendors.base import ENDINGS, ending
from support.vendors.bedrock import Bedrock
from support.vendors.gemini import Gemini
from support.vendors.openai import Azure, OpenAI
from support.vendors.vllm import VLLM

__all__ = ["ENDINGS", "VLLM", "Anthropic", "Azure", "Bedrock", "Gemini", "OpenAI", "ending"]
