"""A stand-in for Slack's Web API and an incoming webhook, for the real SDK to call."""

import time
from decimal import Decimal

from support.service import Service, route

TOKEN, CHANNEL, BOT = "xoxb-secret-token", "C0001", "UBOT"
PAGE = 2


class Slack(Service):
    """As Slack does, it gives errors with status 200, and the history newest first in pages.

    The first request for each later page gets a 429.
    """

    def __init__(self):
        super().__init__()
        self.history, self.posts, self.cursors = [], [], set()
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
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return {"ok": False, "error": "invalid_auth"}
        if method == "auth.test":
            return {"ok": True, "user_id": BOT, "bot_id": "B1"}
        if given["channel"] != CHANNEL:
            return {"ok": False, "error": "channel_not_found"}
        if method == "chat.postMessage":
            self.posts.append(given)
            stamp = given.get("thread_ts") or self.write(BOT, given["text"], bot_id="B1")
            return {"ok": True, "channel": CHANNEL, "ts": stamp}
        assert method == "conversations.history"
        if "cursor" in given and given["cursor"] not in self.cursors:
            self.cursors.add(given["cursor"])
            self.refuse(429, "Too fast")
        oldest, newest = Decimal(given.get("oldest", 0)), Decimal(given.get("cursor", "inf"))
        found = [each for each in self.history[::-1] if oldest < Decimal(each["ts"]) < newest]
        page = {"ok": True, "messages": found[:PAGE], "has_more": len(found) > PAGE}
        cursor = found[PAGE - 1]["ts"] if page["has_more"] else ""
        return page | {"response_metadata": {"next_cursor": cursor}}

    @route("POST", "/services/T1/B1/secret-path")
    def hook(self, request):
        self.posts.append(request.body)
        return "ok"
