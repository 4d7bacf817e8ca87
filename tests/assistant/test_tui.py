"""The TUI, with Textual's pilot; and once on a real terminal."""

import asyncio
import time

import pytest
from support.model_server import call, held, say
from support.terminal import PATIENCE

from attobarn.assistant.steps import StepScreen
from attobarn.assistant.tui import Tui


@pytest.fixture
def drive(sit):
    """Run `steps(pilot, see)` on a TUI that was given a task."""

    def run(steps, **choices):
        screen = StepScreen()
        tui = Tui(sit(screen=screen, **choices), screen, "The task")

        def text():
            strips = tui.screen._compositor.render_strips()
            return "\n".join(strip.text for strip in strips)

        async def see(*words):
            deadline = time.monotonic() + PATIENCE
            while not all(word in text() for word in words):
                assert time.monotonic() < deadline, text()
                await asyncio.sleep(0.03)
            return text()

        async def whole():
            async with tui.run_test(size=(110, 40)) as pilot:
                await steps(pilot, see)

        try:
            asyncio.run(whole())
        finally:
            tui.finish()
        return tui

    return run


def test_thinking_and_output_appear_as_they_come_and_ctrl_c_stops_the_turn(desk, drive):
    desk.script += [
        held({"reasoning_content": "Pondering [b]", "content": "Half"}, desk.release, " whole"),
        call(("bash", {"command": "echo begun$((1+1)); sleep 600"})),
        say("Back again."),
    ]

    async def steps(pilot, see):
        await see("Pondering [b]", "Half", "no model call yet")
        desk.release.set()
        await see("Half whole", "100 tokens in, 10 out · cost unknown", "Another message")
        await pilot.press("a", "enter")
        await see("begun2")
        await pilot.press("ctrl+c")
        await see("Stopped.", "Another message")
        await pilot.press("b", "enter")
        await see("Back again.", "step 3/3", "Another message")

    assert drive(steps, mode="yolo").outcome.stop == "done"


def test_approvals_navigation_and_modes(desk, drive):
    desk.write(desk.config / "providers.toml", "[providers.cborg]\ninput_price=2\noutput_price=5")
    desk.script += [
        call(("bash", {"command": "touch one\r"})),
        call(("bash", {"command": "touch two"})),
        say("Finished."),
    ]

    async def steps(pilot, see):
        await see("│ touch one␍", "Enter approves")
        await pilot.press("x", "enter")
        await see("│ touch two", "Enter approves", "step 2/2", "$0.0005")
        await pilot.press("left")
        await see("step 1/2", "They said: x")
        await pilot.press("enter")  # The call is not on the screen, so this only goes back to it.
        await see("step 2/2")
        assert pilot.app.asking and not (desk.work / "two").exists()
        await pilot.press("enter")
        await see("Finished.", "Another message")
        keys = {"escape": "3/3", "0": "1/3", "l": "2/3", "$": "3/3", "u": "· human ·"}
        for key, shown in (keys | {"y": "· yolo ·", "c": "· confirm ·", "?": "/compact"}).items():
            await pilot.press(key)
            await see(shown)

    drive(steps)
    assert [path.name for path in desk.work.iterdir()] == ["two"]


def test_on_a_terminal_run_opens_it_and_leaves_the_answer_behind(desk):
    desk.script.append(say("The **answer**."))
    with desk.terminal("run", "A task") as terminal:
        terminal.see("The answer.")
        terminal.see("Another message")
        terminal.child.send("/quit\r")
        assert terminal.status() == 0
        assert b"The **answer**." in terminal.raw.rpartition(b"\x1b[?1049l")[2]
