"""Searching INSPIRE-HEP's literature, as github.com/inspirehep/rest-api-doc describes."""

import json
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from attobarn import __version__
from attobarn.errors import AttobarnError
from attobarn.files import Strict
from attobarn.locks import lock

ADDRESS = "https://inspirehep.net/api"
# INSPIRE allows an IP address 15 requests in 5 s, and asks for 5 s of silence after a refusal.
REQUESTS, WINDOW_SECONDS = 12, 5.0
ANSWER_SECONDS = 10.0
REST_SECONDS = 300.0
MAX_BYTES = 16 * 2**20
MAX_AUTHORS = 20
FIELDS = (
    "titles,authors.full_name,collaborations.value,corporate_author,arxiv_eprints.value,"
    "dois.value,publication_info,earliest_date,texkeys,citation_count,abstracts.value"
)

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
Order = Literal["relevance", "mostcited", "mostrecent"]


class Unavailable(AttobarnError):
    """INSPIRE gave no answer. The message is a clause that says why."""


class Query(Strict):
    words: Words
    order: Order = "relevance"
    size: Annotated[int, Field(ge=1, le=10)] = 10


class Publication(Strict):
    journal: str
    volume: str
    pages: list[str]  # the first page and the article's id, whichever it has
    year: int | None


class Paper(Strict):
    record: int
    key: str
    titles: Annotated[list[str], Field(min_length=1)]
    authors: list[str]
    groups: list[str]
    eprints: list[str]
    dois: list[str]
    publications: list[Publication]
    year: int | None
    citations: int = 0
    abstract: str = ""


def _paper(hit: dict[str, Any]) -> Paper:
    metadata = hit["metadata"]

    def each(field: str, key: str = "value") -> list[str]:
        return [item[key] for item in metadata.get(field, []) if key in item]

    subtitled = (title for title in metadata["titles"] if "subtitle" in title)
    return Paper(
        record=hit["id"],
        key=next(iter(metadata.get("texkeys", [])), f"inspire:{hit['id']}"),
        titles=each("titles", "title") + [f"{t['title']}: {t['subtitle']}" for t in subtitled],
        authors=each("authors", "full_name")[:MAX_AUTHORS],
        groups=each("collaborations") + metadata.get("corporate_author", []),
        eprints=each("arxiv_eprints"),
        dois=each("dois"),
        publications=[
            Publication(
                journal=info.get("journal_title", ""),
                volume=info.get("journal_volume", ""),
                pages=[info[key] for key in ("page_start", "artid") if key in info],
                year=info.get("year"),
            )
            for info in metadata.get("publication_info", [])
        ],
        year=metadata.get("earliest_date", "")[:4] or None,
        citations=metadata.get("citation_count", 0),
        abstract=next(iter(each("abstracts")), ""),
    )


class _Recent(Strict):
    starts: list[float] = []
    failure: str = ""
    failed_at: float = 0


class Pace:
    """The rate limit and the latest outage, in a file that a group of processes share."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def _recent(self) -> Iterator[_Recent]:
        with lock(self.path), self.path.open("a+") as file:
            file.seek(0)
            recent = _Recent()
            with suppress(ValueError):
                recent = _Recent.model_validate_json(file.read())
            yield recent
            file.truncate(0)
            file.write(recent.model_dump_json())

    def wait(self) -> None:
        while True:
            with self._recent() as recent:
                now = time.time()
                # abs(), since another node's clock may be ahead.
                recent.starts = [at for at in recent.starts if abs(now - at) < WINDOW_SECONDS]
                if len(recent.starts) < REQUESTS:
                    recent.starts.append(now)
                    return
            time.sleep(WINDOW_SECONDS / 50)

    def fill_window(self) -> None:
        with self._recent() as recent:
            recent.starts = [time.time()] * REQUESTS

    @contextmanager
    def unless_down(self) -> Iterator[None]:
        """After one failure, fail at once for a while, so that an outage costs one wait."""
        with self._recent() as recent:
            if abs(time.time() - recent.failed_at) < REST_SECONDS:
                raise Unavailable(recent.failure)
        try:
            yield
        except Unavailable as error:
            with self._recent() as recent:
                recent.failure, recent.failed_at = str(error), time.time()
            raise


def _get(address: str, query: Query) -> tuple[int, bytes]:
    """The status and the body. A thread fetches them, as no time-out covers a name's look-up."""
    import httpx2  # noqa: PLC0415

    parameters = {"q": query.words, "size": str(query.size), "fields": FIELDS}
    parameters |= {} if query.order == "relevance" else {"sort": query.order}
    headers = {"Accept": "application/json", "User-Agent": f"attobarn/{__version__}"}
    url = f"{address.rstrip('/')}/literature"
    outcome: queue.SimpleQueue[tuple[int, bytes] | str] = queue.SimpleQueue()

    def fetch() -> tuple[int, bytes] | str:
        try:
            with httpx2.stream(
                "GET", url, params=parameters, headers=headers, timeout=2 * ANSWER_SECONDS
            ) as response:
                body = bytearray()
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_BYTES:
                        return f"its answer is over {MAX_BYTES >> 20} MiB"
                return response.status_code, bytes(body)
        except Exception as error:  # Its text may quote a proxy's password.
            return f"the request failed with {type(error).__name__}"

    threading.Thread(target=lambda: outcome.put(fetch()), daemon=True).start()
    try:
        answer = outcome.get(timeout=ANSWER_SECONDS)
    except queue.Empty:
        answer = f"it gave no answer in {ANSWER_SECONDS:g} s"
    if isinstance(answer, str):
        raise Unavailable(answer)
    return answer


def search(address: str, query: Query, pace: Pace) -> list[Paper]:
    """The papers that match, or `Unavailable`. A refusal for the rate is waited out once."""
    with pace.unless_down():
        for _ in range(2):
            pace.wait()
            status, body = _get(address, query)
            if status != 429:
                break
            pace.fill_window()
        if status == 200:
            try:
                return [_paper(hit) for hit in json.loads(body)["hits"]["hits"][: query.size]]
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                raise Unavailable("its answer is not a list of papers") from None
        if status != 400:
            raise Unavailable(f"it answered HTTP {status}")
    raise Unavailable("it refused this query")  # That is no outage.
