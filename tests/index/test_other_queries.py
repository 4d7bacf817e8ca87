"""find_symbol, outline and call_graph across the files of C++, Fortran and other programs."""

import pytest

CPP = {
    "include/Gen.h": """
        namespace Gen {
        class Process { public: virtual double sigma(); void book(); };
        class Drell : public Process { public: double sigma(); };
        class Run {
        public:
          bool init();
          bool init(int seed);
        private:
          std::shared_ptr<Process> hard;
        };
        }
        """,
    "src/Gen.cc": """
        namespace Gen {
        double Process::sigma() { return 0; }
        void Process::book() { }
        double Drell::sigma() { book(); return 1; }
        bool Run::init() { return hard->sigma() > 0; }
        bool Run::init(int seed) { pyinit_(); return true; }
        }
        """,
    "main.cc": """
        using namespace Gen;
        template <class T> void any(T thing) { thing.init(); }
        int main() { Run run; run.init(); Drell d; d.sigma(); }
        """,
}
FORTRAN = {
    "a/main.f": "      PROGRAM MAIN\n      CALL PYINIT\n      X = ALPHAS(Q) + TABLE(2)\n"
    "      CALL PYREST\n      CALL CUTS\n      END\n",
    "lib/init.for": "      subroutine PyInit\n      common /pars/ n\n"
    "      entry pyrest\n      end\n",
    "lib/alphas.F": "      real function alphas(q)\n      end\n",
    "lo/cuts.f": "      subroutine cuts\n      end\n",
    "nlo/cuts.f": "      subroutine cuts\n      end\n",
    "m.f90": "module pdfs\ncontains\nsubroutine load\nend subroutine\nend module\n",
    "u.f90": "subroutine user\nuse pdfs, only: get => load\ncall get\nend\n",
}


def column(results, key):
    return [each.get(key) for each in results]


def test_a_method_is_found_with_its_overloads_and_bodies_first(indexed):
    tools = indexed(CPP)
    for name in ("Run::init", "Gen::Run::init", "Run.init", "Run::init()"):
        found = tools.find_symbol(name)
        assert column(found, "kind") == ["function", "function", "prototype", "prototype"]
    assert column(found, "signature")[:2] == ["bool Run::init()", "bool Run::init(int seed)"]
    assert set(column(tools.find_symbol("Drell::book"), "qualname")) == {"Gen::Process::book"}


def test_a_class_is_outlined_with_its_bodies_and_subclasses(indexed):
    (process,) = indexed(CPP).outline("Process")
    assert column(process["members"], "defined_at") == [["src/Gen.cc:2"], ["src/Gen.cc:3"]]
    assert column(process["subclasses"], "qualname") == ["Gen::Drell"]


def test_cpp_callers_are_resolved_or_possible(indexed):
    tools = indexed(CPP)
    (init,) = tools.call_graph("Run::init")
    assert column(init["called_by"], "caller") == ["main"]
    assert column(init["possible_callers"], "caller") == ["any"]
    assert column(init["calls"], "target") == ["Gen::Process::sigma", None]
    (override,) = tools.call_graph("Drell::sigma")
    assert column(override["calls"], "target") == ["Gen::Process::book"]
    assert column(override["called_by"], "caller") == ["main"]
    assert column(override["possible_callers"], "caller") == ["Gen::Run::init"]


def test_fortran_calls_in_any_case_and_from_cpp(indexed):
    tools = indexed(FORTRAN | CPP)
    (main,) = tools.call_graph("a/main.f:MAIN")
    assert column(main["calls"], "target") == ["pyinit", "alphas", "pyrest", None]
    assert main["calls"][-1]["possible_targets"] == ["lo/cuts.f:1", "nlo/cuts.f:1"]
    (init,) = tools.call_graph("PYINIT")
    assert column(init["called_by"], "caller") == ["main"]
    assert column(init["possible_callers"], "caller") == ["Gen::Run::init"]
    assert column(tools.call_graph("pdfs::LOAD")[0]["called_by"], "caller") == ["user"]
    assert column(tools.find_symbol("PARS", kind="common"), "qualname") == ["pyinit::pars"]


def test_a_routine_that_two_programs_define_has_only_possible_callers(indexed):
    graphs = indexed(FORTRAN).call_graph("cuts")
    assert column(graphs, "called_by") == [[], []]
    assert column(graphs, "n_possible_callers") == [1, 1]


def test_wolfram_calls_cross_files(indexed):
    tools = indexed({"a.m": 'f::usage = "Doubles."\nf[x_] := 2 x\n', "b.wl": "g[x_] := f[x]\n"})
    assert column(tools.call_graph("f")[0]["called_by"], "caller") == ["g"]
    assert tools.outline("f")[0]["doc"] == "Doubles."


@pytest.mark.parametrize(
    ("path", "text", "language", "members"),
    [
        ("d/x.c", "int f(void) { return 0; }", "C", ["f"]),
        ("d/x.cc", CPP["main.cc"], "C++", ["any", "main"]),
        ("d/x.for", FORTRAN["lib/init.for"], "Fortran", ["pyinit", "pyrest"]),
        ("d/x.f90", FORTRAN["m.f90"], "Fortran", ["pdfs", "load"]),
        ("d/x.inc", "      common /run/ scale\n", "Fortran", ["run"]),
        ("d/x.wl", "f[x_] := x", "Wolfram", ["f"]),
        ("d/-x.pl", "sub cluster { 1 }\n", "Perl", ["cluster"]),
        ("d/x.m", "function y = twice(x)\n% Doubles.\n", "MatLab", ["twice"]),
        ("d/Makefile", "libgen.a: gen.o\n", "Make", ["libgen.a"]),
    ],
)
def test_outline_takes_a_path_in_every_language(indexed, path, text, language, members):
    (found,) = indexed({path: text}).outline(path)
    assert (found["language"], column(found["members"], "name")) == (language, members)


def test_without_ctags_the_rest_is_indexed_and_the_gap_is_named(indexed, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    (facts,) = indexed({"a.pl": "sub f { 1 }", "a.c": "int g;"}).list_codebases()
    assert (facts["n_symbols"], facts["ctags_used"]) == (1, False)
    assert facts["skipped"] == ["a.pl: ctags is not installed"]
