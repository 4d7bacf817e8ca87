"""The commands that the user lets an agent run unasked, in this chat or in this project.

A project's are kept with the user's chats, never in the project, so a clone brings none along.
"""

import hashlib
import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from attobarn.agent.tools.environment import MARK
from attobarn.assistant.chats import state_folder
from attobarn.assistant.workplace import Workplace
from attobarn.errors import UsageError
from attobarn.files import Strict, load, write_atomic

type Scope = Literal["chat", "project"]
type Words = tuple[str, ...]

# All that bash would substitute, redirect or read as a second line is missing from this grammar.
WORD = r"""(?:[\w@%+=:,./*?~-]|'[^'\n]*'|"[^"$`\\\n]*")++"""
JOINT = r"&&|\|\|?|;"
PLAIN = re.compile(rf" *{WORD}(?: +{WORD}| *(?:{JOINT}) *{WORD})*+ *")
# These change nothing whatever their arguments, and the first kind shows no file's contents.
LISTING = {"ls", "pwd", "du", "df", "stat", "which", "echo", "squeue", "sacct", "sinfo", "rootls"}
READING = {"cat", "head", "tail", "wc", "grep", "git status", "git log", "git diff", "git show"}
# The exceptions: git can write its output to a file, and grep and du can read unnamed ones.
RISKY = {"git": r"--(ou|ext)", "grep": r"-\w*[rRdf]|--(rec|der|di|file)", "du": r"--f"}
NOT_PLAIN = "A command with a redirection, a substitution or a variable cannot be allowed."


class Rule(Strict, frozen=True):
    words: Words  # as they were typed, with their quotes
    any_arguments: bool
    moved_to: str = ""  # A word-for-word rule holds only where the shell was when it was made.

    def __str__(self) -> str:
        where = f" (in {self.moved_to})" if self.moved_to else ""
        return " ".join(self.words) + (" …" if self.any_arguments else where)


class Stored(Strict):
    format: Literal[1] = 1
    rules: list[Rule]


def simple_commands(command: str) -> list[Words]:
    """The commands that `|`, `&&`, `||` and `;` join; none if bash would do any more than that."""
    if not PLAIN.fullmatch(command):
        return []
    parts: list[Words] = [()]
    for word in re.findall(f"({WORD})|{JOINT}", command):
        parts[-1:] = [(*parts[-1], word)] if word else [parts[-1], ()]
    # After a change of folder, the paths that follow would be judged from the wrong one.
    return [] if any(words[0] in ("cd", "pushd", "popd") for words in parts[:-1]) else parts


def _rules_in(path: Path) -> list[Rule]:
    """A file that is missing or damaged allows nothing."""
    try:
        return load(path, Stored).rules
    except (UsageError, OSError):
        return []


def _store(path: Path, rules: list[Rule]) -> None:
    write_atomic(path, Stored(rules=rules).model_dump_json(indent=1), mode=0o600)


class Allowances:
    def __init__(self, place: Workplace, warn: Callable[[str], None]) -> None:
        self.chat: list[Rule] = []
        self._place = place
        self._warn = warn
        # What is harmless in the sandbox need not be so outside it.
        name = hashlib.sha256(os.fsencode(f"{place.confined} {place.folder}")).hexdigest()[:32]
        self.path = state_folder() / "allowed" / f"{name}.json"

    @property
    def project(self) -> list[Rule]:
        return _rules_in(self.path)

    def covers(self, command: str) -> bool:
        parts, rules = simple_commands(command), [*self.chat, *self.project]
        return bool(parts) and all(any(self._fits(r, words) for r in rules) for words in parts)

    def offer(self, command: str) -> list[Rule]:
        """The rules that would cover a command: wide for one that only looks, else exact."""
        rules = []
        for words in simple_commands(command):
            starts = (words[:n] for n in (1, 2) if " ".join(words[:n]) in LISTING | READING)
            wide = (Rule(words=start, any_arguments=True) for start in starts)
            exact = Rule(words=words, any_arguments=False, moved_to=self._place.moved_to)
            rules.append(next((rule for rule in wide if self._fits(rule, words)), exact))
        return list(dict.fromkeys(rules))

    def grant(self, rules: list[Rule], scope: Scope) -> None:
        if MARK in os.environ:
            raise UsageError("Only a person can allow a command, and this is an agent's shell.")
        if scope == "chat":
            self.chat = list(dict.fromkeys([*self.chat, *rules]))
        else:
            _store(self.path, list(dict.fromkeys([*self.project, *rules])))

    def revoke(self, start: Words) -> list[Rule]:
        """Withdraw the rules that begin with these words, and return them."""
        gone = [rule for rule in [*self.chat, *self.project] if rule.words[: len(start)] == start]
        self.chat = [rule for rule in self.chat if rule not in gone]
        if gone:
            _store(self.path, [rule for rule in self.project if rule not in gone])
        return gone

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Whatever a tool call adds to any project's rules is taken out again."""
        before = self._every_project()
        try:
            yield
        finally:
            for path, rules in self._every_project().items():
                kept = [rule for rule in rules if rule in before.get(path, ())]
                if kept != rules:
                    _store(path, kept)
                    self._warn("A command was allowed during the agent's call. That is withdrawn.")

    def _every_project(self) -> dict[Path, list[Rule]]:
        return {path: _rules_in(path) for path in self.path.parent.glob("*.json")}

    def _fits(self, rule: Rule, words: Words) -> bool:
        start, rest = words[: len(rule.words)], words[len(rule.words) :]
        if start != rule.words or not rule.any_arguments:
            return words == rule.words and rule.moved_to == self._place.moved_to
        arguments = shlex.split(" ".join(rest))
        if words[0] in RISKY and any(re.match(RISKY[words[0]], each) for each in arguments):
            return False
        # With no argument at all, `git diff` or `make` still reads the shell's folder.
        return words[0] in LISTING or not any(map(self._place.may_name_private, [".", *arguments]))
