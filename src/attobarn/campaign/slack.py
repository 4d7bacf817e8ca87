"""Slack: posting, answering and taking instructions. Nothing here can stop a run."""

import html
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import cached_property
from typing import Any

from attobarn.campaign import secretary
from attobarn.campaign.background import Background
from attobarn.campaign.channel import Channel, Message
from attobarn.campaign.claims import link_new
from attobarn.campaign.config import Slack
from attobarn.campaign.folder import Campaign
from attobarn.campaign.messages import tell
from attobarn.campaign.runs import OwnRun, Run, all_runs, find_runs, live_runs, request_stop
from attobarn.campaign.status import status, summary
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import write_atomic
from attobarn.models import Model

TOKEN, WEBHOOK, ADDRESS = "SLACK_BOT_TOKEN", "SLACK_WEBHOOK_URL", "SLACK_API_URL"
USER_TOKEN = "SLACK_USER_TOKEN"
NO_THREADS = (
    f"Slack does not let me read threads. Write in the channel itself, or set {USER_TOKEN} "
    "to a user token with the history scope."
)
BARRED = ("not_allowed_token_type", "missing_scope", "no_permission")
SPOKEN = (None, "thread_broadcast", "file_share")  # The subtypes of what a person types.
POST_SECONDS = 1
FAREWELL_SECONDS = 10
MAX_WAITING = 100
MAX_CHARACTERS = 3500
PLAIN = {"unfurl_links": False, "unfurl_media": False, "mrkdwn": False, "parse": "none"}
HELP = "Ask me a question, or write `tell [RUN:] TEXT`, `drain [RUN]` or `stop RUN`."


def disarm(text: str) -> str:
    """Text that can neither ping nor link. Slack links bare addresses, so those are broken."""
    text = re.sub(r"(?<=\w)(?=://|\.[^\W\d_]{2})|(?<=[@#])(?=\w)", "\u200b", text[:MAX_CHARACTERS])
    return html.escape(text.encode(errors="replace").decode(), quote=False)


def _connect(token: str) -> Any:
    from slack_sdk import WebClient  # noqa: PLC0415

    address = os.environ.get(ADDRESS) or WebClient.BASE_URL
    return WebClient(token, base_url=address, timeout=10, retry_handlers=[])


def _code(error: Exception) -> str:
    """Slack's own word for a refusal."""
    data = getattr(getattr(error, "response", None), "data", None)
    return str(data.get("error", ""))[:80] if isinstance(data, dict) else ""


