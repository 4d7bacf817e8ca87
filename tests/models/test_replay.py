from pathlib import Path

import pytest
from support.model_server import say

from attobarn.models import ModelError, Request, connect
from attobarn.models.replay import Recording, read_recording, write_recording

RECORDING = Recording(written_by="a person", date="2026-01-01", data={"data/a.csv": "00"})


def test_replies_come_by_step_and_turn(tmp_path):
    write_recording(tmp_path / "r", RECORDING, {"old": [say("stale")]})
    write_recording(tmp_path / "r", RECORDING, {"1-execute": [say("a\u2028\n"), say("b")]})
    assert read_recording(tmp_path / "r") == RECORDING
    model = connect("replay:r", base=tmp_path)
    reply = model.complete(Request(messages=[], step="1-execute", turn=1))
    assert (reply.message, reply.usage.cost) == (say("b"), 0)
    for step, turn in [("1-execute", 2), ("old", 0)]:
        with pytest.raises(ModelError, match=f"no reply {turn + 1} for step {step}"):
            model.complete(Request(messages=[], step=step, turn=turn))


@pytest.mark.parametrize("line", ["{", "[1]"])
def test_damaged_line(tmp_path: Path, line):
    write_recording(tmp_path, RECORDING, {})
    (tmp_path / "ask.jsonl").write_text(line)
    with pytest.raises(ModelError, match="not a JSON object"):
        connect(f"replay:{tmp_path}").complete(Request(messages=[]))
