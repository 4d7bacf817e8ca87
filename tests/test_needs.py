"""The suite's own rules: which tests are fast, and which may be skipped."""

from pathlib import Path

import pytest

TESTS = Path(__file__).parent
SKIPS = """
import pytest

@pytest.fixture(scope="module")
def absent():
    pytest.skip("No such program.")

def test_fixture(absent): pass
def test_same_fixture(absent): pass
@pytest.mark.skipif(True, reason="Not here.")
def test_mark(): pass
def test_call(): pytest.skip("Not now.")
def test_expected_failure(): pytest.xfail("Broken.")
def test_data(open_data): open_data("no such file")
def test_fine(): pass
"""
NEEDS = """
import pytest
from attobarn.sandbox.images import apptainer_problem, build_image

@pytest.fixture
def user(containers): pass
def test_through_another_fixture(user): pass
def test_slurm(slurm_installed): pass
def test_browser(visit): pass
def test_servers(model_servers): pass

@pytest.fixture(scope="module")
def image(): return build_image("tools")
def test_unasked_image(image): pass
def test_unasked_container(): assert "must ask for a fixture" in apptainer_problem()
"""


@pytest.fixture
def suite(pytester, monkeypatch):
    """Run these files with this suite's plugin and fixtures."""
    monkeypatch.setenv("PYTHONPATH", str(TESTS), prepend=":")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makeconftest((TESTS / "conftest.py").read_text())

    def run(*options, ci, **files):
        monkeypatch.setenv("CI", ci)
        pytester.makepyfile(**files)
        return pytester.runpytest_subprocess("-p", "support.needs", "-ra", *options)

    return run


@pytest.mark.parametrize("options", [[], ["-p", "xdist", "-n", "1"]], ids=["alone", "xdist"])
def test_under_ci_every_skip_fails_but_for_want_of_data(suite, options):
    files = {"test_skips": SKIPS, "test_import": "import pytest; pytest.importorskip('no_such')"}
    result = suite("--continue-on-collection-errors", *options, ci="true", **files)
    result.assert_outcomes(passed=1, skipped=1, failed=2, errors=4)
    result.stdout.fnmatch_lines(["Under CI a skip is a failure. *No such program."])
    assert result.outlines[-2] == "Tests that did NOT RUN for want of ../shared/data: 1."
    assert result.ret == pytest.ExitCode.TESTS_FAILED


def test_elsewhere_a_test_may_be_skipped(suite):
    result = suite(ci="", test_skips=SKIPS)
    result.assert_outcomes(passed=1, skipped=5, xfailed=1)
    assert result.outlines[-2] == "Tests that did NOT RUN for want of ../shared/data: 1."


def test_further_cases_run_only_when_asked_for(suite):
    code = "import pytest\ndef test_one(): pass\n@pytest.mark.exhaustive\ndef test_more(): pass"
    suite(ci="true", test_cases=code).assert_outcomes(passed=1, deselected=1)
    suite("--exhaustive", ci="true", test_cases=code).assert_outcomes(passed=2)


def test_a_fast_test_asks_for_nothing_and_gets_nothing(suite):
    result = suite("--fast", ci="true", test_needs=NEEDS)
    result.assert_outcomes(passed=1, errors=1, deselected=4)
    result.stdout.fnmatch_lines(["*To use pixi, this test must ask for a fixture*"])
    assert "NOT RUN" not in result.stdout.str()
