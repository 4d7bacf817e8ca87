"""Tab completion in the user's shell."""

import os
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from attobarn.errors import UsageError


def _place(shell: str) -> Path:
    """Where the shell looks for completions unasked; zsh has no such folder."""
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    return {
        "bash": data / "bash-completion/completions/attobarn",
        "fish": data / "fish/vendor_completions.d/attobarn.fish",
        "zsh": data / "zsh/site-functions/_attobarn",
    }[shell]


def offer(context: click.Context, option: click.Parameter, given: bool) -> None:
    """Carry out --show-completion or --install-completion."""
    if not given or context.resilient_parsing:
        return
    shell = Path(os.environ.get("SHELL", "bash")).name
    if (kind := get_completion_class(shell)) is None:
        raise UsageError(f"There is completion for bash, zsh and fish, but $SHELL is {shell}.")
    script = kind(context.command, {}, "attobarn", "_ATTOBARN_COMPLETE").source()
    if option.name == "show_completion":
        click.echo(script)
    else:
        path = _place(shell)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(script)
        todo = f" Add {path.parent} to fpath in ~/.zshrc." if shell == "zsh" else ""
        click.echo(f"Wrote {path}.{todo} It works from the next shell on.")
    context.exit()
