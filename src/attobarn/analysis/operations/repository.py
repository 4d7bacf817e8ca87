"""An analysis' git repository. It takes what is listed here, and so no hidden events."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from attobarn.analysis.operations import censoring
from attobarn.analysis.scheduling.locks import step_lock
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import CONFIG, FIRST_CALLS, Analysis
from attobarn.analysis.state.phases import BIBLIOGRAPHY, LOG
from attobarn.analysis.state.progress import report
from attobarn.files import read_text, write_atomic

BEGIN = "# Git takes only what is listed here. Write lines of your own below the list."
END = "# The end of attobarn's list."
BY_THE_LIST = "--exclude-from=.gitignore"
SETTINGS = ("commit.gpgsign=false", "gc.auto=0", "core.autocrlf=false")
# What older versions wrote in its place.
OLD = (
    *("/.*/", "/codebases/", "/logs/", "/parts/", "/report.html", "/resources/", "/views/"),
    *("phase*/logs/", "phase*/rounds/*/scratch/", "phase*/rounds/*/rendered/", "__pycache__/"),
)
TOP = (
    *(".gitignore", CONFIG, "Snakefile", "pixi.toml", "pixi.lock", "citations.json", "*.md"),
    *("*.py", "history/", "profiles/", "recording/", "regressions/", "seen/", "toolkit/"),
    *("instructions/", FIRST_CALLS),
)
MADE = ("results", "versions", "set_aside", "seen", "history", "regressions")
PHASE = ("*.json", "codesign/", "review/", "src/", "supplied/", "templates/")
ROUND = ("*.json", "*.md", "code/", "journal/", "review/")
# Code may write any file beside these, such as a table of the events that it selected.
RECORDED = (
    *("results.json", "tables.json", "fits.json", "normalisations.json", "likelihoods.json"),
    *("unfoldings.json", "origins.jsonl", "ANALYSIS_NOTE*.md", "COMMITMENTS.md", "DIAGNOSTICS.md"),
    *("profiles.json", "RESPONSES.md", "SUGGESTIONS.md"),
    *("*.pdf", BIBLIOGRAPHY, LOG),
)


def _only(folder: str, *names: str) -> Iterator[str]:
    yield f"{folder}/*"
    yield from (f"!{folder}/{name}" for name in names)


def _recorded(folder: str, *more: str) -> Iterator[str]:
    yield from _only(folder, *RECORDED, *more, "figures/", "likelihoods/")
    yield from _only(f"{folder}/figures", "*.png", "*.pdf")


def waits(analysis: Analysis) -> bool:
    """From the tenth to unblinding, anything that is written may quote a hidden event."""
    has_tenth = history.read(analysis, history.TenthDrawn) or history.seen(analysis, "partial")
    return bool(has_tenth) and not history.seen(analysis, "full")


def _listed(analysis: Analysis) -> Iterator[str]:
    if waits(analysis):
        yield "# Until unblinding, git takes no more work."
        yield from _only("", ".gitignore", "history/")
        yield from _only("/history", "tenth_drawn-*")
        return
    yield from _only("", *TOP, "set_aside/", "phase*/", "results/", "versions/")
    yield from _only("/set_aside/*", "phase*/", "results/")
    for top in ("", "/set_aside/*"):
        yield from _only(f"{top}/phase*", *PHASE, "rounds/", "computed/", "outputs/")
        yield from _only(f"{top}/phase*/rounds/*", *ROUND)
        yield from _only(f"{top}/phase*/computed", "[!.]*")
        yield from _recorded(f"{top}/phase*/outputs", *(p.artifact for p in analysis.phases))
        for folder in ("results", "phase*/computed/*"):
            yield from _recorded(f"{top}/{folder}")
    yield "!/results/versions/"
    for folder in ("/versions/*", "/results/versions/*"):
        yield from _recorded(folder)
    # A later phase may read any file of an earlier one, and these hold nothing hidden.
    for phase in analysis.phases:
        if phase.view == "blinded":
            yield from (f"!/{phase.folder}/{name}/**" for name in ("outputs", "computed/*"))
    yield from (f"**/{phase.folder}/rounds/*/journal/" for phase in censoring.exposed(analysis))
    for path in chain(censoring.withheld_code(analysis), censoring.records(analysis)):
        name = str(path.relative_to(analysis.root)).encode(errors="replace").decode()
        yield "/" + re.sub(r"[\\*\[ ]", r"\\\g<0>", name).replace("\n", "?")
    yield "__pycache__/"
    yield ".*.held"


def write_list(analysis: Analysis) -> None:
    """Bring .gitignore up to date, and keep the user's own lines."""
    path = analysis.root / ".gitignore"
    old = read_text(path) if path.exists() else ""
    rest = re.sub(rf"(?s){re.escape(BEGIN)}.*{re.escape(END)}\n?", "", old).splitlines()
    lines = [BEGIN, *_listed(analysis), END, *(line for line in rest if line not in OLD)]
    if (new := "\n".join(lines) + "\n") != old:
        write_atomic(path, new)


