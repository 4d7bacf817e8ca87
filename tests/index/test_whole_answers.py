"""An answer is whole, or it says what it leaves out."""

import shutil

import pytest

from attobarn.index.errors import NotFound
from attobarn.index.tools import Tools


def lines(results, key="called_by"):
    return [each["line"] for result in results for each in result.get(key, [])]


def marked(text, mark):
    """The lines whose closing comment holds the mark."""
    rows = enumerate(text.split("\n"), 1)
    return [n for n, line in rows if mark in line.replace("//", "!").partition("!")[2].split()]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "def f(): ...\ndef g():\n  f()\n  f(f())\n  f()\n"),
        ("a.cc", "int f();\nvoid g() {\n f();\n f(f());\n f(); }\nint f() { }"),
        ("a.f90", "function f()\nend; subroutine g\nx = f()\nx = f(f())\nx = f()\nend"),
        ("a.wl", "f[x_] := x\ng[x_] := {\n f[x],\n f[f[x]],\n f[x]}"),
    ],
)
def test_every_line_that_calls_is_a_call_site(indexed, path, text):
    tools = indexed({path: text})
    (f,) = tools.call_graph("f")
    assert [(c["line"], c.get("n", 1)) for c in f["called_by"]] == [(3, 1), (4, 2), (5, 1)]
    (call,) = tools.call_graph("g")[0]["calls"]
    assert (call["line"], call["n"], call["lines"]) == (3, 4, [3, 4, 5])


JETS_H = """\
#define FJ_BEGIN_NAMESPACE namespace fj {
FJ_BEGIN_NAMESPACE
struct Jet { double pt() const { return 0; } const Jet& sub() const; int id; };
struct Track { double pt() const { return 0; } int id; };
typedef std::vector<Jet> Jets;
class Finder { void run(); Jets jets() const; std::map<int, Jet*> byId; Track seed; };
FJ_END_NAMESPACE
"""
JETS = """\
typedef Finder Short; void Short::run() {
  Jet *first, *second;
  second->pt();  // jet
  jets()[0].sub().pt();  // jet
  byId[1]->pt();  // jet
  this->seed.pt();  // track
  for (Jets::const_iterator it = all.begin(); ; ) return (*it).pt();  // jet
  for (const auto& each : jets()) each.pt();  // jet
  auto found = byId.find(1);
  found->second->pt();  // jet
  static_cast<Track*>(any)->pt();  // track
  if (x) ((Track *)any)->pt();  // track
  { Track one; one.pt(); }  // track
  { fj::Jet one; one.pt(); }  // jet
  unknown().pt();  // maybe
  (a ? b : c).pt();  // maybe
  seed.id = 1;  // track-id
  first->id++; /* id */  // jet-id
  unknown().id;  // maybe-id
  int id = 0; f(id, "id");
}
double cut = Jet().pt();  // jet
"""


def test_the_type_of_a_cpp_object_is_followed_through_containers_and_results(indexed):
    tools = indexed({"jets.h": JETS_H, "jets.cc": JETS})
    for name, mark in (("fj::Jet::pt", "jet"), ("Track::pt", "track")):
        graphs = tools.call_graph(name)
        assert lines(graphs) == marked(JETS, mark)
        assert lines(graphs, "possible_callers") == marked(JETS, "maybe")
    for name, mark in (("Jet::id", "jet-id"), ("Track::id", "track-id")):
        uses = tools.find_references(name)
        assert lines(uses, "used_by") == marked(JETS, mark)
        assert lines(uses, "possible_uses") == marked(JETS, "maybe-id")
    assert lines(tools.find_references("Finder::seed"), "used_by") == [6, 17]
    assert "no parentheses" in tools.call_graph("Jet")[0]["left_out"]
    assert "find_references" in tools.call_graph("Jet::id")[0]["left_out"]


def test_cpp_calls_through_macros_bases_and_smart_pointers(indexed):
    text = """\
        void fail VARARGS(char *, format) { }
        #define CHECK(x) if (!(x)) fail("no")  // fail
        #define TWICE(x) CHECK(x); CHECK(x)  // fail
        template <class T> struct SharedPtr { void reset() { } };
        struct Base { Base(); void set() { } };
        struct Sub : Base { SharedPtr<Base> held; void set() {
          Base::set();  // Base::set
          held->set();  // Base::set
          held.reset();  // reset
          TWICE(1);  // fail
          failed: fail("a label is no type");  // fail
        } };"""
    tools = indexed({"a.cc": text})
    for name in ("fail", "Base::set", "reset"):
        assert lines(tools.call_graph(name)) == marked(text, name), name


