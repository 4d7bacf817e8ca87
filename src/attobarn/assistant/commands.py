"""The slash commands of the REPL and the TUI."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rich.console import Group, RenderableType

from attobarn.agent.compaction import estimate
from attobarn.assistant import render
from attobarn.assistant.agents import agent_files, all_profiles
from attobarn.assistant.allowances import NOT_PLAIN, Rule, Scope, Words, simple_commands
from attobarn.assistant.chats import first_message, saved_chats
from attobarn.assistant.markdown import Markdown
from attobarn.assistant.modes import MODES
from attobarn.assistant.screen import brief, spending
from attobarn.assistant.session import Session
from attobarn.assistant.waiting import stoppable
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import suggest
from attobarn.models import catalog, settings
from attobarn.models.listing import models_of, platforms

LISTED_CHATS = 15
SIGNS = {
    "!COMMAND": "Run it in the agent's shell. The agent sees the output.",
    "@FILE": "In a message: attach that file.",
}


class Quit(Exception):
    pass


@dataclass(frozen=True)
class Command:
    about: str
    act: Callable[[Session, str], RenderableType]
    argument: str = ""
    choices: Callable[[Session], list[str]] = lambda session: []


def overview() -> RenderableType:
    rows = [(f"/{name} {c.argument}", c.about) for name, c in COMMANDS.items()]
    return render.table([*rows, *SIGNS.items()])


def _quit(session: Session, _: str) -> str:
    raise Quit


def _clear(session: Session, _: str) -> str:
    session.clear()
    return f"A new chat has begun{f': {session.chat.name}' if session.chat.name else '.'}"


def last_exchange(session: Session) -> RenderableType:
    state = session.chat.state
    if not state.said:
        return Group()
    return Group(
        render.plain(f"The chat {session.chat.name} goes on from:", "dim"),
        render.plain(f"› {brief(state.asked.text, 4)}", "cyan"),
        Markdown(state.turns[-1].text)
        if state.done
        else render.plain("That was not finished.", "yellow"),
    )


def _other_chats(session: Session) -> list[Path]:
    return [path for path in reversed(saved_chats()) if path.stem != session.chat.name]


def _resume(session: Session, name: str) -> RenderableType:
    chats = {str(n): path for n, path in enumerate(_other_chats(session), 1)}
    if name:
        is_number = name in chats and name not in (path.stem for path in chats.values())
        session.resume(chats[name].stem if is_number else name)
        return last_exchange(session)
    if not chats:
        return "There is no other saved chat."
    rows = []
    for n, path in list(chats.items())[:LISTED_CHATS]:
        day = time.strftime("%Y-%m-%d %H:%M", time.localtime(path.stat().st_mtime))
        rows.append(
            (f"{n:>2}  {path.stem}", f"{day}  {first_message(path).partition('\n')[0][:40]}")
        )
    return Group(render.table(rows), render.plain("Choose one with /resume NUMBER or NAME.", "dim"))


def _diff(session: Session, _: str) -> RenderableType:
    return render.diff(session.gate.keyless(session.workplace.changes.diff()))


def _words(command: str) -> Words:
    parts = simple_commands(command)
    if len(parts) != 1:
        raise UsageError(f"Give the first words of one command, such as `git log`. {NOT_PLAIN}")
    return parts[0]


def _allow(session: Session, text: str) -> RenderableType:
    allowances = session.gate.allowances
    if text:
        command = text.removeprefix("--project")
        scope: Scope = "chat" if command == text else "project"
        allowances.grant([Rule(words=_words(command), any_arguments=True)], scope)
    rows = [("this chat", str(rule)) for rule in allowances.chat]
    rows += [("this project", str(rule)) for rule in allowances.project]
    return render.table(rows) if rows else "No command is allowed. Try /allow ls."


def _revoke(session: Session, command: str) -> str:
    gone = session.gate.allowances.revoke(_words(command))
    return "\n".join(f"No longer allowed: {rule}" for rule in gone) or f"{command} was not allowed."


def _agents(session: Session, _: str) -> RenderableType:
    profiles, faults = all_profiles(session.folder)
    rows = ((profile.name, profile.description) for profile in profiles)
    return Group(render.table(rows), *(render.plain(fault, "red") for fault in faults))


def _agent(session: Session, name: str) -> str:
    if name:
        session.use_agent(name)
    return f"The agent is {session.profile.name}."


def _platforms(session: Session, _: str) -> RenderableType:
    return render.table(
        (each["name"], f"{each['default_model']}  {each['key']}") for each in platforms()
    )


def _provider(session: Session) -> str:
    name, colon, _ = session.model_spec.partition(":")
    return name if colon or name in settings.providers() else "cborg"


def _platform(session: Session, name: str) -> str:
    if name:
        session.use_model(f"{name}:")
    return _model(session, "")


def _models(session: Session, platform: str) -> str:
    platform = platform or _provider(session)
    names = stoppable(lambda: models_of(platform))
    session.seen_models.update(f"{platform}:{name}" for name in names)
    return "\n".join(names) or f"{platform} has no models."


def _model(session: Session, name: str) -> str:
    if name:
        # A model's own name may hold a colon, as in gemma4:e4b.
        prefix, colon, _ = name.partition(":")
        known = {*settings.providers(), *catalog.provider_names(), "replay", "relay"}
        session.use_model(name if colon and prefix in known else f"{_provider(session)}:{name}")
    return f"The model is {session.model_spec}."


def _model_choices(session: Session) -> list[str]:
    usual = {f"{each['name']}:{each['default_model']}" for each in platforms()}
    return sorted(usual | session.seen_models)


def _mode(session: Session, name: str) -> str:
    if name:
        chosen = [mode for mode in MODES if mode == name.lower()]
        if not chosen:
            raise UsageError(f"There is no mode {name!r}{suggest(name, list(MODES))}")
        session.gate.mode = chosen[0]
    return f"The mode is {session.gate.mode}: it {MODES[session.gate.mode]}."


def _max_turn(session: Session, number: str) -> str:
    if number:
        if not re.fullmatch(r"[1-9][0-9]{0,5}", number):
            raise UsageError("Give a number of turns from 1 to 999999, as in /max-turn 30.")
        session.chosen_turns = int(number)
    return f"A message gets at most {session.max_turns} turns."


def _cost(session: Session, _: str) -> str:
    state = session.chat.state
    if not state.turns:
        return spending(session.totals)
    window = session.model.context_tokens
    size = f"about {estimate(state, session.model, state.compaction):,} tokens"
    return (
        f"Model calls: {session.totals.calls} · {spending(session.totals)}\n"
        f"Context: {size}{f' of {window:,}' if window else ''}"
    )


def _skills(session: Session, _: str) -> RenderableType:
    return render.table((skill.name, skill.description) for skill in session.toolbox.skills)


COMMANDS = {
    "help": Command("List these commands.", lambda *_: overview()),
    "quit": Command("Leave.", _quit),
    "clear": Command("Begin a new chat.", _clear),
    "resume": Command(
        "List the saved chats, or go on with one.",
        _resume,
        "[NAME]",
        lambda s: [path.stem for path in _other_chats(s)],
    ),
    "diff": Command("Show the agent's edits to files.", _diff),
    "undo": Command("Take back the edits for the last message.", lambda s, _: s.undo()),
    "allow": Command(
        "Let a command run unasked, or list those that may.", _allow, "[--project] [COMMAND]"
    ),
    "revoke": Command("Ask again before a command.", _revoke, "COMMAND"),
    "agents": Command("List the agents.", _agents),
    "agent": Command("Change the agent.", _agent, "NAME", lambda s: list(agent_files(s.folder))),
    "platforms": Command("List the providers.", _platforms),
    "platform": Command(
        "Use a provider's default model.", _platform, "NAME", lambda _: list(settings.providers())
    ),
    "models": Command(
        "List a provider's models.", _models, "[PLATFORM]", lambda _: list(settings.providers())
    ),
    "model": Command("Change the model.", _model, "[PLATFORM:]NAME", _model_choices),
    "mode": Command("Choose what needs approval.", _mode, "|".join(MODES), lambda _: list(MODES)),
    "max-turn": Command("Limit the model calls for one message.", _max_turn, "N"),
    "cost": Command("Show this chat's tokens, cost and size.", _cost),
    "skills": Command("List the skills.", _skills),
    "compact": Command("Replace the turns so far by a summary.", lambda s, _: s.compact()),
}
OTHER_NAMES = {"exit": "quit", "max-turns": "max-turn"}


def is_command(line: str) -> bool:
    """A message may begin with a path, such as /data/run2."""
    return bool(re.match(r"/[\w-]+(\s|$)|!", line))


def _carry_out(session: Session, line: str) -> RenderableType:
    if line.startswith("!"):
        if not line[1:].strip():
            raise UsageError("Give a command after the !, as in !ls.")
        session.run_command(line[1:].strip())
        return ""
    word, *rest = line[1:].split(maxsplit=1)
    name = OTHER_NAMES.get(word.lower(), word.lower())
    if name not in COMMANDS:
        hint = suggest(f"/{name}", [f"/{each}" for each in COMMANDS])
        raise UsageError(f"There is no command /{word}{hint}")
    if rest and not COMMANDS[name].argument:
        raise UsageError(f"/{name} takes no argument.")
    return COMMANDS[name].act(session, "".join(rest).strip())


def obey(session: Session, line: str) -> RenderableType:
    """Carry out a command, and return what to show; or raise Quit."""
    try:
        with session.turn():
            shown = _carry_out(session, line)
    except (AttobarnError, OSError) as error:
        return render.plain(f"Error: {error}", "red")
    except KeyboardInterrupt:
        return render.plain("Stopped.", "yellow")
    return render.plain(shown) if isinstance(shown, str) else shown


def completions(session: Session, typed: str) -> list[str]:
    """The whole lines that a command, as typed so far, could become."""
    word, space, _ = typed.partition(" ")
    lines = [f"/{name}" for name in COMMANDS]
    if space and word[1:] in COMMANDS:
        try:
            lines = [f"{word} {choice}" for choice in COMMANDS[word[1:]].choices(session)]
        except AttobarnError:
            lines = []
    return [line for line in lines if typed and line.startswith(typed)]
