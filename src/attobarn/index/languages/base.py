"""What a scan of one file gives. Nothing here looks at another file, or resolves a name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple


class Symbol(NamedTuple):
    """One definition.

    `scope` is the qualified name of what holds it, or "" at the top of a file. In Python it
    leaves out the module, whose name depends on other files. Fortran names are in lower case.
    """

    name: str
    scope: str
    kind: str
    line: int
    signature: str = ""
    doc: str = ""
    bases: tuple[str, ...] = ()
    decorators: tuple[str, ...] = ()
    value: str = ""  # The source of a value too long for the signature.


class Call(NamedTuple):
    """The `n` calls that `caller` (a qualified name, or "") makes to `callee`, first on `line`.

    `callee` is as written, less arguments and template parameters: `f`, `self.a.m`, `A::f`. Any
    member access (`->`, `%`) is a dot, a receiver with no name is `?`, and Python's `super().m`
    is kept. A call that is not `certain` may be an array: it counts only if a function has the name.
    """

    caller: str
    callee: str
    line: int
    n: int = 1
    certain: bool = True


class Import(NamedTuple):
    """In `scope`, `name` stands for `target`; the name `*` brings in all that `target` holds.

    A relative Python import keeps its leading dots. `import a.b` has `a.b` for both.
    """

    scope: str
    name: str
    target: str
    line: int


class Binding(NamedTuple):
    """In `scope`, `name` holds an instance of `type`, as written. An attribute's scope is its class."""

    scope: str
    name: str
    type: str


class KeyUse(NamedTuple):
    """One use of a chain of keys, such as `self.cfg["a"][i].get("b", 1)`.

    There `base` is `cfg`, `written` is `self.cfg`, `keys` is `("a", "*", "b")` and `default` is `1`.
    """

    base: str
    written: str
    keys: tuple[str, ...]
    access: str  # index, get, in, set or del
    default: str
    scope: str
    line: int


@dataclass(slots=True)
class Scan:
    """All that one file says. `doc` is a module's docstring, and `exports` its `__all__`."""

    language: str
    symbols: list[Symbol] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)
    bindings: list[Binding] = field(default_factory=list)
    keys: list[KeyUse] = field(default_factory=list)
    doc: str = ""
    exports: list[str] | None = None


class Language(NamedTuple):
    """A scanner, which takes a file's text and suffix, and the files that it is for.

    Where languages share a suffix, the first whose `claims` accepts the text and suffix has it.
    """

    suffixes: tuple[str, ...]
    scan: Callable[[str, str], Scan]
    claims: Callable[[str, str], bool] = lambda text, suffix: True


def qualified(scope: str, name: str, language: str) -> str:
    """The name of `name` inside `scope`, as `Symbol.scope` and `Call.caller` write it."""
    return f"{scope}{separator(language)}{name}" if scope else name


def separator(language: str) -> str:
    """What stands between the parts of a qualified name."""
    return "::" if language in ("C", "C++", "Fortran") else "."
