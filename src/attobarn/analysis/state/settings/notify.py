"""`notify:`, where a run says that it waits, has halted or has ended."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from attobarn.files import suggest
from attobarn.models.settings import WEBHOOKS

MAIL = "mail"
ADDRESS = r"\w[\w.+'-]*@\w[\w.-]*"


def _channel(given: object) -> str:
    if isinstance(given, dict) and [str(key).lower() for key in given] in ([MAIL], ["email"]):
        (given,) = given.values()
    word = str(given).strip()
    if re.fullmatch(ADDRESS, address := word.removeprefix("mailto:")):
        return address
    known = [*WEBHOOKS, MAIL]
    if (name := re.sub(r"^e-?mail$", MAIL, word.lower())) in known:
        return name
    if word.isalpha():
        raise ValueError(f"{word!r} is no way to be told{suggest(word, known)}")
    # What was given is not repeated: it may be the secret.
    raise ValueError(
        "list slack, webhook, mail or a mail address. A webhook's URL is a secret, and this file "
        f"goes into git, so give the URL in {' or '.join(WEBHOOKS.values())}"
    )


def _channels(given: Any) -> list[str]:
    if isinstance(given, str):
        given = re.findall(r"[^\s,;]+", given)
    listed = given if isinstance(given, list | tuple) else [given]
    return list(dict.fromkeys(_channel(each) for each in listed if each))


type Notify = Annotated[list[str], BeforeValidator(_channels)]
