"""Compare the index's callers with those that a compiler sees, on random routines of a tree.

    python scripts/compare_callers.py fortran HOPPET --only src --only examples -- -Isrc/inc
    python scripts/compare_callers.py c++ DELPHES -- -Iexternal -Iexternal/tcl -I$ROOTSYS/include

Fortran needs gfortran 10 or later, and C++ needs g++ and `pip install libclang`. What follows
`--` goes to the compiler, which runs in the tree and changes nothing there.

A call site is a line in C++, and a statement in Fortran. Only routines that the compiler saw
count, as callers or as callees. C++ overloads are one routine, and its constructors, destructors
and operators are not drawn: call_graph says that it leaves their implicit calls out. A line of a
template on which the compiler cannot yet tell what is called counts neither way.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from attobarn.errors import AttobarnError
from attobarn.index.library import Library
from attobarn.index.places import Places
from attobarn.index.tools import MAX_RESULTS, Tools

NODE = re.compile(r'node: \{ title: "([^"]+)" label: "(\w+)\\n([^":]+):(\d+):\d+" \}')
EDGE = re.compile(r'sourcename: "([^"]+)" targetname: "([^"]+)" label: "([^":]+):(\d+)')
MAX_BYTES = 200_000  # Larger files are generated formulas, which take minutes to compile.
# Compiled once for all files, with ROOT's if they are there.
COMMON_HEADERS = """algorithm cmath fstream iomanip iostream map memory set sstream string vector
    TLorentzVector.h TMatrixDSym.h TFormula.h TDatabasePDG.h TObjArray.h TRandom3.h TTask.h"""

type Site = tuple[str, int]
# `routines`: by the compiler's name, the file, line and name. `calls`: the sites, by that name.
# `bodies`: by file, the first and last lines of what was compiled. `failed`: the other files.
type View = dict[str, Any]


def gfortran(root: Path, files: list[Path], flags: list[str], scratch: Path) -> View:
    view: View = {"routines": {}, "calls": defaultdict(list), "bodies": {}}
    command = ["gfortran", "-S", "-O0", "-w", "-std=legacy", "-fcallgraph-info", f"-J{scratch}"]
    command += [
        "-fkeep-static-functions",
        "-ffree-line-length-none",
        *flags,
        "-o",
        f"{scratch}/a.s",
    ]
    pending = [str(p.relative_to(root)) for p in files if p.suffix.lower() in (".f", ".f90")]
    pending = [path for path in pending if (root / path).stat().st_size <= MAX_BYTES]
    while True:  # A file compiles once the modules that it uses have.
        failed = []
        for path in pending:
            widths = ("72", "none") if path.lower().endswith(".f") else ("72",)
            commands = ([*command, f"-ffixed-line-length-{width}", path] for width in widths)
            if all(subprocess.run(c, cwd=root, capture_output=True).returncode for c in commands):
                failed.append(path)
                continue
            graph = (scratch / "a.ci").read_text()
            view["bodies"][path] = [(1, sys.maxsize)]
            for title, name, file, line in NODE.findall(graph):
                if not name.startswith("_") and not title.endswith(("MAIN__", "main")):
                    view["routines"].setdefault(title, []).append((file, int(line), name))
            for _, target, file, line in EDGE.findall(graph):
                view["calls"][target].append((file, int(line)))
        if len(failed) == len(pending):
            return view | {"failed": failed}
        pending = failed


def clang(root: Path, files: list[Path], flags: list[str], scratch: Path) -> View:
    from clang import cindex  # noqa: PLC0415

    kinds = cindex.CursorKind
    drawn = (kinds.FUNCTION_DECL, kinds.CXX_METHOD, kinds.FUNCTION_TEMPLATE)
    view: View = {"routines": {}, "calls": defaultdict(list), "bodies": defaultdict(list)}
    view["undecided"], seen, failed = [], set(), []

    def place(location: Any) -> Site | None:
        path = os.path.normpath(location.file.name) if location.file else "/"
        return None if path.startswith("/") else (path, location.line)

    def title(cursor: Any) -> str:
        """Its qualified name, and its file if no other file can see it."""
        parts, each = [], cursor
        while each is not None and each.kind != kinds.TRANSLATION_UNIT:
            parts.insert(0, "" if each.kind == kinds.LINKAGE_SPEC else each.spelling)
            each = each.semantic_parent
        private = cursor.linkage == cindex.LinkageKind.INTERNAL
        return (
            f"{place(cursor.location)[0] if private and place(cursor.location) else ''}|"
            + "::".join(filter(None, parts))
        )

    def visit(cursor: Any) -> None:
        if not (at := place(cursor.location)):
            return
        if cursor.kind in (*drawn, kinds.CONSTRUCTOR, kinds.DESTRUCTOR, kinds.VAR_DECL):
            if not cursor.is_definition() or (at, cursor.spelling) in seen:
                return
            seen.add((at, cursor.spelling))
            view["bodies"][at[0]].append((cursor.extent.start.line, cursor.extent.end.line))
            name, owner = cursor.spelling, cursor.semantic_parent.spelling
            special = name == owner or name.startswith(("operator", f"{owner}<"))
            written = name in lines_of(root / at[0])[at[1] - 1]  # And not made by a macro.
            if cursor.kind in drawn and written and not special:
                view["routines"].setdefault(title(cursor), []).append((*at, name))
            for call in (c for c in cursor.walk_preorder() if c._kind_id == kinds.CALL_EXPR.value):
                target, site = call.referenced, place(next(call.get_children(), call).location)
                if site and not target:
                    view["undecided"].append(site)
                elif site and target.kind in drawn:
                    view["calls"][title(target)].append(site)
        else:
            for child in cursor.get_children():
                visit(child)

    os.chdir(root)
    built_in = subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()
    flags = ["-w", "-ferror-limit=0", "-I.", *flags, f"-isystem{built_in}"]
    index, header = cindex.Index.create(), scratch / "common.h"
    header.write_text(
        "".join(
            f"#if __has_include(<{n}>)\n#include <{n}>\n#endif\n" for n in COMMON_HEADERS.split()
        )
    )
    index.parse(str(header), ["-xc++-header", "-std=c++17", *flags]).save(f"{header}.pch")
    index = cindex.Index.create(excludeDecls=True)
    for path in (p.relative_to(root) for p in files if p.suffix in (".c", ".cc", ".cpp", ".cxx")):
        own = (
            ["-std=gnu89"]
            if path.suffix == ".c"
            else ["-std=c++17", "-include-pch", f"{header}.pch"]
        )
        unit = index.parse(str(path), [*own, *flags])
        # Errors in g++'s own headers, which use its built-in functions, do no harm.
        errors = (each for each in unit.diagnostics if each.severity >= cindex.Diagnostic.Error)
        if any(place(e.location) or e.severity == cindex.Diagnostic.Fatal for e in errors):
            failed.append(str(path))
            continue
        for cursor in unit.cursor.get_children():
            visit(cursor)
    return view | {"failed": failed}


@cache
def lines_of(path: Path) -> list[str]:
    return path.read_text("latin-1").split("\n")


@cache
def statement_starts(path: Path) -> list[int]:
    """For each line of a Fortran file, the line on which its statement begins."""
    starts, goes_on, start = [0], False, 0
    for number, line in enumerate(lines_of(path), 1):
        code = re.sub(r"""'[^']*'|"[^"]*"|!.*""", "", line).rstrip()
        if path.suffix.lower() == ".f":
            continues = not code or code[0] in "cC*" or bool(re.match(r" {5}[^ 0]", code))
        else:
            continues, goes_on = goes_on, code.endswith("&") if code else goes_on
        start = start if continues else number
        starts.append(start)
    return starts


