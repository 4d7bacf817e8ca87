"""Where INSPIRE is asked, and asking it through a relay's folder from a node with no network."""

import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from attobarn.errors import UsageError
from attobarn.files import Strict, load, save
from attobarn.inspire import client
from attobarn.inspire.client import Pace, Paper, Query, Unavailable
from attobarn.models import settings
from attobarn.models.spool import POLL_SECONDS

VARIABLE = "ATTOBARN_INSPIRE"
OFF = "off"
SIGN = "inspire/forwarding"
SIGN_SECONDS = 60
WAIT_SECONDS = 30.0
QUERY, FOUND = ".query.json", ".found.json"
LOCAL_PROVIDERS = ("hosted_vllm", "lm_studio", "ollama_chat")


def parse_setting(given: str | bool) -> str:
    """`off`, or the API's address."""
    text = str(given).strip()
    if text.lower() in (OFF, "false", "no", "0"):
        return OFF
    if text.lower() in ("on", "true", "yes", "1"):
        return client.ADDRESS
    if not text.startswith(("https://", "http://")):
        raise ValueError(f"give on, off, or a URL such as {client.ADDRESS}")
    return text


def _is_remote(spec: str) -> bool:
    if spec.startswith(("replay:", "relay:")):
        return False
    endpoint = settings.resolve(spec, need_key=False)
    if host := urlsplit(endpoint.base_url).hostname:
        return host not in ("localhost", "::1", "0.0.0.0") and not host.startswith("127.")
    return endpoint.provider not in LOCAL_PROVIDERS


def choose_address(own: str | bool | None, models: Iterable[str]) -> str | None:
    """`off` if the setting or the variable says so. If neither is set, INSPIRE is asked only when
    a model is on another machine too: a run that sends nothing out stays that way."""
    try:
        given = [own, settings.variables().get(VARIABLE)]
        chosen = [parse_setting(each) for each in given if each is not None]
    except ValueError as error:
        raise UsageError(f"For INSPIRE ({VARIABLE} or --inspire), {error}.") from None
    if chosen:
        return OFF if OFF in chosen else chosen[0]
    return client.ADDRESS if any(map(_is_remote, models)) else None


class Asked(Strict):
    """It names no address: the server alone decides where a query goes."""

    format: Literal[1] = 1
    query: Query


class Found(Strict):
    format: Literal[1] = 1
    papers: list[Paper] = []
    error: str = ""


def is_forwarding(relay: Path) -> bool:
    try:
        return time.time() - (relay / SIGN).stat().st_mtime < SIGN_SECONDS
    except OSError:
        return False


def ask(relay: Path, query: Query, pace: Pace) -> list[Paper]:
    """Search through a relay that is forwarding. The wait is bounded, unlike that for a model."""
    stem = (relay / SIGN).with_name(uuid.uuid4().hex)
    asked, answered = stem.with_suffix(QUERY), stem.with_suffix(FOUND)
    deadline = time.monotonic() + WAIT_SECONDS
    try:
        with pace.unless_down():
            save(asked, Asked(query=query))
            while not answered.exists():
                if time.monotonic() > deadline:
                    raise Unavailable(f"the relay gave no answer in {WAIT_SECONDS:g} s")
                time.sleep(POLL_SECONDS / 4)
        found = load(answered, Found)
    except (OSError, UsageError):
        raise Unavailable("the relay's folder cannot be used") from None
    finally:
        for path in (asked, answered):
            with suppress(OSError):
                path.unlink()
    if found.error:
        raise Unavailable(found.error)
    return found.papers


def _answer(asked: Path, address: str, notify: Callable[[str], None]) -> None:
    try:
        query = load(asked, Asked).query
        found = Found(papers=client.search(address, query, Pace(asked.with_name("pace"))))
    except (Unavailable, UsageError) as error:
        found = Found(error=str(error))
    if asked.exists():
        asked.unlink()
        save(asked.with_name(asked.name.removesuffix(QUERY) + FOUND), found)
    notify(f"INSPIRE: {found.error or f'{len(found.papers)} found'}")


@contextmanager
def forwarding(relay: Path, address: str, notify: Callable[[str], None]) -> Iterator[None]:
    """Meanwhile, pass the relay's queries to `address`, one by one."""
    sign, stop = relay / SIGN, threading.Event()

    def work() -> None:
        while not stop.wait(POLL_SECONDS):
            with suppress(OSError):  # The step that asked stops waiting by itself.
                if time.time() - sign.stat().st_mtime > SIGN_SECONDS / 6:
                    sign.touch()
                if asked := next(sign.parent.glob("*" + QUERY), None):
                    _answer(asked, address, notify)

    sign.parent.mkdir(exist_ok=True)
    sign.touch()
    threading.Thread(target=work, daemon=True).start()
    try:
        yield
    finally:
        stop.set()
        sign.unlink(missing_ok=True)
