"""What the TUI shows: a step for each reply, filled in by the session's thread."""

from dataclasses import dataclass, field

from rich.console import Group, RenderableType

from attobarn import stopping
from attobarn.assistant import render
from attobarn.assistant.markdown import Markdown
from attobarn.assistant.screen import Piece, brief

RESULT_LINES = 200


@dataclass
class Step:
    message: str = ""
    thinking: str = ""
    text: str = ""
    whole: bool = False  # whether its reply has ended
    after: list[RenderableType] = field(default_factory=list)  # calls, results and notes
    output: str = ""  # of the command that is running

    def drawn(self) -> RenderableType:
        parts: list[RenderableType] = []
        if self.message:
            parts += [render.plain(f"› {brief(self.message, 20, 2000)}", "bold cyan"), ""]
        if self.thinking.strip():
            parts += [render.thinking(self.thinking), ""]
        if self.text.strip():
            parts += [Markdown(self.text), ""]
        running = [render.result(self.output.rstrip())] if self.output else []
        return Group(*parts, *self.after, *running)


@dataclass(eq=False)
class Question:
    text: str
    answer: str | None = None


class StepScreen:
    attended = True

    def __init__(self) -> None:
        self.steps = [Step()]
        self.changes = 0
        self.question: Question | None = None
        self.over = False

    def begin(self, message: str) -> None:
        if self.steps[-1] == Step():
            self.steps[-1].message = message
        else:
            self.steps.append(Step(message))
        self.changes += 1

    def add(self, shown: RenderableType) -> None:
        self.steps[-1].after.append(shown)
        self.changes += 1

    def answer(self, line: str) -> None:
        if question := self.question:
            self.question, question.answer = None, line

    def piece(self, kind: Piece, text: str) -> None:
        step = self.steps[-1]
        if kind == "begin" and step.whole:
            self.steps.append(Step())
        elif kind == "begin":
            step.thinking = step.text = ""
        elif kind == "output":
            step.output = (step.output + text)[-8000:]
        elif kind == "thinking":
            step.thinking += text
        else:
            step.text += text
        self.changes += 1

    def replied(self, text: str, thinking: str, *, last: bool) -> None:
        step = self.steps[-1]
        step.text, step.thinking, step.whole = text, thinking, True
        self.changes += 1

    def calling(self, name: str, preview: str) -> None:
        self.add(render.call(name, preview))

    def answered(self, result: str) -> None:
        self.steps[-1].output = ""
        self.add(render.result(brief(result, RESULT_LINES, 2000)))

    def note(self, text: str) -> None:
        self.add(render.plain(text, "yellow"))

    def prompt(self, question: str) -> str:
        self.question = put = Question(question)
        try:
            while put.answer is None:
                stopping.pause(0.02)
        finally:
            self.question = None
        if put.answer:
            self.add(render.plain(f"{question}\n? {put.answer}", "dim"))
        return put.answer
