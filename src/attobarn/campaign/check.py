"""Finding, before anything is queued, what would fail on a worker."""

import ast
import builtins
import inspect
import re
import subprocess
import symtable
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from attobarn.agent.tools.environment import agent_environment
from attobarn.campaign import tokens
from attobarn.campaign.backends import backend_for
from attobarn.campaign.backends.base import Outcome, lay_out, left_outcome
from attobarn.campaign.folder import Campaign
from attobarn.campaign.task import Task, TaskError, plain
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import explain, suggest

TRIAL_SECONDS = 600
# Calls and literals whose value JSON surely cannot hold. A trial finds the others.
UNSTORABLE_CALLS = re.compile(
    r"set|frozenset|bytes|bytearray|complex|object|open|range|map|filter|zip"
    r"|(pathlib\.)?Path|(decimal\.)?Decimal|(fractions\.)?Fraction|(uuid\.)?uuid4"
    r"|(datetime\.)?(datetime|datetime\.now|date\.today|timedelta)"
)
UNSTORABLE_NODES = (ast.Set, ast.SetComp, ast.Lambda, ast.GeneratorExp)


def _globals(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_global() and symbol.is_referenced():
            yield symbol.get_name()
    for child in table.get_children():
        yield from _globals(child)


def _outside_names(task: Task) -> Iterator[str]:
    node = task.remote_node
    source = f"from __future__ import annotations\n{task.source}"
    used = set(_globals(symtable.symtable(source, "remote_fn", "exec"))) - {node.name, "__name__"}
    parts = list(ast.walk(node))
    declared = {name for part in parts if isinstance(part, ast.Global) for name in part.names}
    for name in sorted(used - (declared - set(task.names))):
        if name in task.names or not hasattr(builtins, name):
            uses = (part for part in parts if isinstance(part, ast.Name) and part.id == name)
            line = min((use.lineno for use in uses), default=node.lineno)
            yield (
                f"line {line}: remote_fn uses `{name}`, which a worker does not have, since only "
                "the function's own source is sent. Import or define it inside remote_fn."
            )
    for part in parts:
        if isinstance(part, ast.Import | ast.ImportFrom):
            names = (
                [a.name for a in part.names]
                if isinstance(part, ast.Import)
                else [part.module or ""]
            )
            for module in (name.partition(".")[0] for name in names):
                beside = (task.path.parent / f"{module}.py").exists()
                if beside and "sys.path" not in task.source:
                    yield (
                        f"line {part.lineno}: remote_fn imports {module}, which lies beside the "
                        "task and is not sent. Put its folder on sys.path inside remote_fn."
                    )


def _sure_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of a function that no condition guards."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.If | ast.IfExp):
            yield from _sure_nodes(ast.Expr(child.test))
        elif not isinstance(child, ast.BoolOp | ast.Try | ast.Match):
            yield child
            yield from _sure_nodes(child)


def _missing_keys(
    function: ast.FunctionDef, position: int, known: list[str], where: str
) -> Iterator[str]:
    """Each `name["key"]` of a parameter that must fail: nothing sets, tests or guards that key.

    Targets differ from system to system, so a branch may well read what this one lacks.
    """
    parameters = [*function.args.posonlyargs, *function.args.args]
    if position >= len(parameters):
        return
    name, parts = parameters[position].arg, list(ast.walk(function))
    bound = [p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)]
    if [*bound, *(p.arg for p in parts if isinstance(p, ast.arg))].count(name) > 1:
        return
    reads = [
        (part.lineno, part.slice)
        for part in (_sure_nodes(function) if position else parts)
        if isinstance(part, ast.Subscript)
        and isinstance(part.ctx, ast.Load)
        and ast.unparse(part.value) == name
        and isinstance(part.slice, ast.Constant)
    ]
    text = ast.unparse(function)
    for line, constant in dict(reversed([(c.value, (n, c)) for n, c in reads])).values():
        key = repr(constant.value)
        guards = [f"{key} in {name}", f"{key} not in {name}", f"{name}[{key}] = ", "KeyError"]
        guards += [f"{name}.get({key}", f"{name}.setdefault({key}", f"{name}.update("]
        if constant.value not in known and not any(guard in text for guard in guards):
            hint = suggest(str(constant.value), known)
            yield f"line {line}: {function.name} reads {name}[{key}], which is not in {where}{hint}"


def _unstorable(
    node: ast.AST, assigned: dict[str, list[ast.expr]], depth: int = 0
) -> Iterator[ast.expr]:
    if isinstance(node, ast.Dict | ast.List | ast.Tuple):
        inner = node.values if isinstance(node, ast.Dict) else node.elts
        yield from (bad for part in inner for bad in _unstorable(part, assigned, depth))
    elif isinstance(node, ast.Name) and len(assigned.get(node.id, ())) == 1 and depth < 5:
        yield from _unstorable(assigned[node.id][0], assigned, depth + 1)
    elif isinstance(node, ast.Call):
        if UNSTORABLE_CALLS.fullmatch(ast.unparse(node.func)):
            yield node
    elif isinstance(node, UNSTORABLE_NODES) or (
        isinstance(node, ast.Constant) and isinstance(node.value, bytes | complex)
    ):
        yield node


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.ClassDef):
            yield child
            yield from _own_nodes(child)


