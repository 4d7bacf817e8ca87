"""A group of commands that imports only the one that is called."""

from importlib import import_module
from typing import Any

import click


def _refuse_repeats(command: click.Command, ctx: click.Context, args: list[str]) -> None:
    """Of an option with one value that is given twice, click would drop the first in silence."""
    options = [param for param in command.params if isinstance(param, click.Option)]
    every: list[click.Parameter] = [
        click.Option([*each.opts, f"n{place}"], multiple=True, is_flag=each.is_flag or None)
        for place, each in enumerate(options)
    ]
    counting = click.Command(None, params=every, add_help_option=False)
    given = counting.make_context(None, list(args), resilient_parsing=True).params
    for place, option in enumerate(options):
        values = list(dict.fromkeys(given.get(f"n{place}") or ()))
        if len(values) > 1 and not option.multiple:
            ctx.fail(f"{option.opts[-1]} is given as {values[0]!r} and as {values[1]!r}. Keep one.")


class LazyGroup(click.Group):
    """`lazy` maps a command's name to `module:attribute` and its line in the help, if any."""

    def __init__(self, *args: Any, lazy: dict[str, tuple[str, str]], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.lazy = lazy

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name, (_, line) in self.lazy.items() if line]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.lazy:
            return None
        module, attribute = self.lazy[cmd_name][0].split(":")
        command: click.Command = getattr(import_module(f"attobarn.cli.{module}"), attribute)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.lazy and not args[0].startswith("-") and not ctx.resilient_parsing:
            from attobarn.files import suggest  # noqa: PLC0415

            ctx.fail(f"No such command {args[0]!r}{suggest(args[0], self.list_commands(ctx))}")
        name, command, rest = super().resolve_command(ctx, args)
        if command and ctx.parent and not ctx.resilient_parsing:
            _refuse_repeats(command, ctx, rest)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, self.lazy[name][1]) for name in self.list_commands(ctx)])
