"""A task file, as CAS-Framework defines it."""

import ast
import json
import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import Field, PydanticUserError, create_model

from attobarn.campaign.config import System
from attobarn.campaign.versions import version_of
from attobarn.campaign.worker import MAX_DEPTH, Unstorable, storable
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import Strict, read_text, suggest

MAX_KEY_CHARACTERS = 1000
MAX_ARGS_BYTES = 64 * 2**10
REQUIRED = {"JOB_DESC": str, "JOB_SCHEMA": dict, "job_key": Callable, "remote_fn": Callable}
COMPARATOR = {"LOCAL_DESC": str, "LOCAL_SCHEMA": dict, "local_fn": Callable}
KINDS = {str: "a string", dict: "a dict of names and types", Callable: "a function"}


class TaskError(AttobarnError):
    """One of the task's functions refused or failed for these arguments."""


class Task:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = read_text(path)
        self.version = version_of(path)
        self.names = self._import()
        self.has_comparator = "local_fn" in self.names
        for name, kind in (REQUIRED | (COMPARATOR if self.has_comparator else {})).items():
            if not isinstance(self.names.get(name), kind):  # type: ignore[arg-type]
                raise UsageError(f"{path} must define {name}, {KINDS[kind]}.")
        self.tree = ast.parse(self.text)
        self.arguments = self._model("JOB_SCHEMA")
        self.local_arguments = self._model("LOCAL_SCHEMA") if self.has_comparator else None
        self.remote_file, self.remote_node, self.source = self._definition(self.names["remote_fn"])

    def _import(self) -> dict[str, Any]:
        module = types.ModuleType(f"attobarn_task_{self.path.stem}")
        module.__file__ = str(self.path)
        sys.modules[module.__name__] = module
        if str(self.path.parent) not in sys.path:
            sys.path.append(str(self.path.parent))
        try:
            exec(compile(self.text, self.path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise UsageError(f"{self.path} cannot be imported: {self._where(error)}") from None
        return vars(module)

    def _where(self, error: BaseException) -> str:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
        return f"{f'line {lines[-1]}: ' if lines else ''}{type(error).__name__}: {error}"

    def _definition(self, function: Any) -> tuple[Path, ast.FunctionDef, str]:
        """The function's file and tree, and all that a worker gets of the task."""
        if isinstance(function, types.FunctionType) and not hasattr(function, "__wrapped__"):
            file = Path(function.__code__.co_filename)
            text = self.text if file == self.path else read_text(file)
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.FunctionDef) and node.name == function.__name__:
                    first = min([node.lineno, *(part.lineno for part in node.decorator_list)])
                    if first == function.__code__.co_firstlineno:
                        return file, node, _as_written(text, node)
        raise UsageError(
            f"{self.path}: remote_fn is sent as source, so it must be a plain `def`: "
            "not a lambda, a coroutine or a decorated function."
        )

    def _model(self, name: str) -> type[Strict]:
        fields: dict[str, Any] = {}
        for number, (key, kind) in enumerate(self.names[name].items()):
            if not isinstance(key, str) or kind is None or isinstance(kind, str | dict | list):
                raise UsageError(
                    f"{self.path}: {name}[{key!r}] is {kind!r}. Give a Python type, such as float."
                )
            fields[f"argument_{number}"] = (kind, Field(alias=key))
        try:
            model = create_model("Arguments", __base__=Strict, **fields)
            model.model_json_schema()
        except (PydanticUserError, TypeError):
            raise UsageError(
                f"{self.path}: {name} has a type that JSON cannot carry. "
                "Use str, int, float, bool, list or dict."
            ) from None
        return model

    def request(self, args: dict[str, Any], target: dict[str, Any]) -> dict[str, Any]:
        function = {"source": self.source, "function": self.remote_node.name}
        return {**function, "args": args, "target": target}

    def call(self, name: str, *arguments: Any) -> Any:
        try:
            return self.names[name](*json.loads(json.dumps(arguments)))
        except (Exception, SystemExit) as error:
            raise TaskError(f"{name} failed: {self._where(error)}") from None

    def key(self, args: dict[str, Any]) -> str:
        key = self.call("job_key", args)
        if not isinstance(key, str) or not 0 < len(key) <= MAX_KEY_CHARACTERS:
            raise TaskError(
                f"job_key must return a string of 1 to {MAX_KEY_CHARACTERS} characters, "
                f"not {repr(key)[:80]}."
            )
        return key

    def bucket(self, args: dict[str, Any], system: System) -> str:
        known = list(system.buckets)
        name = str(self.call("bucket_for", args)) if "bucket_for" in self.names else known[0]
        if name not in known:
            raise TaskError(f"bucket_for chose {name!r}, which is no bucket{suggest(name, known)}")
        return name


def _as_written(text: str, node: ast.FunctionDef) -> str:
    """On its own lines, for tracebacks. Unparsing it could give syntax too new for a worker."""
    above = ("if True:" if node.col_offset else "") + "\n" * (node.lineno - 1)
    return f"{above}{ast.get_source_segment(text, node, padded=True)}\n"


def plain(arguments: Strict) -> dict[str, Any]:
    """Validated arguments as the task's functions get them."""
    try:
        args = arguments.model_dump(mode="json", by_alias=True)
        size = len(json.dumps(args, allow_nan=False))
        storable(args)
    except (ValueError, Unstorable):
        raise TaskError(
            f"Arguments must be finite numbers and valid text, nested at most {MAX_DEPTH} deep."
        ) from None
    if size > MAX_ARGS_BYTES:
        raise TaskError(f"The arguments are over the limit of {MAX_ARGS_BYTES >> 10} KiB.")
    return args
