"""The grammar of `blind:`, `preselect:` and `define:`: a small part of Python's."""

import ast
import functools
from collections.abc import Iterator, Mapping

from attobarn.errors import UsageError
from attobarn.files import suggest

MAX_LENGTH = 4000
MAX_DEPTH = 100

# Each function has numpy's name and meaning, and this many arguments.
ELEMENTWISE = {
    **dict.fromkeys(("abs", "sqrt", "square", "exp", "log", "log10", "floor", "ceil", "sign"), 1),
    **dict.fromkeys(("sin", "cos", "tan", "arcsin", "arccos", "arctan"), 1),
    **dict.fromkeys(("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"), 1),
    **dict.fromkeys(("arctan2", "hypot", "minimum", "maximum"), 2),
    "where": 3,
}
REDUCERS = dict.fromkeys(("any", "all", "sum", "count", "min", "max"), 1)
FUNCTIONS = ELEMENTWISE | REDUCERS | {"column": 1}

_ALLOWED = (
    *(ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.Invert, ast.USub, ast.UAdd),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
    *(ast.BitAnd, ast.BitOr, ast.Compare, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq),
    *(ast.Call, ast.Subscript, ast.Name, ast.Constant, ast.Load),
)


class _Names(ast.NodeTransformer):
    """Makes plain names of `np.sqrt`, `Jet.PT` and `column("mass [GeV]")`."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = self.visit(node.value)
        if not isinstance(owner, ast.Name):
            return node
        return ast.Name(node.attr if owner.id in ("np", "ak") else f"{owner.id}.{node.attr}")

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("column"), [ast.Constant(str(name))], []):
                return ast.Name(name)
        return self.generic_visit(node)


@functools.cache
def parse(text: str) -> ast.expr:
    """The expression's tree, which holds nothing but what the evaluator knows."""
    if len(text) > MAX_LENGTH:
        raise UsageError(f"An expression is over {MAX_LENGTH} characters. Split it with `define:`.")
    try:
        tree: ast.expr = _Names().visit(
            ast.parse(" ".join(text.split("\n")).strip(), mode="eval").body
        )
        problem = _problem(tree, 0)
    except (SyntaxError, ValueError) as error:
        problem = f"{getattr(error, 'msg', error)}. Write it as in `121 < M < 130 and Q1 != Q2`"
    except (RecursionError, MemoryError):
        problem = "it is nested too deeply. Split it with `define:`"
    if problem:
        raise UsageError(
            f"In the expression {text!r}: {problem}{'' if problem[-1] == '?' else '.'}"
        )
    return tree


def _problem(node: ast.AST, depth: int) -> str | None:
    if depth > MAX_DEPTH:
        raise RecursionError
    match node:
        case ast.BitXor():
            return "^ is not a power. Write **"
        case ast.Constant(value) if not isinstance(value, int | float | str):
            return f"{value!r} is neither a number nor text"
        case ast.Constant(int(value)) if value >= 2**63:
            return f"{value} is too large for an integer. Write it with a decimal point"
        case ast.Call(ast.Name(name)) if name not in FUNCTIONS:
            return f"unknown function {name!r}{suggest(name, list(FUNCTIONS))}"
        case ast.Call(ast.Name("column")):
            return "column() takes one name in quotes"
        case ast.Call(ast.Name(name), args, keywords) if keywords or len(args) != FUNCTIONS[name]:
            return f"{name}() takes {FUNCTIONS[name]} argument(s), and no keywords"
        case ast.Call(function) if not isinstance(function, ast.Name):
            return "only functions such as sqrt() can be called"
        case ast.Compare(comparators=[ast.BinOp(op=ast.BitAnd() | ast.BitOr()), _, *_]):
            return "& and | bind tighter than comparisons. Write `(a < b) & (c < d)`, or use `and`"
        case _ if not isinstance(node, _ALLOWED):
            return f"{ast.unparse(node) or type(node).__name__!r} is not allowed"
    if (ends := window(node)) and ends[0] > ends[2]:
        return f"`{ast.unparse(node)}` is never true. Swap its ends"
    return next(filter(None, (_problem(c, depth + 1) for c in ast.iter_child_nodes(node))), None)


def number(node: ast.AST) -> float | None:
    """The value of a literal number, signed or not."""
    match node:
        case ast.Constant(int(value) | float(value)):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
            return -value
    return None


def window(node: ast.AST) -> tuple[float, ast.expr, float] | None:
    """The three parts of `low < quantity < high`."""
    match node:
        case ast.Compare(left, [ast.Lt() | ast.LtE(), ast.Lt() | ast.LtE()], [middle, right]):
            low, high = number(left), number(right)
            if low is not None and high is not None:
                return low, middle, high
    return None


def names(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    for child in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
        yield from names(child)


def columns_used(text: str, define: Mapping[str, str], within: tuple[str, ...] = ()) -> set[str]:
    """The names that an expression reads, with definitions followed to their columns."""
    used: set[str] = set()
    for name in set(names(parse(text))):
        if name in within:
            raise UsageError(f"define: {name!r} is defined by itself. Give it a name of its own.")
        used |= columns_used(define[name], define, (*within, name)) if name in define else {name}
    return used