def compare(root: Path, view: View, tools: Tools, options: argparse.Namespace) -> None:
    def sites(places: Any) -> set[Site]:
        return {
            (path, statement_starts(root / path)[line] if options.language == "fortran" else line)
            for path, line in places
            if any(first <= line <= last for first, last in view["bodies"].get(path, []))
        }

    def listed(graphs: list[Any], key: str) -> set[Site]:
        calls = (call for graph in graphs for call in graph.get(key, []))
        return sites((os.path.relpath(call["path"], root), call["line"]) for call in calls)

    undecided = sites(view.get("undecided", []))
    titles = sorted(view["routines"])
    chosen = random.Random(options.seed).sample(titles, min(options.routines, len(titles)))
    n: dict[str, int] = defaultdict(int)
    for title in chosen:
        graphs = []
        for path, line, name in sorted(set(map(tuple, view["routines"][title]))):
            try:
                found = tools.call_graph(f"./{path}:{name}", None, "callers", MAX_RESULTS)
            except AttobarnError:
                continue
            lines = [[g["line"], *(each["line"] for each in g.get("overloads", []))] for g in found]
            gaps = [min(abs(line - each) for each in some) for some in lines]
            graphs.append(found[gaps.index(min(gaps))])
        true, sure = sites(view["calls"].get(title, [])), listed(graphs, "called_by")
        possible = listed(graphs, "possible_callers") - sure
        sure, possible = sure - (undecided - true), possible - (undecided - true)
        groups = {
            "agreed": true & sure,
            "wrong": sure - true,
            "only possible": true & possible,
            "missed": true - sure - possible,
            "possible and not true": possible - true,
        }
        for group, some in groups.items():
            n[group] += len(some)
            if some and group in ("wrong", "only possible", "missed"):
                shown = " ".join(f"{path}:{line}" for path, line in sorted(some)[:2])
                print(f"  {group} {len(some)} {title}: {shown}")
    true_sites = n["agreed"] + n["only possible"] + n["missed"]
    print(f"{len(chosen)} of {len(titles)} routines, {true_sites} call sites: {dict(n)}")
    print(f"{len(view['failed'])} files did not compile, and do not count")
    print(
        f"called_by: precision {n['agreed'] / max(1, n['agreed'] + n['wrong']):.1%}, "
        f"recall {n['agreed'] / max(1, true_sites):.1%}; "
        f"with possible_callers, recall {1 - n['missed'] / max(1, true_sites):.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("language", choices=("fortran", "c++"))
    parser.add_argument("tree", type=Path)
    parser.add_argument("--only", action="append", help="compile only this folder; repeatable")
    parser.add_argument("--routines", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a file that keeps the compiler's view")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options, flags = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    root = options.tree.resolve()
    with tempfile.TemporaryDirectory() as name:
        kept = (options.keep or Path(name, "view.json")).resolve()
        if not kept.exists():
            files = sorted(p for each in options.only or ["."] for p in (root / each).rglob("*"))
            compiler = gfortran if options.language == "fortran" else clang
            kept.write_text(json.dumps(compiler(root, files, flags, Path(name))))
        with closing(Library(Places.inside(Path(name)))) as library:
            library.add(str(root), "tree", "1")
            compare(root, json.loads(kept.read_text()), Tools(library), options)


if __name__ == "__main__":
    main()
