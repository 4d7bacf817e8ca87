"""The `attobarn` command and its subcommands."""

from typing import Any

import click

from attobarn import __version__
from attobarn.cli import completion
from attobarn.cli.lazy import LazyGroup

COMPLETION: dict[str, Any] = {"is_flag": True, "expose_value": False, "callback": completion.offer}
COMMANDS = {
    "run": ("talk:run", "Give an agent a task."),
    "repl": ("talk:repl", "Talk with an agent."),
    "analysis": ("analysis:analysis", "Carry a question and data to a reviewed note."),
    "jfc": ("analysis:analysis", "The same as analysis."),
    "eval": ("evaluate:evaluate", "Judge a model on simulated data with a hidden truth."),
    "index": ("index:index", "Index HEP source code, and query it."),
    "campaign": ("campaign:campaign", "Let several agents share one search."),
    "list-agents": ("lists:agents", "List the agents."),
    "list-chats": ("lists:chats", "List the saved chats."),
    "list-platforms": ("lists:platforms", "List the model providers."),
    "list-models": ("lists:models", "List one provider's models."),
    "login": ("login:login", "Sign in to Globus."),
    "doctor": ("doctor:doctor", "Check this machine, Slurm and the providers."),
    "relay": ("relay:relay", "Answer model requests from nodes with no network."),
    "pixi": ("pixi:pixi", "Run pixi, as in an analysis' folder or an export."),
}
# Those options of run and repl that may also come before the command; True if they take a value.
LEADING = {"--yolo": False} | dict.fromkeys(
    ("--agent", "-a", "--model", "--max-turn", "--chat"), True
)


class Main(LazyGroup):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Move leading options behind their command, which is `run` if a sentence stands there."""
        place = 0
        while place < len(args) and (name := args[place].partition("=")[0]) in LEADING:
            place += 2 if LEADING[name] and name == args[place] else 1
        leading, rest = args[:place], args[place:]
        if rest and rest[0] in self.lazy:
            args = [rest[0], *leading, *rest[1:]]
        elif leading or (rest and len(rest[0].split()) > 1):
            args = ["run", *args]
        return super().parse_args(ctx, args)


@click.group(
    cls=Main,
    lazy=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="attobarn")
@click.option("--show-completion", help="Print the script for Tab completion.", **COMPLETION)
@click.option("--install-completion", help="Install it for your shell.", **COMPLETION)
def cli() -> None:
    """Particle-physics analyses by LLM agents, from a question and data to a reviewed note.

    \b
    attobarn analysis run --example higgs
    attobarn run "Why did my last Slurm job fail?"
    """