MODULES = """\
module jets
  private
  public :: jet, fill, operator(+), operator(.dot.), radius  ! radius
  real :: radius
  type jet
    real :: p(4)
  contains
    procedure :: mass => jet_mass
    procedure :: by_real, by_jet
    generic :: scale => by_real, by_jet
  end type
  interface fill
    module procedure fill_0d, fill_1d
  end interface
  interface operator(+)
    module procedure add
  end interface
  interface operator(.dot.)
    module procedure dot
  end interface
contains
  real function jet_mass(j)
    class(jet) :: j
    jet_mass = j%p(4) * radius  ! p radius
  end function
  subroutine by_real(j, x)
    class(jet) :: j
    real :: radius, p, x
    radius = p
  end subroutine
  subroutine by_jet(j, k)
    class(jet) :: j, k
  end subroutine
  subroutine fill_0d(x, n)
    real :: x
    integer, optional :: n
  end subroutine
  subroutine fill_1d(x)
    real, dimension(:) :: x
  end subroutine
  type(jet) function add(a, b)
    type(jet), intent(in) :: a, b
  end function
  real function dot(a, b)
    type(jet), intent(in) :: a, b
  end function
end module
module counts
  interface fill
    subroutine fill_int(n)
      integer n
    end subroutine
  end interface
end module
subroutine fill_int(n)
  integer n
end subroutine
subroutine dot(x)
end subroutine
subroutine user(fill_int2)
  use jets; use counts
  type(jet) :: j, many(3)
  real :: table(2, 2)
  x = j%mass() + radius  ! jet_mass radius
  x = many(2) % mass()  ! jet_mass
  call fill(j%p(1), n=2)  ! fill_0d p
  call fill(j%p)  ! fill_1d p
  call fill(many%p(1))  ! fill_1d p
  if (x > 0) call fill(2 * table(1, :))  ! fill_1d
  call fill(size(table) + 1)  ! fill_int
  call fill((j + j) .dot. j)  ! fill_0d add jets::dot
  call j%scale(2.0)  ! by_real
  call j%scale(j + many(1))  ! by_jet add
  call dot(x + 1)  ! external
end subroutine
"""


def test_fortran_calls_by_generic_names_bindings_and_operators(indexed):
    tools = indexed({"m.f90": MODULES})
    for name in "jet_mass fill_0d fill_1d fill_int by_real by_jet add jets::dot".split():  # noqa: SIM905
        graphs = tools.call_graph(name)
        assert (lines(graphs), lines(graphs, "possible_callers")) == (marked(MODULES, name), []), (
            name
        )
    (external,) = (each for each in tools.call_graph("dot") if each["qualname"] == "dot")
    assert lines([external]) == marked(MODULES, "external")
    (fill,) = (c for c in tools.call_graph("user")[0]["calls"] if c["callee"] == "fill")
    assert fill["runs"] == ["fill_int", "jets::fill_0d", "jets::fill_1d"]
    for name, mark in (("jet%p", "p"), ("RADIUS", "radius")):
        assert lines(tools.find_references(name), "used_by") == marked(MODULES, mark)


SHADOWS = """\
module m
  interface evolve
    module procedure evolve, evolve_dp, evolve_with
  end interface
contains
  subroutine evolve(x)
    real(sp) :: x
    call evolve_dp(1.0_dp)  ! evolve_dp
  end subroutine
  subroutine evolve_dp(x)
    real(dp) :: x
  end subroutine
  subroutine evolve_with(x, f)
    real(dp) :: x
    external f
  end subroutine
end module
function alphas(q)
end
function width(q)
end
program p
  use m, mine => evolve
  real, external :: alphas
  real width
  call evolve(1.0_dp)
  call mine(2 * 1.0_dp)  ! evolve_dp
  call mine(1.0_sp)  ! m::evolve
  call mine(1.0_dp, alphas)  ! evolve_with
  x = alphas(1.) + width(1.)  ! alphas width
end
"""


def test_fortran_kinds_renames_and_external_functions(indexed):
    tools = indexed({"m.f90": SHADOWS})
    for name in ("evolve_dp", "evolve_with", "m::evolve", "alphas", "width"):
        graphs = [each for each in tools.call_graph(name) if each["kind"] != "interface"]
        assert lines(graphs) == marked(SHADOWS, name), name


def test_a_generic_call_that_cannot_be_decided_is_a_possible_caller(indexed):
    user = "subroutine other\nuse jets\ncall fill(from_a_library())\nend"
    tools = indexed({"m.f90": MODULES, "u.f90": user})
    assert lines(tools.call_graph("fill_1d"), "possible_callers") == [3]


FORMS = {
    "a.f": """\
      SUBROUTINE MY SUB(X)
      END
      FUNCTION WIDTH(X)
      END
      SUBROUTINE USER(WIDTH2)
      CALLMYSUB(X)  ! mysub
      CALL MY SUB (X)  ! mysub
      CALL MY
     &SUB(X)
   10 IF (X.GT.0) CALL MYSUB(WID
     1TH(X))
      CALLMYSUB = 1
      END
      SUBROUTINE OTHER(MYSUB)
      WIDTH(Y) = 2 * Y
      CALL MYSUB(WIDTH(1.))
      END
""",
    "a.f90": """\
subroutine mysub(x)
end
function width(x)
end
subroutine user(width2)
  call mysub(x); y = 1
  call &  ! a comment
    mysub(x)
  print *, 'call mysub(x) &
    &width(x)'; call my&
    &sub(wid&
    &th(x))
end
""",
}


