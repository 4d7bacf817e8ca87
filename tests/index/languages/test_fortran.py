import pytest

from attobarn.index.languages import scan

FIXED = """\
C     SUBROUTINE NOTME
      SUBROUTINE PYINIT(FRAME,
C...A comment between continuation lines.
     &                  WIN)
C...Sets up the generator.
      COMMON/PYDAT1/MSTU(200),
     1  PARU(200) /PYDAT2/KCHG(500,4)
      DIMENSION P(5)
  100 IF (P(1).GT.PYMASS(MSTU(1))) CALL PYERRM(1,'CALL NOTME(2)')
      CALL
     $   PYLIST(1)
      ENTRY PYREST(WIN)
      END
      DOUBLE PRECISION FUNCTION PYMASS(KF)
      END
      BLOCK DATA PYDATA
      END
"""
FREE = """\
module shapes
  use kinds, only: dp => double
  real(dp), parameter :: pi = 3.14_dp
  type, extends(base) :: circle
    real :: radius
  contains
    procedure :: area => circle_area
  end type
  interface norm
    module procedure norm2d
  end interface norm
contains
  pure real(dp) function circle_area(self, & ! in cm2
      & scale) result(a)
    class(circle) :: self
    call self%check(); call log("a ! b")
  end function
end module shapes
"""


def definitions(text, name):
    symbols = scan(name, text.encode()).symbols
    return [(s.kind, "::".join(filter(None, (s.scope, s.name))), s.line) for s in symbols]


def numbered(text):
    return "".join(f"{line:72}PYI{n:05}\n" for n, line in enumerate(text.splitlines()))


@pytest.mark.parametrize("name", ["x.f", "x.F", "x.for", "x.inc", "x.f90"])
@pytest.mark.parametrize("change", [str, str.lower, str.title, numbered])
def test_fixed_form_in_any_case_and_under_any_suffix(name, change):
    assert definitions(change(FIXED), name) == [
        ("subroutine", "pyinit", 2),
        ("common", "pyinit::pydat1", 6),
        ("common", "pyinit::pydat2", 7),
        ("entry", "pyrest", 12),
        ("function", "pymass", 14),
        ("blockData", "pydata", 16),
    ]
    calls = {(call.callee, call.certain) for call in scan(name, change(FIXED).encode()).calls}
    assert calls == {("pyerrm", True), ("pylist", True), ("pymass", False)}


def test_a_routine_has_its_whole_signature_and_its_comment():
    routine = scan("x.f", FIXED.encode()).symbols[0]
    assert routine.signature == "subroutine pyinit(frame, win)"
    assert routine.doc == "Sets up the generator."
    above = b"C...Lists an event.\n\n      SUBROUTINE PYLIST\n \nC...Declarations.\n      END\n"
    assert scan("x.f", above).symbols[0].doc == "Lists an event."


@pytest.mark.parametrize("name", ["x.f90", "x.F90", "x.f"])
def test_free_form(name):
    assert definitions(FREE, name) == [
        ("module", "shapes", 1),
        ("variable", "shapes::pi", 3),
        ("type", "shapes::circle", 4),
        ("component", "shapes::circle::radius", 5),
        ("method", "shapes::circle::area", 7),
        ("interface", "shapes::norm", 9),
        ("function", "shapes::circle_area", 13),
    ]
    found = scan(name, FREE.encode())
    assert found.symbols[2].bases == ("base",)
    assert [each[:3] for each in found.imports] == [("shapes", "dp", "kinds::double")]
    assert {call.callee for call in found.calls} == {
        "behind|circle_area",
        "behind|norm2d",
        "self.check",
        "log",
    }


@pytest.mark.parametrize(
    ("statement", "kind"),
    [
        ('integer function f() bind(c, name="f_")', "function"),
        ('subroutine f(x) bind(c, name="f_")', "subroutine"),
        ("real*8 function f(x)", "function"),
        ("character*(*) function f(x)", "function"),
        ("recursive subroutine f", "subroutine"),
        ("type(vec) function f(x) result(y)", "function"),
        ("subroutine %(prefix)sf(x)", "subroutine"),
        ("program f", "program"),
    ],
)
def test_headings(statement, kind):
    assert definitions(f"      {statement}\n      end\n", "x.f") == [(kind, "f", 1)]
    assert definitions(f"\t{statement}\n\tend\n", "x.f") == [(kind, "f", 1)]


def test_variables_named_like_keywords_define_nothing():
    body = [
        "subroutine f",
        "function(1) = 2",
        "entry = 1",
        "common = 2",
        "end = 3",
        "call g",
        "end",
    ]
    found = scan("x.f", "".join(f"      {line}\n" for line in body).encode())
    assert [symbol.name for symbol in found.symbols] == ["f"]
    assert ("f", "g") in [call[:2] for call in found.calls]


def test_an_include_file_is_fortran_or_c_by_its_text():
    assert scan("a.inc", b"      integer n\n      parameter (n=4)\n").language == "Fortran"
    assert scan("a.h", b"      common /run/ scale\n").language == "Fortran"
    assert scan("a.inc", b"int n = 4;\n").language == "C++"