def _unstorable_results(function: ast.FunctionDef) -> Iterator[str]:
    parts = list(_own_nodes(function))
    assigned: dict[str, list[ast.expr]] = {}
    values = {id(t): p.value for p in parts if isinstance(p, ast.Assign) for t in p.targets}
    for part in parts:
        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
            assigned.setdefault(part.id, []).append(values.get(id(part), ast.Constant(None)))
    for part in parts:
        if isinstance(part, ast.Return) and part.value:
            for bad in _unstorable(part.value, assigned):
                yield (
                    f"line {bad.lineno}: {function.name} returns `{ast.unparse(bad)[:60]}`, which "
                    "cannot be stored as JSON. Return numbers, text, lists and dicts."
                )


def _signatures(task: Task) -> Iterator[str]:
    calls = {"job_key": "args", "remote_fn": "args, target", "local_fn": "args"}
    for name, wanted in (calls | {"bucket_for": "args", "preflight": ""}).items():
        try:
            if name in task.names:
                inspect.signature(task.names[name]).bind(*wanted.split())
        except TypeError:
            yield f"{name} must be a function that takes ({wanted})."


def source_problems(campaign: Campaign, task: Task, system: str) -> list[str]:
    remote, fields = task.remote_node, list(task.names["JOB_SCHEMA"])
    target = ["ppn", "nranks", *campaign.config.systems[system].target]
    sent = [
        *_outside_names(task),
        *_missing_keys(remote, 0, fields, "JOB_SCHEMA"),
        *_missing_keys(remote, 1, target, f"the target of {system}"),
        *_unstorable_results(remote),
    ]
    kept = list(_signatures(task))
    for node in task.tree.body:
        if isinstance(node, ast.FunctionDef) and node.name in ("job_key", "bucket_for"):
            kept += _missing_keys(node, 0, fields, "JOB_SCHEMA")
        elif isinstance(node, ast.FunctionDef) and node.name == "local_fn":
            kept += _missing_keys(node, 0, list(task.names["LOCAL_SCHEMA"]), "LOCAL_SCHEMA")
            kept += _unstorable_results(node)
    return [
        *(f"{task.remote_file.name}, {problem}" for problem in sent),
        *(f"{task.path.name}, {problem}" for problem in kept),
    ]


def preflight(campaign: Campaign, task: Task, system: str, brief: Path) -> list[str]:
    """All that is checked at the start of a run. No job is run."""
    problems = source_problems(campaign, task, system)
    problems += [
        f"{p} is missing." for p in (campaign.root / "prompt.md", brief) if not p.is_file()
    ]
    try:
        said = task.call("preflight") if "preflight" in task.names else None
        problems += [
            f"preflight: {p}" for p in (said if isinstance(said, list | tuple) else [said]) if p
        ]
    except TaskError as error:
        problems.append(str(error))
    try:
        campaign.prepare()
        tempfile.TemporaryFile(dir=campaign.site).close()
        backend = backend_for(campaign, campaign.config.systems[system])
        tokens.check(backend.system, remote=backend.remote)
        backend.check()
    except OSError as error:
        problems.append(f"Cannot write in {campaign.shared}: {error.strerror}.")
    except AttobarnError as error:
        problems.append(str(error))
    return problems


def notices(campaign: Campaign, task: Task, system: str) -> list[str]:
    """What a user should know before a run, though it need not be a fault."""
    backend = backend_for(campaign, campaign.config.systems[system])
    return [*tokens.notices(backend.system, task.source, remote=backend.remote), *backend.notices()]


def trial(campaign: Campaign, task: Task, system: str, given: Any) -> tuple[str, Outcome]:
    """Run one job here as a worker would, and record nothing. Returns its key and outcome."""
    try:
        args = plain(task.arguments.model_validate(given))
    except ValidationError as error:
        raise UsageError(f"The trial's arguments do not fit JOB_SCHEMA: {explain(error)}") from None
    key, chosen = task.key(args), campaign.config.systems[system]
    if task.key(args) != key:
        raise TaskError("job_key gave two keys for the same arguments.")
    request = task.request(args, chosen.target_for(task.bucket(args, chosen)))
    with tempfile.TemporaryDirectory(prefix="attobarn-trial-") as name:
        if not backend_for(campaign, chosen).remote:
            request |= tokens.hand_over(chosen, Path(name).name)
        arguments = lay_out(Path(name), request | {"limit": TRIAL_SECONDS, "pulse": 1})
        subprocess.run([sys.executable, *arguments], env=agent_environment(), check=False)
        return key, left_outcome(Path(name)) or Outcome(error="The trial left no outcome.")
