"""Files that a sample names by address, and where their copies lie in an analysis."""

import hashlib
import os
import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from attobarn.errors import UsageError

FOLDER = "resources/fetched"
SCHEMES = ("https", "http", "root")
KEY_LENGTH = 16
_SKIM = re.compile(r"/[0-9a-f]{16}-[0-9a-f]{12}/(?:[^/]+/)?[^/]+$")
_CREDENTIAL = re.compile(r"(?i)[?&][^=&]*(auth|token|sig|key|secret|pass|cred)[^=&]*=|=[^&]{20}")
_UNSAFE = re.compile(r"^\.|[^\w.+=-]")


def is_address(entry: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", entry) is not None


def shown(address: str) -> str:
    """The address without the parts that may hold a password or a token."""
    return re.sub(r"(?<=://)[^/]*@", "", re.split(r"[?#]", address)[0])


def is_signed(entry: str) -> bool:
    """Whether it is an address whose query looks as if it held a credential."""
    query = entry.partition("?")[2]
    return is_address(entry) and _CREDENTIAL.search(f"?{query}") is not None


@cache
def local_path(address: str) -> str:
    """Where the address' copy lies, from the analysis' folder. UsageError if it can have none."""
    try:
        parts = urlsplit(address)
        reachable = parts.hostname and parts.port != 0 and address.isprintable()
    except ValueError:
        reachable = False
    if not reachable:
        problem = "its host or port is not valid. Correct it"
    elif parts.scheme not in SCHEMES or not address.startswith(parts.scheme):
        problem = "only https://, http:// and root:// are known. Copy the file, and give its path"
    elif parts.password:
        problem = "it holds a password. Name a token in BEARER_TOKEN_FILE, or copy the file"
    elif "*" in parts.path or parts.path.rpartition("/")[2] in ("", ".", ".."):
        problem = "a URL must name one file. Write several in a .list file, one on each line"
    else:
        # The folder's name is kept, to tell 2011/a.root from 2012/a.root in a view.
        names = [name for name in unquote(parts.path).split("/") if name not in ("", ".")]
        key = hashlib.sha256(address.encode()).hexdigest()[:KEY_LENGTH]
        return "/".join([FOLDER, key, *(_UNSAFE.sub("_", name)[-100:] for name in names[-2:])])
    raise UsageError(f"Cannot fetch {shown(address)}: {problem}.")


def copy_of(address: str, base: Path, narrowing: str) -> str:
    """Where a sample finds the file, from the analysis' folder `base`.

    Each narrowing has its own skim, and a whole copy serves them all.
    """
    whole = local_path(address)
    if not narrowing or os.path.exists(f"{base}/{whole}"):  # noqa: PTH110 (a Path is slow to make)
        return whole
    end = len(FOLDER) + 1 + KEY_LENGTH
    return f"{whole[:end]}-{narrowing}{whole[end:]}"


def is_skim(path: Path) -> bool:
    """Whether a narrowed copy belongs there."""
    return _SKIM.search(str(path)) is not None
