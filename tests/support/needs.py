"""A pytest plugin: what tests need, which of them are fast, and when one may be skipped."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

# A test is fast unless it asks for one of these fixtures, itself or through another.
NEEDS = {"containers", "slurm_installed", "visit", "model_servers", "wheel"}
# These start processes or services for each test, or read large files.
COSTLY = {"desk", "lab", "globus", "reader", "refusal", "pytester", "open_data"}
NO_DATA = "it needs open data that ../shared/data does not hold"
# A fast test finds these in place of the programs that begin containers, images, Slurm and pages.
WITHHELD = ("apptainer", "pixi", "mungekey", "chromium")
REFUSAL = f"""#!/bin/sh
echo "To use ${{0##*/}}, this test must ask for a fixture: {", ".join(sorted(NEEDS))}." >&2
exit 1
"""
LONGEST = (
    "lifecycle",
    "higgs",
    "zmass",
    "zprime",
    "misbehaviour",
    "jets",
    "manual",
    "real files",
    "wheel",
    "servers",
)


def exhaustive(*values):
    """A case for `parametrize` that only --exhaustive runs."""
    return pytest.param(*values, marks=pytest.mark.exhaustive)


def is_fast(item):
    is_thorough = item.get_closest_marker("thorough") is not None
    return (NEEDS | COSTLY).isdisjoint(item.fixturenames) and not is_thorough


def pytest_configure(config):
    config.addinivalue_line("markers", "thorough: it tries many cases, so --fast leaves it out")
    config.addinivalue_line("markers", "exhaustive: a slow, further case of what other tests try")


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="Run only the fast tests.")
    parser.addoption("--exhaustive", action="store_true", help="Also run the slow, further cases.")


def pytest_collection_modifyitems(config, items):
    """Start the longest groups first, and leave the fast tests to even out the workers."""

    def rank(item):
        groups = [mark.args[0] for mark in item.iter_markers("xdist_group")]
        place = next((LONGEST.index(name) for name in groups if name in LONGEST), len(LONGEST))
        return place, is_fast(item)

    def is_wanted(item):
        if item.get_closest_marker("exhaustive") and not config.option.exhaustive:
            return False
        return is_fast(item) or not config.option.fast

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = sorted(filter(is_wanted, items), key=rank)


@contextmanager
def nothing_at_hand():
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder = Path(name)
        for program in WITHHELD:
            (folder / program).write_text(REFUSAL)
            (folder / program).chmod(0o755)
        patch.setenv("PATH", name, prepend=os.pathsep)
        patch.setenv("ATTOBARN_APPTAINER", str(folder / "apptainer"))
        patch.setenv("PIXI_EXE", str(folder / "pixi"))
        patch.setenv("ATTOBARN_CACHE", str(folder / "cache"))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    if not is_fast(item):
        return (yield)
    with nothing_at_hand():
        return (yield)


def wants_data(report):
    return report.skipped and NO_DATA in report.longreprtext


def fail_if_skipped(report):
    if report.skipped and os.environ.get("CI") == "true" and not wants_data(report):
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
        report.outcome, report.longrepr = "failed", f"Under CI a skip is a failure. {reason}"
        vars(report).pop("wasxfail", None)  # With it, pytest would not count the failure.
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter):
    result = yield
    if count := sum(map(wants_data, terminalreporter.stats.get("skipped", []))):
        line = f"Tests that did NOT RUN for want of ../shared/data: {count}."
        terminalreporter.write_line(line, yellow=True, bold=True)
    return result
