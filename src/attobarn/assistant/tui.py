"""The full-screen interface: one step at a time, as it happens."""

import asyncio
import signal
import threading
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.events import Paste
from textual.suggester import Suggester
from textual.widgets import Footer, Input, Static

from attobarn import stopping
from attobarn.assistant import commands, render
from attobarn.assistant.modes import Mode
from attobarn.assistant.screen import spending, visible
from attobarn.assistant.session import Outcome, Session
from attobarn.assistant.steps import StepScreen

KEYS = {
    "← → or h l": "The step before or after",
    "0 $": "The first or the latest step",
    "↑ ↓ or k j": "Scroll",
    "Ctrl-Y or y": "Mode yolo: never ask",
    "c": "Mode confirm",
    "Ctrl-U or u": "Mode human",
    "Ctrl-C": "Stop the turn",
    "Ctrl-Q or q": "Leave",
    "Esc, Tab": "Out of the input line, where letters are keys, and back in",
}
NEXT = "Another message, or /help. Ctrl-Q leaves."


class _Commands(Suggester):
    def __init__(self, session: Session) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self.session = session

    async def get_suggestion(self, value: str) -> str | None:
        return next(iter(commands.completions(self.session, value)), None)


class _Line(Input):
    """While it is empty, it leaves the arrows and Ctrl-U to the application."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool(self.value) or action not in ("cursor_left", "cursor_right", "delete_left_all")

    def on_paste(self, event: Paste) -> None:
        # An Input would keep only the first line.
        event.prevent_default()
        event.stop()
        self.insert_text_at_cursor("␤".join(event.text.splitlines()))


class Tui(App[None]):
    CSS = """
    #status { background: $primary; color: $text; padding: 0 1; }
    #status.yolo { background: $error; }
    #scroll { padding: 0 1; }
    #question { padding: 0 1; max-height: 40%; color: $text-muted; }
    #question.open { color: $warning; text-style: bold; }
    """
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "step(-1)", "step back"),
        Binding("right,l", "step(1)", "forward"),
        Binding("0", "step(-1000000)", show=False),
        Binding("dollar_sign", "step(1000000)", show=False),
        Binding("down,j", "scroll(2)", show=False),
        Binding("up,k", "scroll(-2)", show=False),
        Binding("pagedown", "scroll(20)", show=False),
        Binding("pageup", "scroll(-20)", show=False),
        Binding("ctrl+y,y", "mode('yolo')", "yolo"),
        Binding("c", "mode('confirm')", "confirm"),
        Binding("ctrl+u,u", "mode('human')", "human"),
        Binding("ctrl+c", "stop", "stop", priority=True),
        Binding("f1,question_mark", "help", "help"),
        Binding("ctrl+q", "quit", "quit", priority=True),
        Binding("q", "quit", show=False),
        Binding("escape", "unfocus", show=False),
    ]

    def __init__(self, session: Session, steps: StepScreen, task: str) -> None:
        super().__init__()
        self.session = session
        self.steps = steps
        self.first = task
        self.outcome = Outcome("done")
        self.crash: Exception | None = None
        self.worker: threading.Thread | None = None
        self.viewing: int | None = None  # None follows the latest step
        self.helping = False
        self._drawn: tuple[object, ...] = ()
        self._put: object = None  # the open question, once it and its call are on the screen

    def compose(self) -> ComposeResult:
        yield Static(id="status")
        with VerticalScroll(id="scroll", can_focus=False):
            yield Static(id="step")
        yield Static(id="question")
        yield _Line(suggester=_Commands(self.session), select_on_focus=False)
        yield Footer()

    def on_mount(self) -> None:
        self.set_interval(0.1, self._draw)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, self.exit)
        if self.first:
            self._send(self.first)

    @property
    def busy(self) -> bool:
        return self.worker is not None and self.worker.is_alive()

    @property
    def asking(self) -> bool:
        return self._put is not None and self._put is self.steps.question

    def _send(self, line: str) -> None:
        def work() -> None:
            try:
                if commands.is_command(line):
                    self.steps.add(commands.obey(self.session, line))
                else:
                    self.outcome = self.session.ask(line)
                    self.steps.add(render.plain(self.outcome.problem, "red"))
            except commands.Quit:
                self.steps.over = True
            except Exception as error:
                self.crash, self.steps.over = error, True

        stopping.requested.clear()
        self.viewing, self.helping = None, False
        self.steps.begin(line)
        self.worker = threading.Thread(target=work, daemon=True)
        self.worker.start()

    def finish(self) -> None:
        """Stop any turn, so that the chat is whole when the program ends."""
        if self.worker and self.busy:
            stopping.requested.set()
            self.worker.join()
        stopping.requested.clear()
        if self.crash:
            raise self.crash

    def on_input_submitted(self, event: Input.Submitted) -> None:
        line = event.value.replace("␤", "\n").strip()
        if self.asking:
            if self.viewing is None and not self.helping:
                self.steps.answer(line)
                event.input.clear()
            # Enter approves only what is on the screen.
            self.viewing, self.helping = None, False
        elif line and not self.busy:
            event.input.clear()
            self._send(line)

    def action_step(self, by: int) -> None:
        latest = len(self.steps.steps) - 1
        wanted = max((latest if self.viewing is None else self.viewing) + by, 0)
        self.viewing, self.helping = None if wanted >= latest else wanted, False

    def action_scroll(self, by: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=by, animate=False)

    def action_mode(self, mode: Mode) -> None:
        self.session.gate.mode = mode

    def action_stop(self) -> None:
        if self.busy:
            stopping.requested.set()
        else:
            self.query_one(Input).clear()

    def action_help(self) -> None:
        self.helping = not self.helping

    def action_unfocus(self) -> None:
        self.helping = False
        self.set_focus(None)

    def _draw(self) -> None:
        session, steps = self.session, self.steps
        if steps.over:
            self.exit()
        question = steps.question
        if question is not None and question is not self._put:
            self.viewing, self.helping = None, False
            self.query_one(Input).focus()
        count = len(steps.steps)
        number = count - 1 if self.viewing is None else self.viewing
        page, mode = (number, self.helping, question), session.gate.mode
        now = (page, steps.changes, self.busy, mode, session.totals.calls)
        if now == self._drawn:
            return
        where = f"step {number + 1}/{count}"
        status = self.query_one("#status", Static)
        status.update(Text(visible(f"{session.title} · {where} · {spending(session.totals)}")))
        status.set_class(mode == "yolo", "yolo")
        scroll = self.query_one(VerticalScroll)
        turned = not self._drawn or self._drawn[0] != page
        following = self.viewing is None and not self.helping
        at_end = scroll.scroll_y >= scroll.max_scroll_y
        self.query_one("#step", Static).update(self._page(number))
        if following and (turned or at_end):
            scroll.scroll_end(animate=False)
        elif turned:
            scroll.scroll_home(animate=False)
        hint = self.query_one("#question", Static)
        idle = "Working. Ctrl-C stops." if self.busy else NEXT
        hint.update(render.plain(question.text if question else idle))
        hint.set_class(question is not None, "open")
        self._drawn, self._put = now, question

    def _page(self, number: int) -> RenderableType:
        if self.helping:
            return Group(render.table(KEYS.items()), "", commands.overview())
        return self.steps.steps[number].drawn()
