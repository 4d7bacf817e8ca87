"""The environment of whatever an agent starts outside a container."""

import re

from attobarn.models import keys, settings

MARK = "ATTOBARN_AGENT"
SHORTEST_SECRET = 8
# Not BEARER_TOKEN_FILE or X509_USER_PROXY: those name files, and grid tools need them.
SECRET = re.compile(r"(^|_)(API_?KEY|TOKEN|SECRET|SECRET_KEY|PASSWORD)$", re.IGNORECASE)


def secret_names() -> set[str]:
    """The variables that hold a key, a token or a password, or that lead to one."""
    named = {name for name in settings.variables() if SECRET.search(name)}
    return named | settings.key_names() | {keys.VARIABLE}


def secret_values() -> list[str]:
    """The longest first, since one may hold another. A short one may be a plain word."""
    values = settings.key_values(secret_names(), SHORTEST_SECRET).values()
    return sorted(set(values), key=len, reverse=True)


def agent_environment() -> dict[str, str]:
    """The user's environment with no key, marked so that attobarn knows an agent is calling."""
    keyless = keys.without_keys()
    kept = {k: v for k, v in keyless.items() if k != keys.VARIABLE and not SECRET.search(k)}
    return kept | {MARK: "1"}
