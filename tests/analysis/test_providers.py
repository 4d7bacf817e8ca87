"""An analysis outlasts a compaction, a kill and a change of provider, with each vendor's rules."""

import json
import re
import subprocess
import threading
from collections import Counter

import pytest
from support.analyst import Analyst, User, bash, pdf_text, step_of, usual_calls
from support.model_server import Fault, call
from support.needs import exhaustive
from support.scripted import png
from support.vendors import VLLM, Anthropic, Bedrock, Gemini, OpenAI
from support.vendors.base import THOUGHT
from support.waiting import wait_for

CHANGES = [
    (OpenAI, Anthropic),
    exhaustive(Anthropic, Gemini),
    (Gemini, VLLM),
    exhaustive(VLLM, Bedrock),
    (Bedrock, OpenAI),
]
STEP = "1-1-executor"
WINDOW = 24_000
# The later ones outlast the compaction, and must leave room for the prompt and a picture.
LONG_TURNS = (3300, 3300, 3300, 2300, 2300, 2300)
KILLED_AT, LAST_TURN = 8, 10
PICTURE = f"python -c \"open('a.png', 'wb').write(bytes.fromhex('{png(40, 30).hex()}'))\""


class LongStep(Analyst):
    """Its first step fills the window, and waits in one turn until the client has been killed."""

    def __init__(self):
        super().__init__()
        self.waiting, self.killed = threading.Event(), threading.Event()

    def __call__(self, body):
        if step_of(body)[0] != STEP:
            return super().__call__(body)
        # Compaction may drop turns, so they cannot be counted.
        turn = max(map(int, re.findall(r"echo turn (\d+)", json.dumps(body))), default=-1) + 1
        self.asked.append((STEP, turn))
        if turn == KILLED_AT and not self.killed.is_set():
            self.waiting.set()
            self.killed.wait()
            return Fault(drop=True)
        if turn == LAST_TURN:
            return call(*usual_calls(STEP))
        lines = LONG_TURNS[turn] if turn < len(LONG_TURNS) else 3
        command = f"echo turn {turn} >> code/turns; seq {lines}"
        if turn == KILLED_AT - 1:
            drawing = bash(f"{command}; {PICTURE}")
            return call(drawing, ("view_image", {"path": "a.png"})) | {"content": "I look."}
        return call(bash(command))


def unreturned(server, journal):
    """The turns of the journal whose signed or encrypted reasoning the server never got back."""
    sent = json.dumps(server.requests)
    replies = [line for line in journal if json.loads(line)["kind"] == "reply"]
    signs = [[sign for sign in server.private if sign in line] for line in replies]
    return [turn for turn, own in enumerate(signs) if not any(sign in sent for sign in own)]


@pytest.mark.parametrize(("one", "other"), CHANGES)
def test_a_compaction_a_kill_and_a_resume_with_another_provider(containers, tmp_path, one, other):
    analyst = LongStep()
    limit = {"max_images": 3} if other is VLLM else {}
    with one(analyst, WINDOW) as first, other(analyst, **limit) as second:
        user = User(tmp_path, variables=first.env | second.env, in_process=True)
        arguments = user.start_arguments("--model", first.spec, "--approve-unblinding")
        with (
            (tmp_path / "log").open("w") as log,
            user.launch(*arguments, stdout=log, stderr=subprocess.STDOUT) as process,
        ):
            wait_for(lambda: analyst.waiting.is_set() or process.poll() is not None)
            process.kill()
        assert analyst.waiting.is_set(), (first.refusals, (tmp_path / "log").read_text())
        wait_for(lambda: user.status()["state"] == "halted")
        analyst.killed.set()
        [journal] = user.root.glob("phase1*/rounds/*/journal/executor.jsonl")
        lines = journal.read_text().splitlines()
        # Only the pages of a note are too many pictures for a vendor, and only for this one.
        user.resume("--model", second.spec, *(() if other is VLLM else ("--until", "1")))

    kinds = [json.loads(line)["kind"] for line in lines]
    compaction = kinds.index("compact")
    assert kinds.count("reply") == KILLED_AT
    assert kinds[compaction:].count("reply") >= 2
    # vLLM tells its window beforehand, and its reasoning is plain text.
    assert [refusal.rule for refusal in first.refusals] == ([] if one is VLLM else ["overflow"])
    # vLLM takes fewer pictures than the note has pages, and tells that only by refusing.
    assert [refusal.rule for refusal in second.refusals] == (
        ["image count"] if other is VLLM else []
    )
    earlier, sent = "".join(lines[:compaction]), json.dumps(second.requests)
    assert any(sign in earlier for sign in first.private or [THOUGHT])
    assert not any(sign in sent for sign in first.private)

    repeated = {asked: count for asked, count in Counter(analyst.asked).items() if count > 1}
    assert repeated == {(STEP, KILLED_AT): 2}
    turns = (user.root / "phase1_strategy/src/turns").read_text().splitlines()
    assert turns == [f"turn {turn}" for turn in range(LAST_TURN)]

    whole = journal.read_text().splitlines()
    for server, own in (first, range(KILLED_AT)), (second, range(KILLED_AT, LAST_TURN)):
        if server.private:
            assert set(unreturned(server, whole)).isdisjoint(own)
        if isinstance(server, OpenAI):
            assert all(body["store"] is False for body in server.requests)
    status = user.status()
    assert status["phases"][0]["status"] == "pass"
    if other is VLLM:
        text = pdf_text(status["note"])
        assert first.model in text
        assert second.model in text
        assert "the constructive reviewer did not see" in text
