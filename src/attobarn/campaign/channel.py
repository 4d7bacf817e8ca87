"""Reading a Slack channel. Its history has no replies, so each thread that grew is read too."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

type Message = dict[str, Any]

PAGE = 200


def stamp(message: Message) -> Decimal:
    return Decimal(message["ts"])


def _cursor(page: Any) -> str | None:
    return page.get("response_metadata", {}).get("next_cursor") or None


class Channel:
    """Any call may fail, as with a 429. The next then goes on from where that one stopped."""

    def __init__(self, name: str, client: Any, thread_client: Any) -> None:
        self._name, self._client, self._thread_client = name, client, thread_client
        self._pages: list[Message] = []
        self._next: str | None = None
        self._older: str | None = None
        self._parents: dict[str, Message] = {}
        self._read_to: dict[str, Decimal] = {}  # by thread

    def forget_cursors(self) -> None:
        """After a refusal: a cursor expires."""
        self._next = self._older = None

    def _history(self, cursor: str | None) -> tuple[list[Message], str | None]:
        page = self._client.conversations_history(channel=self._name, cursor=cursor, limit=PAGE)
        self._parents |= {each["ts"]: each for each in page["messages"] if "latest_reply" in each}
        return page["messages"], _cursor(page)

    def messages(self, after: Decimal) -> list[Message]:
        """The channel's own messages, the oldest first."""
        if not self._next:
            self._pages = []
        while True:
            found, self._next = self._history(self._next)
            self._pages += found
            if not self._next or (found and stamp(found[-1]) <= after):
                break
        self._older, self._next = self._older or self._next, None
        return sorted((each for each in self._pages if stamp(each) > after), key=stamp)

    def look_back(self, until: float) -> None:
        """One more page of old messages, round and round, since any of them may get a reply."""
        if self._older:
            found, following = self._history(self._older)
            self._older = None if found and stamp(found[-1]) < until else following

    def grown(self, after: Decimal) -> list[Message]:
        """The first message of each thread that has unread replies."""
        return [
            parent
            for name, parent in self._parents.items()
            if Decimal(parent["latest_reply"]) > self._read_to.get(name, after)
        ]

    def replies(self, parent: Message, after: Decimal) -> Iterator[Message]:
        name, cursor = parent["ts"], None
        oldest = self._read_to.get(name, after)
        while True:
            page = self._thread_client.conversations_replies(
                channel=self._name, ts=name, oldest=f"{oldest:f}", cursor=cursor, limit=PAGE
            )
            for reply in sorted(page["messages"], key=stamp):
                if reply["ts"] != name:  # Each page begins with the parent.
                    yield reply
            if not (cursor := _cursor(page)):
                break
        self.skip(parent)

    def skip(self, parent: Message) -> None:
        self._read_to[parent["ts"]] = Decimal(parent["latest_reply"])
