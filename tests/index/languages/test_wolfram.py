import pytest

from attobarn.index.languages import scan

PACKAGE = r"""BeginPackage["Groups`"]
Casimir::usage = "Casimir[rep] is the \"quadratic\" invariant.";
Hidden::usage = "Only documented."
Begin["`Private`"]
(* Old[x_] := 1 (* nested *) Older[x_] := 2 *)
Options[Casimir] = {Exact -> True};
Casimir[rep_List] :=
  Module[{n}, n = Dim[rep];
    Norm /@ rep]
Casimir[0] = 0;
$Order = 3
If[$VersionNumber > 6, Dim[r_] := Length[r]]
End[]
"""


@pytest.mark.parametrize("name", ["x.m", "x.wl"])
def test_definitions_and_usage_strings(name):
    found = scan(name, PACKAGE.encode())
    assert [(s.kind, s.name, s.line) for s in found.symbols] == [
        ("package", "Groups", 1),
        ("symbol", "Hidden", 3),
        ("property", "Casimir", 6),
        ("function", "Casimir", 7),
        ("function", "Casimir", 10),
        ("variable", "$Order", 11),
        ("function", "Dim", 12),
    ]
    casimir = found.symbols[3]
    assert casimir.signature == "Casimir[rep_List]"
    assert casimir.doc == 'Casimir[rep] is the "quadratic" invariant.'
    assert {c.callee for c in found.calls if c.caller == "Casimir"} == {"Module", "Dim", "Norm"}


def test_matlab_is_not_wolfram():
    assert scan("x.m", b"function y = twice(x)\n% Doubles.\ny = 2 * x;\n") is None
