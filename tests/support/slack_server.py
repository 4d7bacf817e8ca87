"""A stand-in for Slack's Web API and an incoming webhook, for the real SDK to call."""

import time
from decimal import Decimal

from support.service import Service, route

TOKEN, CHANNEL, BOT = "xoxb-secret-token", "C0001", "UBOT"
USER_TOKEN = "xoxp-secret-token"
PAGE = 2


class Slack(Service):
    """As Slack does, it gives errors with status 200, and the history newest first in pages.

    The history leaves out replies in threads. The first request for each later page gets a 429.
    """

    def __init__(self):
        super().__init__()
        self.history, self.posts, self.cursors = [], [], set()
        self.bots_read_threads = True
        self.env = {"SLACK_BOT_TOKEN": TOKEN, "SLACK_API_URL": f"{self.address}/api/"}
        self.webhook = f"{self.address}/services/T1/B1/secret-path"

    def problem(self, status, message):
        return {"ok": False, "error": "ratelimited" if status == 429 else "service_unavailable"}

    def write(self, user, text, **fields):
        """Someone writes in the channel; returns the message's `ts`."""
        with self.lock:
            after = Decimal(self.history[-1]["ts"]) + Decimal("0.000001") if self.history else 0
            stamp = f"{max(Decimal(time.time()), after):.6f}"
            self.history.append(
                {"type": "message", "user": user, "text": text, "ts": stamp} | fields
            )
        return stamp

    def replies(self, stamp):
        return [post["text"] for post in self.posts if post.get("thread_ts") == stamp]

    def said(self):
        return "\n".join(post["text"] for post in self.posts)

    @route("POST", r"/api/([\w.]+)")
    def call(self, request, method):
        given = request.query | (request.body or {})
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in (TOKEN, USER_TOKEN):
            return {"ok": False, "error": "invalid_auth"}
        if method == "auth.test":
            return {"ok": True, "user_id": BOT, "bot_id": "B1"}
        if given["channel"] != CHANNEL:
            return {"ok": False, "error": "channel_not_found"}
        if method == "chat.postMessage":
            self.posts.append(given)
            thread = {name: given[name] for name in ("thread_ts",) if given.get(name)}
            stamp = self.write(BOT, given["text"], bot_id="B1", **thread)
            return {"ok": True, "channel": CHANNEL, "ts": stamp}
        if "cursor" in given and given["cursor"] not in self.cursors:
            self.cursors.add(given["cursor"])
            self.refuse(429, "Too fast")
        oldest = Decimal(given.get("oldest", 0))
        if method == "conversations.history":
            newest = Decimal(given.get("cursor", "inf"))
            shown = [m for m in self.history[::-1] if "thread_ts" not in m or "root" in m]
            return self.page([m for m in shown if oldest < Decimal(m["ts"]) < newest])
        assert method == "conversations.replies"
        if token == TOKEN and not self.bots_read_threads:
            return {"ok": False, "error": "not_allowed_token_type"}
        if not (parent := [each for each in self.history if each["ts"] == given["ts"]]):
            return {"ok": False, "error": "thread_not_found"}
        oldest = Decimal(given.get("cursor", oldest))
        return self.page([m for m in self.thread(given["ts"]) if Decimal(m["ts"]) > oldest], parent)

    def thread(self, stamp):
        return [each for each in self.history if each.get("thread_ts") == stamp]

    def shown(self, message):
        if not (replies := self.thread(message["ts"])):
            return message
        users = sorted({each["user"] for each in replies})
        thread = {"thread_ts": message["ts"], "reply_count": len(replies), "reply_users": users}
        return message | thread | {"latest_reply": replies[-1]["ts"]}

    def page(self, found, first=()):
        messages, more = list(map(self.shown, [*first, *found[:PAGE]])), len(found) > PAGE
        cursor = {"next_cursor": found[PAGE - 1]["ts"] if more else ""}
        return {"ok": True, "messages": messages, "has_more": more, "response_metadata": cursor}

    @route("POST", "/services/T1/B1/secret-path")
    def hook(self, request):
        self.posts.append(request.body)
        return "ok"
