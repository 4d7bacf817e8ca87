"""Write the manual's reference pages from the code: the commands, the settings and `barn`."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin

import click
import yaml
from pydantic import BaseModel

from attobarn.analysis.data.books import declaring
from attobarn.analysis.data.samples import Sample
from attobarn.analysis.state.config import Config
from attobarn.cli.main import cli
from attobarn.cli.running import run

PROJECT = Path(__file__).resolve().parents[1]
BARN = PROJECT / "src/attobarn/analysis/blinding/lib/barn.py"
NOTICE = "<!-- `pixi run reference` writes this page from the code. Edit the code. -->"


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines)


def plain(text: str) -> str:
    """Text that was written for a terminal, kept as text in Markdown."""
    return re.sub(r"`[^`]*`|([*<\\])", lambda m: f"\\{m[1]}" if m[1] else m[0], text).replace(
        "\\<", "&lt;"
    )


def docstrings(body: list[ast.stmt]) -> dict[str, str]:
    """The text that follows each assignment, by the name that is assigned."""
    found = {}
    for first, second in pairwise(body):
        match first, second:
            case (
                ast.AnnAssign(target=ast.Name(name)) | ast.Assign([ast.Name(name)]),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = text
    return found


def contexts(context: click.Context) -> Iterator[click.Context]:
    """A command and all below it. One that has two names is given once."""
    yield context
    if isinstance(group := context.command, click.Group):
        names = {}
        for name in group.list_commands(context):
            names.setdefault(group.get_command(context, name), name)
        for command, name in names.items():
            if not command.hidden:
                yield from contexts(click.Context(command, context, name))


def command(context: click.Context) -> Iterator[str]:
    own = context.command
    is_group = isinstance(own, click.Group)
    below = context.parent and context.parent.parent
    yield f"{'###' if below else '##'} {context.command_path}"
    yield f"`{' '.join([context.command_path, *own.collect_usage_pieces(context)])}`"
    for paragraph in [*inspect.cleandoc(own.help or "").split("\n\n"), own.epilog or ""]:
        if (example := re.sub(r"^\s*\x08\n|^Example: ", "", paragraph)) != paragraph:
            yield f"```text\n{textwrap.dedent(example)}\n```"
        elif paragraph:
            yield plain(paragraph)
    records = [param.get_help_record(context) for param in own.params]
    if rows := [[f"`{flags}`", plain(text)] for flags, text in filter(None, records)]:
        yield table(["Option", "Meaning"], rows)
    if is_group:
        rows = [
            [
                f"[{each.info_name}](#{each.command_path.replace(' ', '-')})",
                plain(each.command.get_short_help_str(200)),
            ]
            for each in contexts(context)
            if each.parent is context
        ]
        yield table(["Command", "Does"], rows)


def commands() -> Iterator[str]:
    yield "# Commands"
    yield "Each command prints the same with `--help`. `attobarn jfc` is `attobarn analysis`."
    for context in contexts(click.Context(cli, info_name="attobarn")):
        yield from command(context)


def keys(model: type[BaseModel]) -> str:
    described = docstrings(ast.parse(inspect.getsource(model)).body[0].body)
    flags = {param.name: f"`{param.opts[-1]}`" for param in run.params}
    rows = []
    for key, field in model.model_fields.items():
        if key not in described:
            raise SystemExit(f"Give {model.__name__}.{key} a docstring, on the line below it.")
        meaning, default = described[key], ""
        if get_origin(field.annotation) is Literal and key != "format":
            meaning += f" One of {', '.join(f'`{word}`' for word in get_args(field.annotation))}."
        if field.is_required():
            default = "Required"
        elif field.default not in (None, "", [], {}):
            default = f"`{yaml.safe_dump([field.default]).removeprefix('- ').strip()}`"
        flag = flags.get(key) or flags.get(key.removesuffix("s"), "")
        rows.append([f"`{key}`", flag, default, meaning])
    return table(["Key", "Flag", "Default", "Meaning"], rows)


def settings() -> Iterator[str]:
    yield inspect.cleandoc("""
        # Settings

        `attobarn analysis run` takes its settings from its flags and from a YAML file that you name
        with `--config`. It saves them as `analysis.yaml` in the folder of the analysis, where you
        can change them later. A flag wins over the file, except that `--blind` adds a region.

        A relative path starts from the folder of the file that holds it. An unknown or repeated key
        is refused, and so is a second `--config`. A question or a file of settings may have 16 MiB,
        and YAML may be nested 64 deep and hold a million values.

        ## The analysis
        """)
    yield keys(Config)
    yield "These are read once, when the analysis is made, and are then written out as samples."
    yield table(["Key", "Meaning"], [[f"`{key}`", text] for key, text in declaring.KEYS.items()])
    yield "## A sample"
    yield "These keys stand under a sample's name in `samples`."
    yield keys(Sample)


def barn() -> Iterator[str]:
    yield inspect.cleandoc("""
        # The module barn

        The code of an analysis imports `barn` to find its input files and to record what the note
        may quote. The agents write that code. You need this page to read it, or to [supply your
        own](analysis.md#your-own-work). [Numbers](numbers.md) lists the kinds of result and their
        fields.

        ## Variables
        """)
    body = ast.parse(BARN.read_text()).body
    rows = [[f"`barn.{name}`", text] for name, text in docstrings(body).items() if name[0] != "_"]
    yield table(["Name", "Holds"], rows)
    yield "## Functions"
    for node in body:
        if isinstance(node, ast.FunctionDef) and node.name[0] != "_":
            returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
            yield f"### barn.{node.name}"
            if len(arguments := ast.unparse(node.args)) > 50:
                arguments = re.sub(r"(^|(?<=,) )(?=\*|\w+:)", "\n    ", arguments) + "\n"
            yield f"```python\nbarn.{node.name}({arguments}){returns}\n```"
            yield plain(ast.get_docstring(node) or "")


def pages() -> dict[Path, str]:
    return {
        PROJECT / f"docs/{page.__name__}.md": "\n\n".join([*page(), NOTICE]) + "\n"
        for page in (commands, settings, barn)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
