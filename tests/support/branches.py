"""A pytest plugin: `--coverage` measures the tests and every Python process that they start."""

import json
import os
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import coverage

from attobarn.resources import PACKAGE

IN_DETAIL = ("analysis/blinding", "analysis/audits")
UNCOUNTED = (
    "Not counted, though tests run it: code inside containers (such as analysis/data/reading,\n"
    "analysis/data/formats, barn.py and refitter.py), code in an environment of its own (the\n"
    "wheel, an export, an analysis' toolkit/), and what a process did before `kill -9`."
)


def pytest_addoption(parser):
    parser.addoption("--coverage", action="store_true", help="Report branch coverage.")


def pytest_configure(config):
    # xdist's workers are measured as any other child is.
    if config.option.coverage and not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory(prefix="attobarn-coverage-")
        config.add_cleanup(folder.cleanup)
        config.pluginmanager.register(Measurement(Path(folder.name)))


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
        self.folder = folder
        self.coverage = coverage.Coverage(data_file=folder / "coverage")
        self.coverage.set_option("run:include", [f"{PACKAGE}/*"])
        self.coverage.start()

    def pytest_terminal_summary(self, terminalreporter):
        self.coverage.stop()
        self.coverage.save()
        self.coverage.combine()
        sources, report = sorted(PACKAGE.rglob("*.py")), self.folder / "report.json"
        self.coverage.json_report(list(map(str, sources)), outfile=str(report))
        files = {
            os.path.relpath(name, PACKAGE): found["summary"]
            for name, found in json.loads(report.read_text())["files"].items()
        }
        terminalreporter.section("branch coverage")
        detailed = [str(path) for name in IN_DETAIL for path in (PACKAGE / name).rglob("*.py")]
        self.coverage.report(detailed, show_missing=True, skip_covered=True, file=terminalreporter)
        terminalreporter.write_line("\n".join(["", *table(files), "", UNCOUNTED]))