@pytest.mark.parametrize(
    ("path", "calls", "references"), [("a.f", [6, 7, 8, 10], [11]), ("a.f90", [6, 8, 10], [11])]
)
def test_the_standards_source_forms(indexed, tree, path, calls, references):
    tools = indexed({path: FORMS[path]})
    assert lines(tools.call_graph("mysub")) == calls
    assert lines(tools.call_graph("width")) == references


def test_references_to_python_attributes_and_to_common_variables(indexed):
    python = """
        CUT = 20
        class Jet:
            def __init__(self):
                self.pt = CUT
            def hard(self, CUT, other):
                return self.pt > CUT and other.pt  # pt
        """
    fortran = "      subroutine a\n      common /run/ ptj\nC     ptj\n      PTJ = 2\n      end\n"
    tools = indexed({"a.py": python, "b.py": "from a import CUT as C\nx = C", "a.f": fortran})
    uses = [(each["scope"], each["line"]) for each in tools.find_references("CUT")[0]["used_by"]]
    assert uses == [("a.Jet.__init__", 4), ("b", 1), ("b", 2)]
    assert lines(tools.find_references("Jet.pt"), "used_by") == [4, 6]
    assert lines(tools.find_references("ptj"), "possible_uses") == [2, 4]
    with pytest.raises(NotFound, match="did you mean 'CUT'"):
        tools.find_references("CUTS")


def test_folders_that_are_left_out_are_named_in_every_answer(indexed, tree, tmp_path):
    (tmp_path / "far").mkdir()
    files = {f"{folder}/a.py": "def f(): ..." for folder in ("pkg/build", "pkg/dist", "build")}
    tools = indexed(files)
    (tree.root / "near").symlink_to("pkg")
    (tree.root / "pkg/linked").symlink_to(tmp_path / "far")
    found = tools.find_symbol("f")
    assert [each["qualname"] for each in found] == ["pkg.build.a.f", "pkg.dist.a.f"]
    (facts,) = tools.list_codebases()
    assert (facts["n_files"], facts["n_skipped"]) == (2, 2)
    hits = tools.search_code("def f")
    assert len(hits) == 2
    notes = [each[-1]["not_covered"] for each in (found, hits, tools.call_graph("f"))]
    notes += [tools.search_code("nowhere").hint, tools.find_symbol("nowhere").hint]
    assert all("code@1: build, pkg/linked." in note for note in notes)
    (tree.root / "pkg/linked").unlink()
    shutil.rmtree(tree.root / "build")
    assert "not_covered" not in tools.find_symbol("f")[-1]


@pytest.mark.parametrize("ripgrep", [True, False])
def test_search_finds_what_read_file_shows(indexed, monkeypatch, tmp_path, ripgrep):
    text = "C one\nC by Krämer\n"
    files = {f"{name}.f": text.encode(name) for name in ("latin-1", "utf-8", "utf-16")}
    tools = indexed(files | {"mac.f": text.replace("\n", "\r").encode()})
    if not ripgrep:
        monkeypatch.setenv("PATH", str(tmp_path))
    for query in ("Kr.mer", "Krämer", r"Kr\wmer$", "(?i)KRÄMER", "by Kr"):
        hits = [(hit["line_no"], hit["text"]) for hit in tools.search_code(query)]
        assert hits == [(2, "C by Krämer")] * 4, query
    assert tools.search_code("Kr..mer") == []


def test_search_follows_a_file_that_is_saved_in_another_encoding(indexed, tree):
    names = ["a.f", "doc/AUTHORS", "doc/a.txt"]  # The index reads only the first.
    tools = indexed(dict.fromkeys(names, "C by nobody\n"))

    def found(glob=None):
        hits = tools.search_code("Kr.mer", glob=glob)
        return [hit["path"].removeprefix(f"{tree.root}/") for hit in hits]

    assert found() == []
    for encoding in ("latin-1", "utf-8", "latin-1"):
        tree.write(dict.fromkeys(names, "C by Krämer\n".encode(encoding)))
        assert found() == names
        assert (found("/doc/*.txt"), found("*.f"), found("!*.f")) == (
            names[2:],
            names[:1],
            names[1:],
        )


def test_search_finds_a_latin_1_file_in_a_packages_build_module(indexed):
    tools = indexed({"__init__.py": "", "build/jets.py": "# by Krämer\n".encode("latin-1")})
    assert [hit["text"] for hit in tools.search_code("by K.")] == ["# by Krämer"]


@pytest.mark.parametrize(
    "question",
    [
        *("search_code a", "find_symbol a", "read_file a", "outline a", "call_graph a"),
        *("find_references a", "card_keys", "config_keys", "data_files"),
    ],
)
def test_with_no_codebase_the_answer_is_how_to_add_one(library, question):
    name, *words = question.split()
    with pytest.raises(NotFound, match=r"no codebases are registered.*attobarn index add"):
        getattr(Tools(library), name)(*words)
