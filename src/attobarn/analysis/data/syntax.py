"""The grammar of `blind:`, `preselect:` and `define:`: a small part of Python's."""

import ast
import functools
import re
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
# What ROOT and C++ spell otherwise.
_SLIPS = {
    "&&": "write `and` for &&",
    r"\|\|": "write `or` for ||",
    "!(?!=)": "write `not (...)` for !",
    "(?<![<>=!])=(?![<>=])": "write == to compare",
    "TMath::|std::": "name a function as numpy does, as in abs(x)",
}


class _Names(ast.NodeTransformer):
    """Makes plain names of `np.sqrt`, `Jet.PT`, `Jet["PT"]` and `column("mass [GeV]")`."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = self.visit(node.value)
        if not isinstance(owner, ast.Name):
            return node
        return ast.Name(node.attr if owner.id in ("np", "ak") else f"{owner.id}.{node.attr}")

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        match self.generic_visit(node):
            case ast.Subscript(ast.Name(owner), ast.Constant(str(field))):
                return ast.Name(f"{owner}.{field}")
        return node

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
        line = text.replace("\r", " ").replace("\n", " ").strip()
        tree: ast.expr = _Names().visit(ast.parse(line, mode="eval").body)
        problem = _problem(tree, 0) or _misgrouping(tree, line.encode())
    except (SyntaxError, ValueError) as error:
        advice = [said for slip, said in _SLIPS.items() if re.search(slip, text)]
        problem = ", and ".join(advice) or (
            f"{getattr(error, 'msg', error)}. Write it as in `121 < M < 130 and Q1 != Q2`"
        )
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
        case _ if not isinstance(node, _ALLOWED):
            return f"{ast.unparse(node) or type(node).__name__!r} is not allowed"
    if (ends := window(node)) and ends[0] > ends[2]:
        return f"`{ast.unparse(node)}` is never true. Swap its ends"
    return next(filter(None, (_problem(c, depth + 1) for c in ast.iter_child_nodes(node))), None)


def _misgrouping(tree: ast.expr, line: bytes) -> str | None:
    """The advice for an `&` or `|` that Python groups otherwise than it reads."""

    def bare(node: ast.expr) -> list[ast.expr]:
        """The operands that `&` and `|` join here, unless parentheses enclose them all."""
        if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr)):
            return []
        before, after = line[: node.col_offset].rstrip(), line[node.end_col_offset :].lstrip()
        if before.endswith(b"(") and after.startswith(b")"):
            return []
        return [part for side in (node.left, node.right) for part in bare(side) or [side]]

    for node in ast.walk(tree):
        match node:
            case ast.Compare(left, _, rest) if any(map(bare, sides := [left, *rest])):
                # `flags & 4 != 0` has one quantity among numbers, and so only one reading.
                parts = [part for side in sides for part in bare(side) or [side]]
                quantities = [part for part in parts if any(names(part))]
                joined = [side for side in sides if bare(side)]
                if len(rest) > 1 or len(quantities) > 1 or not all(any(names(s)) for s in joined):
                    return (
                        "& and | bind tighter than comparisons, so they need parentheses. Write "
                        "`(a < b) & (c < d)`, or use `and`. A test of bits is `(a & b) != 0`"
                    )
            case ast.UnaryOp(ast.Not(), operand) if bare(operand):
                return (
                    "& and | bind tighter than `not`, so they need parentheses. Write "
                    "`(not a) & b` or `not (a & b)`"
                )
            case ast.BoolOp(ast.And(), operands) if any(
                isinstance(each, ast.BinOp) and isinstance(each.op, ast.BitOr) and bare(each)
                for each in operands
            ):
                return (
                    "| binds tighter than `and`, so it needs parentheses. Write "
                    "`a and (b | c)` or `(a and b) | c`"
                )
    return None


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
