"""What holds for every scanner, whatever a file holds and however it was saved."""

import random

import pytest

from attobarn.index.languages import scan

SAMPLES = {
    "x.py": '# é\nclass A(B):\n  """Doc."""\n  def f(self, x=[1]):\n    self.y = g(x["k"])\n',
    "x.cc": '// é\nnamespace n {\nclass A : B { int f(int x) { g<1>("s"); } };\n}\n#define M\n',
    "x.f": "C é\n      subroutine f(x,\n     & y)\n      common /c/ a(2)\n"
    "      call g('s')\n      end\n",
    "x.f90": "! é\nmodule m\ntype t\nend type\ncontains\n"
    "function f(x)\ncall x%g()\nend\nend module\n",
    "x.wl": '(* é *)\nf::usage = "Doc."\nf[x_] := g[{x}]\nh = <|1 -> 2|>;\n',
}
WAYS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: text.encode("latin-1"),
    "utf-16": lambda text: text.encode("utf-16"),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_how_a_file_was_saved_changes_nothing(name):
    clean = scan(name, SAMPLES[name].encode())
    assert clean.symbols and clean.calls
    for way, save in WAYS.items():
        assert vars(scan(name, save(SAMPLES[name]))) == vars(clean), way


@pytest.mark.parametrize("name", SAMPLES)
def test_a_half_edited_file_gives_lines_that_it_has(name):
    rng = random.Random(1)
    marks = "(){}[]<>\"'\\\n\n ;:,=&#!*/@%"
    for _ in range(400):
        text = SAMPLES[name] * 2
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(len(text) + 1)
            text = (
                text[:at] + rng.choice(marks) * rng.randint(0, 2) + text[at + rng.randint(0, 9) :]
            )
        found = scan(name, text.encode())
        lines = [each.line for each in (*found.symbols, *found.imports)]
        lines += [line for call in found.calls for line in call.lines]
        assert all(1 <= line <= text.count("\n") + 1 for line in lines), text
        assert all(symbol.name for symbol in found.symbols), text


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("opening", ["(", "{", "namespace a {", "If[", "a<"])
def test_deep_nesting_does_not_hide_what_came_before(name, opening):
    first = scan(name, SAMPLES[name].encode()).symbols[0]
    assert scan(name, (SAMPLES[name] + opening * 2000).encode()).symbols[0] == first


def test_python_2_gives_its_definitions():
    text = """class Old:
\tdef show(self, (a, b)):
\t\tprint "value: %s" % `a`, 0777L
\t\ttry: exec "x = 1"
\t\texcept ValueError, error: raise TypeError, "no"
def after(): print >>sys.stderr, ur"done"
"""
    symbols = scan("x.py", text.encode()).symbols
    assert [(s.scope, s.name, s.line) for s in symbols] == [
        ("", "Old", 1),
        ("Old", "show", 2),
        ("", "after", 6),
    ]
