"""An analysis' git repository. It takes what is listed here, and so no data and no scratch."""

import re
import subprocess
from collections.abc import Iterator

from attobarn.analysis.scheduling.locks import step_lock
from attobarn.analysis.state.folder import CONFIG, Analysis
from attobarn.analysis.state.phases import BIBLIOGRAPHY
from attobarn.analysis.state.progress import report
from attobarn.files import read_text, write_atomic

BEGIN = "# Git takes only what is listed here. Write lines of your own below the list."
END = "# The end of attobarn's list."
# What older versions wrote in its place.
OLD = (
    *("/.*/", "/codebases/", "/logs/", "/parts/", "/report.html", "/resources/", "/views/"),
    *("phase*/logs/", "phase*/rounds/*/scratch/", "phase*/rounds/*/rendered/", "__pycache__/"),
)
TOP = (
    *(".gitignore", CONFIG, "Snakefile", "pixi.toml", "pixi.lock", "citations.json", "*.md"),
    *("*.py", "history/", "profiles/", "recording/", "regressions/", "seen/", "toolkit/"),
)
PHASE = ("*.json", "codesign/", "review/", "src/", "supplied/", "templates/")
ROUND = ("*.json", "*.md", "code/", "journal/", "review/")
# Code may write any file beside these, such as a table of the events that it selected.
RECORDED = (
    *("results.json", "tables.json", "fits.json", "normalisations.json", "likelihoods.json"),
    *("origins.jsonl", "run.log", "*.md", "*.pdf", BIBLIOGRAPHY),
)


def _only(folder: str, *names: str) -> Iterator[str]:
    yield f"{folder}/*"
    yield from (f"!{folder}/{name}" for name in names)


def _recorded(folder: str) -> Iterator[str]:
    yield from _only(folder, *RECORDED, "figures/", "likelihoods/")
    yield from _only(f"{folder}/figures", "*.png", "*.pdf")


def _listed(analysis: Analysis) -> Iterator[str]:
    yield from _only("", *TOP, "set_aside/", "phase*/", "results/")
    yield from _only("/set_aside/*", "phase*/", "results/")
    for top in ("", "/set_aside/*"):
        yield from _only(f"{top}/phase*", *PHASE, "rounds/", "computed/", "outputs/")
        yield from _only(f"{top}/phase*/rounds/*", *ROUND)
        yield from _only(f"{top}/phase*/computed", "[!.]*")
        for folder in ("results", "phase*/outputs", "phase*/computed/*"):
            yield from _recorded(f"{top}/{folder}")
    # A later phase may read any file of an earlier one, and these hold nothing hidden.
    for phase in analysis.phases:
        if phase.view == "blinded":
            yield from (f"!/{phase.folder}/{name}/**" for name in ("outputs", "computed/*"))
    yield "__pycache__/"


def write_list(analysis: Analysis) -> None:
    """Bring .gitignore up to date, and keep the user's own lines."""
    path = analysis.root / ".gitignore"
    old = read_text(path) if path.exists() else ""
    rest = re.sub(rf"(?s){re.escape(BEGIN)}.*{re.escape(END)}\n?", "", old).splitlines()
    lines = [BEGIN, *_listed(analysis), END, *(line for line in rest if line not in OLD)]
    if (new := "\n".join(lines) + "\n") != old:
        write_atomic(path, new)


def commit(analysis: Analysis, message: str) -> None:
    """Keep the folder's history in git. The files are the state, so a failure only warns."""
    root = analysis.root.absolute()
    git = ["git", "-C", str(root), f"--git-dir={root / '.git'}", f"--work-tree={root}"]
    for setting in ("user.name=attobarn", "user.email=", "commit.gpgsign=false", "gc.auto=0"):
        git += ["-c", setting]

    def run(*command: str, given: bytes = b"") -> bytes:
        return subprocess.run([*git, *command], input=given, check=True, capture_output=True).stdout

    try:
        with step_lock(analysis, "git"):
            # Only this step runs git here, so a lock file can only be a killed one's.
            (root / ".git/index.lock").unlink(missing_ok=True)
            write_list(analysis)
            run("init")
            # Git goes on tracking what an older version let in.
            unlisted = ("--cached", "--ignored", "--exclude-per-directory=.gitignore")
            let_in = run("ls-files", "-z", *unlisted, "phase*", "results", "set_aside")
            run("update-index", "--force-remove", "-z", "--stdin", given=let_in)
            run("add", "--all")
            if run("status", "--porcelain"):
                run("commit", "--no-verify", "--message", message)
    except (OSError, subprocess.CalledProcessError) as error:
        said = getattr(error, "stderr", None)
        cause = said.decode(errors="replace").strip() if said else error
        report(analysis, "git", f"warning: nothing was committed: {cause}", "warning")
