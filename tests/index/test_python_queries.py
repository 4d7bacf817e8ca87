import pytest

from attobarn.errors import AttobarnError
from attobarn.index.errors import NotFound

PACKAGE = {
    "src/fit/__init__.py": '''
        """Fitting."""
        from .models import Model as Pdf
        from .tests import *
        __all__ = ["Pdf", "hypotest"]
        ''',
    "src/fit/tests.py": '''
        """Hypothesis tests."""
        import fit.engine
        from fit import Pdf

        TOYS = {"number": 10000, "seed": 1, "generator": "default", "workers": "all"}

        def hypotest(mu: float,
                     data=None) -> float:
            """Compute CLs.

            At length.
            """
            model = Pdf(data)
            model.nll(mu)
            data.nll(mu)
            return fit.engine.Minuit().run()

        def _helper(): ...
        ''',
    "src/fit/engine.py": """
        class Minuit:
            def run(self): ...
        """,
    "src/fit/models.py": '''
        from . import engine

        class Base:
            def __init__(self, spec, *, strict=True):
                self.optimizer = engine.Minuit()

            def nll(self, mu): ...

            def fit(self):
                return self.nll(0)

        class Model(Base):
            """A likelihood."""
            kind = "binned"

            @cached
            def nll(self, mu):
                self.optimizer.run()
                self.optimizer.run()
                return super().nll(mu) + len(self.fit())

            def _own(self): ...
        ''',
}


@pytest.fixture
def tools(indexed):
    return indexed(PACKAGE)


def names(results, key="qualname"):
    return [each[key] for each in results]


def test_a_function_has_all_its_fields(tools, tree):
    assert tools.find_symbol("hypotest") == [
        {
            "codebase": "code@1",
            "name": "hypotest",
            "qualname": "fit.tests.hypotest",
            "kind": "function",
            "path": f"{tree.root}/src/fit/tests.py",
            "line": 7,
            "language": "Python",
            "signature": "hypotest(mu: float, data=None) -> float",
            "summary": "Compute CLs.",
        }
    ]


@pytest.mark.parametrize(
    ("name", "qualname", "kind"),
    [
        ("fit.hypotest", "fit.tests.hypotest", "function"),
        ("fit.Pdf", "fit.models.Model", "class"),
        ("fit.Pdf.nll", "fit.models.Model.nll", "method"),
        ("Model.fit", "fit.models.Base.fit", "method"),
        ("Model::kind", "fit.models.Model.kind", "attribute"),
        ("optimizer", "fit.models.Base.optimizer", "instance_attribute"),
        ("fit.engine", "fit.engine", "module"),
        ("YPOTES", "fit.tests.hypotest", "function"),
    ],
)
def test_ways_to_name_a_definition(tools, name, qualname, kind):
    assert [(d["qualname"], d["kind"]) for d in tools.find_symbol(name)] == [(qualname, kind)]


def test_bases_decorators_and_long_values(tools):
    assert tools.find_symbol("Model")[0]["bases"] == ["Base"]
    assert tools.find_symbol("Model.nll")[0]["decorators"] == ["cached"]
    assert tools.find_symbol("TOYS")[0]["value"].endswith('"workers": "all"}')


def test_outline_of_a_class(tools):
    (model,) = tools.outline("fit.Pdf")
    assert (model["signature"], model["doc"]) == ("Model(spec, *, strict=True)", "A likelihood.")
    assert names(model["members"], "name") == ["kind", "nll"]
    assert names(tools.outline("Model", include_private=True)[0]["members"], "name")[-1] == "_own"
    assert tools.outline("Base")[0]["subclasses"] == [
        {
            "qualname": "fit.models.Model",
            "path": "src/fit/models.py",
            "line": 12,
            "summary": "A likelihood.",
        }
    ]


def test_outline_of_a_package_and_of_a_file(tools, tree):
    (package,) = tools.outline("fit")
    assert package["__all__"] == ["Pdf", "hypotest"]
    assert names(package["reexports"], "target") == ["fit.models.Model", "fit.tests.hypotest"]
    assert package["submodules"][2] == {"module": "fit.tests", "summary": "Hypothesis tests."}
    for target in ("src/fit/tests.py", "tests.py", f"{tree.root}/src/fit/tests.py", "fit.tests"):
        (module,) = tools.outline(target)
        assert names(module["members"], "name") == ["TOYS", "hypotest"]
        assert module["imports"] == ["fit.engine", "fit.Pdf"]


