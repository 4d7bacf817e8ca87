"""Compare the index's scanners with universal-ctags: definitions found, and CPU time.

    python scripts/compare_ctags.py ~/hep-codebases/* --sample 20

A definition of ctags' counts as found if the scanner has its name, in the same file, on the same
line or (as either may point into a statement of several lines) within `--slack` lines.
"""

import argparse
import json
import random
import re
import resource
import subprocess
import time
from collections import Counter, defaultdict
from pathlib import Path

from attobarn.index import languages

FAMILIES = {"Python": "Python", "Fortran": "Fortran", "C": "C++", "C++": "C++"}
# Statement labels and the aliases of imports are not definitions.
NOT_DEFINITIONS = {("Fortran", "label"), ("Python", "namespace"), ("Python", "unknown")}
CTAGS = ["ctags", "--quiet", "--options=NONE", "--sort=no", "-f", "-", "-L", "-"]

Place = tuple[str, str]  # A file and a name.
Found = dict[Place, list[tuple[int, str]]]  # Its lines and kinds.


def plain(name: str, family: str) -> str:
    name = name.replace(" ", "")
    if family == "Fortran":
        # ctags calls the interface `operator(+)` just `+`.
        return re.sub(r"^(?:operator|assignment)\((.*)\)$", r"\1", name.lower())
    return name


def ctags(paths: list[str], *options: str) -> tuple[bytes, float]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(
        [*CTAGS[:3], *options, *CTAGS[3:]],
        input="\n".join(paths).encode(),
        capture_output=True,
        check=True,
    ).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def theirs(paths: list[str], family: str) -> Found:
    found: Found = defaultdict(list)
    output, _ = ctags(paths, "--output-format=json", "--fields=NFnKl", "--extras=-{anonymous}")
    for row in output.splitlines():
        tag = json.loads(row)
        if FAMILIES.get(tag["language"]) == family and (family, tag["kind"]) not in NOT_DEFINITIONS:
            found[tag["path"], plain(tag["name"], family)].append((tag["line"], tag["kind"]))
    return found


def unmatched(these: Found, those: Found, slack: int) -> list[tuple[str, int, str, str]]:
    return [
        (path, line, kind, name)
        for (path, name), places in these.items()
        for line, kind in places
        if not any(abs(line - other) <= slack for other, _ in those.get((path, name), ()))
    ]


def seconds(paths: list[str], repeats: int) -> tuple[float, float]:
    """The least CPU time of the scanners and of ctags, run in turn."""
    runs = []
    for _ in range(repeats):
        start = time.process_time()
        for path in paths:
            languages.scan(path, Path(path).read_bytes())
        runs.append((time.process_time() - start, ctags(paths)[1]))
    return min(run[0] for run in runs), min(run[1] for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("roots", nargs="+", type=Path, help="folders of source code")
    parser.add_argument("--language", choices=sorted(set(FAMILIES.values())), help="only this one")
    parser.add_argument("--sample", type=int, default=0, help="differences to print, each way")
    parser.add_argument("--slack", type=int, default=2, help="lines by which a match may be off")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs; 0 for none")
    arguments = parser.parse_args()

    files: dict[str, list[str]] = defaultdict(list)
    ours: dict[str, Found] = defaultdict(lambda: defaultdict(list))
    for path in sorted(path for root in arguments.roots for path in root.rglob("*")):
        if path.suffix in languages.SUFFIXES and path.is_file() and not path.is_symlink():
            scan = languages.scan(str(path), path.read_bytes())
            if scan and (family := FAMILIES.get(scan.language)):
                files[family].append(str(path))
                for symbol in scan.symbols:
                    place = str(path), plain(symbol.name, family)
                    ours[family][place].append((symbol.line, symbol.kind))

    for family, paths in sorted(files.items()):
        if arguments.language not in (None, family):
            continue
        tags = theirs(paths, family)
        total = sum(map(len, tags.values()))
        missed = unmatched(tags, ours[family], arguments.slack)
        extra = unmatched(ours[family], tags, arguments.slack)
        share = 1 - len(missed) / max(total, 1)
        print(f"{family}: {len(paths)} files, {total - len(missed)} of {total} found ({share:.2%})")
        if arguments.repeats:
            mine, peer = seconds(paths, arguments.repeats)
            print(f"  CPU time: {mine:.2f} s, ctags {peer:.2f} s, ratio {mine / peer:.2f}")
        for title, rows in (("only ctags", missed), ("only attobarn", extra)):
            print(f"  {title}: {dict(Counter(row[2] for row in rows).most_common())}")
            sample = random.Random(0).sample(rows, min(arguments.sample, len(rows)))
            for path, line, kind, name in sorted(sample):
                text = languages.decode(Path(path).read_bytes()).split("\n")[line - 1]
                print(f"    {path}:{line}: {kind} {name} | {text.strip()[:80]}")


if __name__ == "__main__":
    main()