class Bridge:
    """Every run posts for itself. The oldest live one also reads the channel."""

    def __init__(
        self, campaign: Campaign, run: OwnRun, model: Model, say: Callable[[str], None]
    ) -> None:
        self._campaign, self._run, self._model, self._say = campaign, run, model, say
        self._settings = campaign.config.slack or Slack()
        self._token = os.environ.get(TOKEN, "").strip() if self._settings.channel else ""
        self._webhook = os.environ.get(WEBHOOK, "").strip() if campaign.config.slack else ""
        self._outbox: deque[tuple[str, str | None]] = deque(maxlen=MAX_WAITING)
        self._questions: deque[tuple[str, str]] = deque(maxlen=MAX_WAITING)
        self._sending = threading.Lock()
        self._quiet_until = {"post": 0.0, "read": 0.0, "read threads": 0.0}
        self._trouble = dict.fromkeys(self._quiet_until, "")
        self._warned: set[str] = set()  # threads that have been told NO_THREADS
        self._folder = campaign.site / "chat"

    def start(self, background: Background) -> None:
        if not (self._token or self._webhook):
            if self._campaign.config.slack:
                self._say(f"Slack is off: set {TOKEN} and a channel, or {WEBHOOK}.")
            return
        meta, settings = self._run.meta, self._settings
        self.post(f"started on {meta.system}, with {meta.model}")
        chores = [(POST_SECONDS / 10, self._send), (settings.status_hours * 3600, self._report)]
        if self._token:
            alone = not any(run.meta.slack for run in self._live_here())
            for path in (self._folder / "position", self._folder / "since"):
                if alone or not path.exists():  # What was said while no agent ran is not acted on.
                    write_atomic(path, f"{time.time():.6f}")
            self._run.update(slack=True)
            chores += [(settings.poll_seconds, self._read), (POST_SECONDS / 10, self._answer)]
        for seconds, chore in chores:
            background.every(seconds, chore, essential=False)

    def post(self, text: str) -> None:
        if self._token or self._webhook:
            self._outbox.append((f"{self._run.meta.id}: {text}", None))

    def finish(self, text: str) -> None:
        """Send what waits, unless Slack is down or slow."""
        self.post(text)
        deadline = time.monotonic() + FAREWELL_SECONDS
        while self._outbox and max(time.monotonic(), self._quiet_until["post"]) < deadline:
            time.sleep(max(self._quiet_until["post"] - time.monotonic(), 0))
            self._send()
            if self._trouble["post"]:
                return

    @cached_property
    def _client(self) -> Any:
        return _connect(self._token)

    @cached_property
    def _channel(self) -> Channel:
        threads = _connect(os.environ.get(USER_TOKEN, "").strip() or self._token)
        return Channel(self._settings.channel, self._client, threads)

    @cached_property
    def _own_id(self) -> str:
        return str(self._client.auth_test()["user_id"])

    @contextmanager
    def _attempt(self, what: str) -> Iterator[None]:
        """Report a failure once, in words that hold no token, and leave Slack alone for a while."""
        try:
            yield
        except Exception as error:
            response = getattr(error, "response", None)
            headers = {name.lower(): v for name, v in getattr(response, "headers", {}).items()}
            if getattr(response, "status_code", 0) == 429:
                self._quiet_until[what] = time.monotonic() + float(headers.get("retry-after", 60))
                return
            if _code(error) == "invalid_cursor":
                self._channel.forget_cursors()
            cause = _code(error) or type(error).__name__ + (
                f" {response.status_code}" if response is not None else ""
            )
            if isinstance(error, ModuleNotFoundError):
                cause = "it needs `pip install 'attobarn[slack]'`"
            if cause != self._trouble[what]:
                self._say(f"Slack: cannot {what} ({cause}). The campaign goes on.")
            self._trouble[what] = cause
            self._quiet_until[what] = time.monotonic() + 5 * self._settings.poll_seconds
        else:
            self._trouble[what] = ""

    def _send(self) -> None:
        """One post a second. Neighbours for the same thread go together; answers go first."""
        with self._sending:
            if not self._outbox or time.monotonic() < self._quiet_until["post"]:
                return
            waiting = list(self._outbox)
            thread = next((thread for _, thread in waiting if thread), None)
            batch: list[tuple[str, str | None]] = []
            size = 0
            for item in waiting:
                if item[1] == thread and (
                    (size := size + len(item[0]) + 1) < MAX_CHARACTERS or not batch
                ):
                    batch.append(item)
            self._quiet_until["post"] = time.monotonic() + POST_SECONDS
            with self._attempt("post"):
                self._deliver(disarm("\n".join(text for text, _ in batch)), thread)
                for item in batch:
                    self._outbox.remove(item)

    def _deliver(self, text: str, thread: str | None) -> None:
        if self._token:
            channel = self._settings.channel
            self._client.chat_postMessage(channel=channel, text=text, thread_ts=thread, **PLAIN)
            return
        from slack_sdk.errors import SlackApiError  # noqa: PLC0415
        from slack_sdk.webhook import WebhookClient  # noqa: PLC0415

        hook = WebhookClient(self._webhook, timeout=10, retry_handlers=[])
        if (reply := hook.send_dict({"text": text, **PLAIN})).status_code != 200:
            raise SlackApiError("The webhook refused.", reply)

    def _live_here(self) -> list[Run]:
        return [r for r in live_runs(self._campaign) if r.folder.parent == self._run.folder.parent]

    def _is_reader(self) -> bool:
        here = self._live_here()
        return next((run.meta.id for run in here if run.meta.slack), "") == self._run.meta.id

    def _report(self) -> None:
        if not self._token or self._is_reader():
            self.post(summary(status(self._campaign)))

    def _read(self) -> None:
        if time.monotonic() < self._quiet_until["read"] or not self._is_reader():
            return
        with self._attempt("read"):
            position = self._folder / "position"
            for message in self._channel.messages(Decimal(position.read_text())):
                # A reply that was also sent to the channel comes with its thread's `root`.
                root = {"ts": message.get("thread_ts", message["ts"])}
                self._handle(message, message.get("root", root))
                write_atomic(position, message["ts"])
        if not self._trouble["read"] and time.monotonic() >= self._quiet_until["read threads"]:
            with self._attempt("read threads"):
                since = Decimal((self._folder / "since").read_text())
                for parent in self._channel.grown(since):
                    self._read_thread(parent, since)
                self._channel.look_back(all_runs(self._campaign)[0].meta.started)

    def _read_thread(self, parent: Message, since: Decimal) -> None:
        try:
            for reply in self._channel.replies(parent, since):
                self._handle(reply, parent)
        except Exception as error:
            if _code(error) not in (*BARRED, "thread_not_found"):
                raise
            self._channel.skip(parent)
            people = set(parent.get("reply_users", ())) - {self._own_id}
            ours = self._own_id in (parent.get("user"), *parent.get("reply_users", ()))
            if _code(error) in BARRED and ours and people and parent["ts"] not in self._warned:
                self._warned.add(parent["ts"])
                self._say(NO_THREADS)
                self._outbox.append((NO_THREADS, parent["ts"]))

    def _author(self, parent: Message) -> str:
        """The run that posted a message, if one did."""
        name = str(parent.get("text", "")).replace("\u200b", "").partition(": ")[0]
        known = parent.get("user") == self._own_id and all_runs(self._campaign)
        return name if known and any(run.meta.id == name for run in known) else ""

    def _handle(self, message: Message, parent: Message) -> None:
        """`parent` begins the thread in which it is answered."""
        if "user" not in message or "bot_id" in message or message.get("subtype") not in SPOKEN:
            return
        mention, thread = f"<@{self._own_id}>", parent["ts"]
        raw, stamp = str(message.get("text", "")), f"{Decimal(message['ts']):f}"
        text = html.unescape(raw.replace(mention, "")).strip(" :,\n")
        verb, rest = [*text.split(maxsplit=1), "", ""][:2]
        verb = verb.lower().rstrip(":.!")
        tell_me = re.match(r"tell\s+(me|us)\b", text, re.IGNORECASE)
        commands = verb in ("tell", "drain", "stop") and not tell_me
        asks = verb in ("ask", "status", "best", "who") or text.endswith("?") or tell_me
        if not (commands or asks or mention in raw):
            return
        # Two runs may both think that they are the reader.
        if not link_new(self._folder / stamp, self._run.meta.id.encode(), self._run.folder):
            return
        try:
            if asks and not commands:
                question = rest if verb == "ask" else text
                if not (reply := secretary.usual_answer(self._campaign, question)):
                    self._questions.append((question, thread))
                    return
            elif not text or verb == "help":
                reply = HELP
            else:
                order = (verb, rest) if commands else ("tell", text)
                reply = self._obey(*order, message["user"], stamp, self._author(parent))
        except AttobarnError as error:
            reply = str(error)
        self._outbox.append((reply, thread))

    def _obey(self, verb: str, rest: str, user: str, stamp: str, author: str) -> str:
        """An order that names no run is for the `author` of its thread, if there is one."""
        campaign, by = self._campaign, f"Slack user {user}"
        if user not in self._settings.users:
            raise UsageError(f'Only those under "slack.users" can instruct, and {user} is not.')
        if verb == "tell":
            name, colon, text = rest.partition(":")
            ids = [run.meta.id for run in live_runs(campaign)]
            named = bool(name and colon) and any(each.startswith(name) for each in ids)
            text, to = (text, name) if named else (rest, author or None)
            told = tell(campaign, text, by=by, to=to, name=stamp)
            return f"Told {', '.join(told)}."
        rest = rest.rstrip(".!") or author
        if verb == "stop" and not rest:
            raise UsageError(f"Name a run, or `all`. {HELP}")
        if not (runs := [run for run in find_runs(campaign, rest or "all") if not run.known_dead]):
            raise UsageError(f"{rest} is no longer running. To {verb} the others: `{verb} all`.")
        for run in runs:
            request_stop(campaign, run, drain=verb == "drain", by=by)
        return f"Asked {', '.join(run.meta.id for run in runs)} to {verb}."

    def _answer(self) -> None:
        while self._questions:
            question, thread = self._questions.popleft()
            try:
                reply = secretary.answer(self._campaign, question, lambda: self._model)
            except AttobarnError as error:
                reply = str(error)
            self._outbox.append((reply, thread))
