"""The REPL: a prompt with history and completion, and replies rendered as they arrive."""

import shlex
import sys
import threading
from collections.abc import Iterable, Iterator

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner

from attobarn.assistant import commands, render
from attobarn.assistant.chats import private_folder
from attobarn.assistant.markdown import Markdown
from attobarn.assistant.plain import forget_typing, on_interrupt
from attobarn.assistant.screen import Piece, brief, spending, visible
from attobarn.assistant.session import Session

RESULT_LINES = 12
KEYS = "/help lists the commands. Alt-Enter adds a line, Ctrl-C stops a turn, Ctrl-D leaves."


class ReplScreen:
    """What is finished is printed for good. What still grows is redrawn below it."""

    def __init__(self) -> None:
        self.console = Console(highlight=False, markup=False, emoji=False)
        self.attended = sys.stdin.isatty() and sys.stdout.isatty()
        self._growing = {"thinking": "", "text": "", "output": ""}
        self._spinner = Spinner("dots", render.plain("Ctrl-C stops", "dim"))
        self._live: Live | None = None
        self._lock = threading.Lock()

    def _view(self) -> RenderableType:
        now = self._growing
        parts: list[RenderableType] = []
        if now["thinking"] and not now["text"]:
            parts.append(render.Tail(render.thinking(now["thinking"][-2000:]), 6))
        if now["text"]:
            parts.append(Markdown(now["text"]))
        if now["output"]:
            parts.append(render.Tail(render.result(now["output"].rstrip()), RESULT_LINES))
        return render.Tail(Group(*parts, self._spinner), max(self.console.height - 2, 1))

    def _busy(self) -> None:
        with self._lock:
            if self._live is None and self.attended:
                self._live = Live(
                    console=self.console,
                    get_renderable=self._view,
                    transient=True,
                    refresh_per_second=8,
                    redirect_stdout=False,
                )
                self._live.start()

    def rest(self) -> None:
        """Stop redrawing. The text of a reply that was cut short stays on the screen."""
        with self._lock:
            text = self._growing["text"]
            self._growing = dict.fromkeys(self._growing, "")
            if self._live:
                self._live.stop()
                self._live = None
        if text:
            self.console.print(Markdown(text))

    def piece(self, kind: Piece, text: str) -> None:
        if kind == "begin":
            self._growing = dict.fromkeys(self._growing, "")
            self._busy()
        elif kind == "output":
            self._growing[kind] = (self._growing[kind] + text)[-4000:]
        else:
            self._growing[kind] += text

    def replied(self, text: str, thinking: str, *, last: bool) -> None:
        self._growing = dict.fromkeys(self._growing, "")
        if thinking.strip():
            self.console.print(render.thinking(brief(thinking, 4)))
        if text.strip():
            self.console.print(Markdown(text))

    def calling(self, name: str, preview: str) -> None:
        self.console.print(render.call(name, preview))

    def answered(self, result: str) -> None:
        self._growing["output"] = ""
        self.console.print(render.result(brief(result, RESULT_LINES)))

    def note(self, text: str) -> None:
        self.console.print(render.plain(text, "yellow"))

    def prompt(self, question: str) -> str:
        self.rest()
        asking: PromptSession[str] = PromptSession()
        forget_typing()
        clear_typeahead(asking.input)
        self.console.print(render.plain(question, "bold"))
        try:
            answer = asking.prompt([("ansiyellow bold", "? ")])
        except EOFError:
            raise KeyboardInterrupt from None
        self._busy()
        return answer


class _Completer(Completer):
    """Commands as they are typed; file names on Tab."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        word = typed.rpartition(" ")[2]
        lines = commands.completions(self.session, typed)
        for line in lines:
            command = commands.COMMANDS.get(line[1:])
            about = command.about if command else ""
            yield Completion(line.rpartition(" ")[2], -len(word), display_meta=about)
        if event.completion_requested and not lines:
            folder = str(self.session.folder / self.session.workplace.moved_to)
            paths = PathCompleter(expanduser=True, get_paths=lambda: [folder])
            yield from paths.get_completions(Document(word.lstrip("@!")), event)


def _bindings() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching)
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        else:
            buffer.validate_and_handle()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    return keys


def _history(session: Session) -> History:
    if session.chat.name is None:
        return InMemoryHistory()
    return FileHistory(private_folder("repl") / "history")


def _typed(session: Session) -> Iterator[str]:
    def status() -> str:
        return visible(f" {session.title} · {spending(session.totals)}")

    prompt: PromptSession[str] = PromptSession(
        [("ansicyan bold", "› ")],
        multiline=True,
        prompt_continuation="  ",
        history=_history(session),
        completer=_Completer(session),
        key_bindings=_bindings(),
        bottom_toolbar=status,
        reserve_space_for_menu=4,
    )
    while True:
        try:
            yield prompt.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _greet(session: Session, console: Console) -> None:
    console.print(render.plain(f"attobarn, in {session.folder}", "bold"))
    console.print(render.plain(KEYS, "dim"))
    console.print(commands.last_exchange(session))


def run_repl(session: Session, screen: ReplScreen) -> int:
    """Read messages until the user leaves. From a pipe, any that failed sets the exit status."""
    console, status = screen.console, 0
    if screen.attended:
        _greet(session, console)
    for typed in _typed(session) if screen.attended else sys.stdin:
        line = typed.strip()
        try:
            with on_interrupt():
                if commands.is_command(line):
                    shown = commands.obey(session, line)
                elif line:
                    outcome = session.ask(line)
                    status = outcome.exit_status or status
                    shown = render.plain(outcome.problem, "red")
                else:
                    continue
        except commands.Quit:
            break
        finally:
            screen.rest()
        console.print(*([shown, ""] if shown else []), sep="\n")
    if session.chat.name and session.chat.state.started:
        again = shlex.join(["attobarn", "repl", "--chat", session.chat.name])
        console.print(render.plain(f"To go on:  {again}", "dim"))
    return 0 if screen.attended else status
