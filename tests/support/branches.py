"""A pytest plugin: `--coverage` measures the tests and every Python process that they start."""

import json
import os
import tempfile
from collections import Counter, defaultdict
from importlib import import_module
from pathlib import Path

import coverage
import pytest

PACKAGE = Path(__file__).resolve().parents[2] / "src/attobarn"
TRACING = Path(__file__).with_name("tracing")
IN_DETAIL = ("analysis/blinding", "analysis/audits")
UNCOUNTED = (
    "Not counted, though tests run it: code inside containers (barn.py, refitter.py, and much of\n"
    "analysis/data), and copies of attobarn: the wheel, an export and an analysis' toolkit/."
)


def pytest_addoption(parser):
    parser.addoption("--coverage", action="store_true", help="Report branch coverage.")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config):
    # xdist's workers are measured as any other child is.
    if early_config.known_args_namespace.coverage and "COVERAGE_ARCS" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="attobarn-coverage-")
        early_config.add_cleanup(folder.cleanup)
        early_config.pluginmanager.register(Measurement(Path(folder.name)))


def table(files):
    """A line for each package, from each file's counts in coverage's JSON report."""
    packages, whole = defaultdict(Counter), Counter()
    for name, counts in files.items():
        parts = Path(name).parent.parts
        package = "/".join(parts[:2] if parts[:1] == ("analysis",) else parts[:1])
        packages[package or "."].update(counts)
        whole.update(counts)
    yield f"{'In src/attobarn':<22}{'Lines':>20}{'Branches':>20}"
    for name, counts in [*sorted(packages.items()), ("all", whole)]:
        lines = share(counts["covered_lines"], counts["num_statements"])
        branches = share(counts["covered_branches"], counts["num_branches"])
        yield f"{name:<22}{lines:>20}{branches:>20}"


def share(part, whole):
    return f"{part}/{whole} {part / whole:4.0%}" if whole else "none"


class Measurement:
    def __init__(self, folder):
        self.log = folder / "arcs"
        self.log.touch()
        path = os.pathsep.join(filter(None, [str(TRACING), os.environ.get("PYTHONPATH")]))
        os.environ.update(
            PYTHONPATH=path, COVERAGE_PACKAGE=f"{PACKAGE}/", COVERAGE_ARCS=str(self.log)
        )
        import_module("support.tracing.sitecustomize")

    def arcs(self):
        found = {str(path): set() for path in PACKAGE.rglob("*.py")}
        with self.log.open() as log:
            for line in set(log):
                start, end, name = line.rstrip("\n").split(" ", 2)
                found.get(str(PACKAGE / name), set()).add((int(start), int(end)))
        return found

    def pytest_terminal_summary(self, terminalreporter):
        measured, arcs = coverage.Coverage(data_file=None, branch=True), self.arcs()
        measured.get_data().add_arcs(arcs)
        report = self.log.with_name("report.json")
        measured.json_report(list(arcs), outfile=str(report))
        files = {
            os.path.relpath(name, PACKAGE): found["summary"]
            for name, found in json.loads(report.read_text())["files"].items()
        }
        terminalreporter.section("branch coverage")
        detailed = [str(path) for name in IN_DETAIL for path in (PACKAGE / name).rglob("*.py")]
        measured.report(detailed, show_missing=True, skip_covered=True, file=terminalreporter)
        terminalreporter.write_line("\n".join(["", *table(files), "", UNCOUNTED]))