def test_calls_resolve_through_imports_bases_and_attributes(tools):
    (graph,) = tools.call_graph("Model.nll", direction="calls")
    assert [(c["callee"], c["n"], c.get("target")) for c in graph["calls"]] == [
        ("self.optimizer.run", 2, "fit.engine.Minuit.run"),
        ("super().nll", 1, "fit.models.Base.nll"),
        ("len", 1, None),
        ("self.fit", 1, "fit.models.Base.fit"),
    ]
    assert "called_by" not in graph


def test_resolved_callers_are_kept_apart_from_possible_ones(tools):
    (graph,) = tools.call_graph("Model.nll", direction="callers")
    assert names(graph["called_by"], "callee") == ["model.nll"]
    assert names(graph["possible_callers"], "callee") == ["self.nll", "data.nll"]
    assert graph["n_possible_callers"] == 2
    (constructor,) = tools.call_graph("Minuit")
    assert names(constructor["called_by"], "caller") == [
        "fit.models.Base.__init__",
        "fit.tests.hypotest",
    ]


@pytest.mark.parametrize(
    ("wrong", "right"),
    [("hypotset", "hypotest"), ("Model.nl", "Model.nll"), ("modles.py", "models.py")],
)
def test_a_wrong_name_gets_the_nearest_right_one(tools, wrong, right):
    for tool in (tools.outline, tools.call_graph):
        with pytest.raises(NotFound, match=f"did you mean '{right}'"):
            tool(wrong)
    found = tools.find_symbol(wrong)
    assert found == []
    assert f"did you mean '{right}'" in found.hint


def test_wrong_arguments_are_named(tools):
    assert tools.find_symbol("hypotest", kind="class").hint.endswith("its kinds: function")
    with pytest.raises(AttobarnError, match="did you mean 'function'"):
        tools.find_symbol("hypotest", kind="funtion")
    with pytest.raises(AttobarnError, match="did you mean 'callers'"):
        tools.call_graph("hypotest", direction="caller")
    with pytest.raises(NotFound, match=r"not registered: 'cod' \(available: code@1\)"):
        tools.outline("Model", codebase="cod")
    with pytest.raises(AttobarnError, match="at least 1"):
        tools.find_symbol("nll", max_results=0)


@pytest.mark.parametrize("name", ["%", "_%", "'; --", "a.", "::", "(", "a/../..", "x" * 3000, "\\"])
def test_a_name_stays_text(tools, name):
    assert tools.find_symbol(name) == []
    for tool in (tools.outline, tools.call_graph):
        with pytest.raises(NotFound):
            tool(name)


def test_a_cut_result_says_so_and_how_to_get_the_rest(tools):
    assert "1 of 2 results. Raise max_results" in tools.find_symbol("nll", max_results=1)[0]["more"]
    assert "more" not in tools.find_symbol("nll", max_results=2)[-1]
    (cls,) = tools.outline("Model", max_members=1)
    assert cls["members_truncated"] and "1 of 2 members. Raise max_members" in cls["more"]
    assert "1 of 4 calls" in tools.call_graph("Model.nll", max_results=1)[0]["more"]


def test_circles_of_imports_and_bases_end(indexed):
    tools = indexed(
        {
            "a.py": "from b import *\nfrom b import x\nclass A(B):\n  def f(self): x(self.g())",
            "b.py": "from a import *\nfrom a import x\nclass B(A): ...",
        }
    )
    assert not any("target" in call for call in tools.call_graph("A.f")[0]["calls"])
    assert names(tools.outline("A")[0]["subclasses"]) == ["b.B"]


def test_scripts_with_no_suffix_and_hidden_source_files_count(indexed, tree):
    tools = indexed(
        {
            "v1.0/bin/mg5": "#!/usr/bin/env python3\ndef launch(): ...\n",
            "bin/setup": "#!/bin/sh\nprepare() {\n  true\n}\n",
            "bin/.compile.py": "def compiled(): ...\n",
            "README": "def prose(): ...\n",
            ".venv/lib.py": "def foreign(): ...\n",
        }
    )
    assert names(tools.find_symbol("launch")) == ["v1.0.bin.mg5.launch"]
    assert names(tools.find_symbol("prepare"), "language") == ["Sh"]
    assert tools.find_symbol("compiled")
    assert tools.find_symbol("prose") == tools.find_symbol("foreign") == []
    tree.write({"README": "#!/usr/bin/python\ndef prose(): ...\n"})
    assert tools.find_symbol("prose")
