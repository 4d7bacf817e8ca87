"""Measure the code index against ctags, ripgrep and bare Python, on real source trees.

CORPORA holds one folder a codebase, one of them named madgraph; benchmark.py fetches them.
Nothing in it is changed. Peers alternate with the index, so a busy machine slows both.
"""

import argparse
import asyncio
import json
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from mcp import Client, StdioServerParameters

from attobarn.index.library import Library
from attobarn.index.resolve.names import CALLABLE
from attobarn.index.resolve.table import Definition, family

ATTOBARN = str(Path(sys.executable).with_name("attobarn"))
SEARCHES = ("alphas", r"SUBROUTINE \w+INIT", "(?i)breit.?wigner", r"def get_\w+", "no such words")
EDITS = {
    "Python": "\ndef {}(x):\n    return x\n",
    "Fortran": "\n      subroutine {0}(x)\n      end\n",
    "C++": "\nint {}(int x) {{ return x; }}\n",
}
# Statement labels, and the other names that `import a as b` gives.
NOT_DEFINITIONS = {"Fortran": ("label",), "Python": ("namespace", "unknown")}


class Cost(NamedTuple):
    wall: float
    cpu: float


type Ask = Callable[..., Any]


def run(*command: str | Path, cwd: Path | None = None) -> Cost:
    """The seconds that a command takes, with those of its children."""

    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, used = time.perf_counter(), cpu()
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode and command[0] != "rg":
        sys.exit(done.stderr.decode())
    return Cost(time.perf_counter() - start, cpu() - used)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def ratio(ours: Cost, peer: Cost, unit: float = 1) -> str:
    return ", ".join(
        f"{label} {a * unit:.2f} / {b * unit:.2f} = {a / b:.2f}x"
        for label, a, b in zip(("wall", "CPU"), ours, peer, strict=True)
    )


def percentiles(costs: Sequence[Cost]) -> str:
    return "; ".join(
        f"{label} p50 {1e3 * statistics.median(each):.1f}, "
        f"p95 {1e3 * statistics.quantiles(each, n=20)[-1]:.1f}, max {1e3 * max(each):.0f} ms"
        for label, each in zip(("wall", "server CPU"), zip(*costs, strict=True), strict=True)
    )


def add(root: Path, name: str) -> Cost:
    return run(ATTOBARN, "index", "add", root, "--name", name, "--version", "1")


def definitions(name: str | None = None) -> list[tuple[str, Definition]]:
    with closing(Library()) as library:
        return library.query(
            library.codebases(name),
            lambda every: [(names.codebase.name, d) for names in every for d in names.where("1")],
        )


@asynccontextmanager
async def server() -> AsyncIterator[Ask]:
    """Calls a tool with the official client, and gives its result and what it cost."""
    command = StdioServerParameters(command=ATTOBARN, args=["index", "serve"], env=dict(os.environ))
    async with Client(command) as client:
        (process,) = psutil.Process().children()
        clock = (~process.pid << 3) | 2  # Linux's clock of that process's CPU time.

        async def ask(tool: str, **arguments: Any) -> tuple[Any, Cost]:
            start, used = time.perf_counter(), time.clock_gettime(clock)
            result = await client.call_tool(tool, arguments)
            cost = Cost(time.perf_counter() - start, time.clock_gettime(clock) - used)
            if result.is_error:
                sys.exit(f"{tool} {arguments}: {result.content}")
            return result.structured_content["result"], cost

        await ask("list_codebases")
        yield ask


def build(corpora: list[Path], scratch: Path, rounds: int) -> None:
    print("Cold build, whole process, seconds: attobarn / ctags -R")
    totals: list[tuple[Cost, Cost]] = []
    for root in corpora:
        ours, peer = [], []
        for _ in range(rounds):
            shutil.rmtree(scratch / "cache" / f"{root.name}-1")
            ours.append(run(ATTOBARN, "index", "reindex", root.name))
            (scratch / "tags").unlink(missing_ok=True)
            peer.append(run("ctags", "-R", "-f", scratch / "tags", ".", cwd=root))
        totals.append((median(ours), median(peer)))
        print(f"  {root.name:10}{ratio(*totals[-1])}")
    sums = (Cost(*map(sum, zip(*side, strict=True))) for side in zip(*totals, strict=True))
    print(f"  {'all':10}{ratio(*sums)}")


async def edit(corpora: list[Path], scratch: Path, rounds: int) -> None:
    copy = scratch / "edited"
    shutil.copytree(corpora[0].with_name("madgraph"), copy, symlinks=True)
    add(copy, "edited")
    suffixes = (".py", ".f", ".F", ".f90", ".cc", ".cpp")
    files = {d.file.path: d.language for _, d in definitions("edited") if d.language in EDITS}
    paths = sorted(path for path in files if path.endswith(suffixes))
    costs, missed = [], []
    async with server() as ask:
        for number, path in enumerate(random.Random(1).choices(paths, k=40 * rounds)):
            with (copy / path).open("a") as stream:
                stream.write(EDITS[files[path]].format(name := f"added_{number}_here"))
            found, cost = await ask("find_symbol", name=name, codebase="edited")
            costs.append(cost)
            missed += [] if found else [path]
    run(ATTOBARN, "index", "remove", "edited")
    print(f"First query after an edit, {len(costs)} random MadGraph files: {percentiles(costs)}")
    print(f"  the new definition was missed in {len(missed)}: {' '.join(missed)}")


