"""The slash commands of the REPL and the TUI."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from rich.console import Group, RenderableType

from attobarn.agent.compaction import estimate
from attobarn.assistant import render
from attobarn.assistant.agents import agent_files, all_profiles
from attobarn.assistant.modes import MODES
from attobarn.assistant.screen import spending
from attobarn.assistant.session import Session
from attobarn.assistant.waiting import stoppable
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import suggest
from attobarn.models import catalog, settings
from attobarn.models.listing import models_of, platforms


class Quit(Exception):
    pass


@dataclass(frozen=True)
class Command:
    about: str
    act: Callable[[Session, str], RenderableType]
    argument: str = ""
    choices: Callable[[Session], list[str]] = lambda session: []


def overview() -> RenderableType:
    return render.table((f"/{name} {c.argument}", c.about) for name, c in COMMANDS.items())


def _quit(session: Session, _: str) -> str:
    raise Quit


def _clear(session: Session, _: str) -> str:
    session.clear()
    return f"A new chat has begun{f': {session.chat.name}' if session.chat.name else '.'}"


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
    return bool(re.match(r"/[\w-]+(\s|$)", line))


def obey(session: Session, line: str) -> RenderableType:
    """Carry out a command, and return what to show; or raise Quit."""
    word, *rest = line[1:].split(maxsplit=1)
    name = OTHER_NAMES.get(word.lower(), word.lower())
    try:
        if name not in COMMANDS:
            hint = suggest(f"/{name}", [f"/{each}" for each in COMMANDS])
            raise UsageError(f"There is no command /{word}{hint}")
        if rest and not COMMANDS[name].argument:
            raise UsageError(f"/{name} takes no argument.")
        with session.turn():
            shown = COMMANDS[name].act(session, "".join(rest).strip())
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