def _git(root: Path, *command: str, given: bytes = b"") -> bytes:
    git = ["git", "-C", str(root), f"--git-dir={root / '.git'}", f"--work-tree={root}"]
    for setting in ("user.name=attobarn", "user.email=", *SETTINGS):
        git += ["-c", setting]
    return subprocess.run([*git, *command], input=given, check=True, capture_output=True).stdout


def _forget(root: Path) -> None:
    """Take the last stand-ins out of the index, and whatever an older version let in."""
    unlisted = ("--cached", "--ignored", BY_THE_LIST)
    names = _git(root, "ls-files", "-z", *unlisted, "phase*", *MADE)
    entries = _git(root, "ls-files", "-z", "-t").split(b"\0")
    names += b"".join(entry[2:] + b"\0" for entry in entries if entry.startswith(b"S "))
    _git(root, "update-index", "--force-remove", "-z", "--stdin", given=names)


def _add_stand_ins(analysis: Analysis, root: Path) -> None:
    """Git gets censored copies under the files' own names, and is told to leave the files be."""
    tracked, names = set(_git(root, "ls-files", "-z").split(b"\0")), list[bytes]()
    with tempfile.TemporaryDirectory() as copies:
        for path, content in chain(
            censoring.journals(analysis), censoring.records(analysis).items()
        ):
            # The user's own lines in .gitignore may have let the file itself in.
            if (name := bytes(path.relative_to(analysis.root))) not in tracked:
                Path(copies, str(len(names))).write_bytes(content)
                names.append(name)
        if not names:
            return
        listed = "".join(f"{copies}/{number}\n" for number in range(len(names))).encode()
        blobs = _git(root, "hash-object", "-w", "--no-filters", "--stdin-paths", given=listed)
    entries = (b"100644 %s\t%s\0" % pair for pair in zip(blobs.split(), names, strict=True))
    _git(root, "update-index", "--add", "-z", "--index-info", given=b"".join(entries))
    _git(root, "update-index", "--skip-worktree", "-z", "--stdin", given=b"\0".join(names))


def _add_all(analysis: Analysis, root: Path) -> None:
    _forget(root)
    _git(root, "add", "--all")
    # Neither a .gitignore in the code nor the user's global one may keep a file from a clone.
    names = _git(root, "ls-files", "-z", "--others", BY_THE_LIST, "phase*", *MADE)
    _git(root, "update-index", "--add", "-z", "--stdin", given=names)
    _add_stand_ins(analysis, root)


def _add_the_draw(root: Path) -> None:
    """Work that has changed is marked, so that the user's own `git commit -a` leaves it too."""
    _git(root, "add", ".gitignore", "history")
    names = _git(root, "ls-files", "-z", "--modified", "phase*", *MADE, "COMMITMENTS.md", LOG)
    _git(root, "update-index", "--skip-worktree", "-z", "--stdin", given=names)


def commit(analysis: Analysis, message: str) -> None:
    """Keep the folder's history in git. The files are the state, so a failure only warns."""
    root = analysis.root.absolute()
    try:
        with step_lock(analysis, "git"):
            # Only this step runs git here, so a lock file can only be a killed one's.
            (root / ".git/index.lock").unlink(missing_ok=True)
            write_list(analysis)
            _git(root, "init")
            if is_waiting := waits(analysis):
                _add_the_draw(root)
                message += "\n\nThe work on the tenth is committed after unblinding."
            else:
                _add_all(analysis, root)
            if is_waiting or _git(root, "status", "--porcelain"):
                _git(root, "commit", "--no-verify", "--allow-empty", "--message", message)
    except (OSError, subprocess.CalledProcessError) as error:
        said = getattr(error, "stderr", None)
        cause = said.decode(errors="replace").strip() if said else error
        report(analysis, "git", f"warning: nothing was committed: {cause}", "warning")
