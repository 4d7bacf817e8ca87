"""What a scan of one file gives. Nothing here looks at another file, or resolves a name."""

from typing import NamedTuple

# Marks the routines behind a Fortran generic name or binding, which are kept as its calls.
BEHIND = "behind|"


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
    """The calls that `caller` (a qualified name, or "") makes to `callee`, with the line of each.

    `callee` is as written, less arguments and template parameters: `f`, `self.a.m`, `A::f`. Any
    member access (`->`, `%`) is a dot, a receiver with no name is `?`, and Python's `super().m`
    is kept. A call that is not `certain` may be an array: it counts if a function has the name.

    C++ keeps the steps `()`, `[]` and `*`, the last written after what it dereferences. Where the
    first name is a local variable, its type stands in front, as in `vector<Jet>|jets[].pt`. The
    type of an `auto` variable is `=` and its value, written in the same way.
    """

    caller: str
    callee: str
    lines: list[int]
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
    """In `scope`, `name` holds an instance of `type`, as written. A member's scope is its class."""

    scope: str
    name: str
    type: str


class KeyUse(NamedTuple):
    """One use of a chain of keys, such as `self.cfg["a"][i].get("b", 1)`.

    There `base` is `cfg`, `written` is `self.cfg`, `keys` is `("a", "*", "b")`, `default` is `1`.
    """

    base: str
    written: str
    keys: tuple[str, ...]
    access: str  # index, get, in, set or del
    default: str
    scope: str
    line: int


class Scan:
    """All that one file says."""

    def __init__(self, language: str) -> None:
        self.language = language
        self.symbols: list[Symbol] = []
        self.calls: list[Call] = []
        self.imports: list[Import] = []
        self.bindings: list[Binding] = []
        self.keys: list[KeyUse] = []
        self.doc = ""  # A module's docstring.
        # Its `__all__`; in Fortran `m::a`, or `-m::a` if private.
        self.exports: list[str] | None = None


def separator(language: str) -> str:
    """What stands between the parts of a qualified name."""
    return "::" if language in ("C", "C++", "Fortran") else "."