async def queries(corpora: list[Path], scratch: Path, rounds: int) -> None:
    every = sorted({(c, d.name) for c, d in definitions() if d.kind in CALLABLE and d.name.strip()})
    async with server() as ask:
        for seed, tool in enumerate(("find_symbol", "call_graph")):
            for named in (True, False):
                chosen = random.Random(2 * seed + named).sample(every, 60 * rounds)
                costs = [
                    (await ask(tool, name=name, codebase=codebase if named else None))[1]
                    for codebase, name in chosen
                ]
                where = "its codebase" if named else "all codebases"
                print(f"{tool}, {len(costs)} random routines in {where}: {percentiles(costs)}")


async def search(corpora: list[Path], scratch: Path, rounds: int) -> None:
    print(f"search_code over MCP / rg -n, wall ms summed over {len(SEARCHES)} expressions")
    totals = [0.0, 0.0]
    async with server() as ask:
        for root in corpora:
            ours = peer = 0.0
            for query in SEARCHES:
                pairs = [
                    (
                        (await ask("search_code", query=query, codebase=root.name))[1].wall,
                        run("rg", "-n", query, ".", cwd=root).wall,
                    )
                    for _ in range(3 * rounds)
                ]
                ours += 1e3 * statistics.median(pair[0] for pair in pairs)
                peer += 1e3 * statistics.median(pair[1] for pair in pairs)
            totals = [totals[0] + ours, totals[1] + peer]
            print(f"  {root.name:10}{ours:.0f} / {peer:.0f} = {ours / peer:.2f}x")
    print(f"  {'all':10}{totals[0]:.0f} / {totals[1]:.0f} = {totals[0] / totals[1]:.2f}x")


def plain(name: str, language: str) -> str:
    name = name.replace(" ", "")
    if language == "Fortran":  # ctags calls the interface `operator(+)` just `+`.
        return re.sub(r"^(?:operator|assignment)\((.*)\)$", r"\1", name.lower())
    return name


def recall(corpora: list[Path], scratch: Path, rounds: int) -> None:
    """A tag counts as found if its file has that name defined within two lines of it."""
    ours = defaultdict(list)
    for codebase, found in definitions():
        ours[codebase, found.file.path, plain(found.name, found.language)].append(found.line)
    totals: Counter[str] = Counter()
    missed = defaultdict(list)
    for root in corpora:
        command = ["ctags", "-R", "--links=no", "--languages=C,C++,Fortran,Python", "-f", "-"]
        command += ["--output-format=json", "--fields=NFnKl", "--extras=-{anonymous}", "--sort=no"]
        tags = subprocess.run(command, cwd=root, capture_output=True, check=True).stdout
        for tag in map(json.loads, tags.decode(errors="replace").splitlines()):
            language = family(tag["language"])
            if tag["kind"] not in NOT_DEFINITIONS.get(language, ()):
                totals[language] += 1
                lines = ours[root.name, tag["path"], plain(tag["name"], language)]
                if not any(abs(line - tag["line"]) <= 2 for line in lines):
                    missed[language].append((root.name, tag))
    for language, total in sorted(totals.items()):
        found = total - len(missed[language])
        print(f"{language}: {found} of {total} = {found / total:.2%}")
        for name, tag in missed[language]:
            print(f"  {name}/{tag['path']}:{tag['line']} {tag['kind']} {tag['name']}")


def peak(*command: str | Path) -> float:
    """The largest sum, in MiB, of the resident memory of a command and its children."""
    most = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                every = [process, *process.children(recursive=True)]
                most = max(most, sum(each.memory_info().rss for each in every))
            time.sleep(0.02)
    return most / 2**20


def scale(corpora: list[Path], scratch: Path, rounds: int) -> None:
    for number in range(10):
        shutil.copytree(corpora[0].with_name("madgraph"), scratch / f"ten/{number}", symlinks=True)
    once = [run(ATTOBARN, "index", "reindex", "madgraph") for _ in range(2)]
    ten = add(scratch / "ten", "ten")
    once += [run(ATTOBARN, "index", "reindex", "madgraph") for _ in range(2)]
    memory = peak(ATTOBARN, "index", "reindex", "ten")
    run(ATTOBARN, "index", "remove", "ten")
    print(f"Ten MadGraphs / one, seconds: {ratio(ten, median(once))}; peak {memory:.0f} MiB")


PARTS = {part.__name__: part for part in (build, edit, queries, search, recall, scale)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, metavar="CORPORA")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    corpora = sorted(path.resolve() for path in options.corpora.iterdir() if path.is_dir())
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["HEP_INDEX_CONFIG"] = str(scratch / "codebases.toml")
        os.environ["HEP_INDEX_CACHE"] = str(scratch / "cache")
        for root in corpora:
            add(root, root.name)
        for part in options.only or PARTS:
            print(f"\n[{part}] {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}", flush=True)
            if waiting := PARTS[part](corpora, scratch, options.rounds):
                asyncio.run(waiting)


if __name__ == "__main__":
    main()
