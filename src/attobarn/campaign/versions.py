"""Which version of the task made a result, and which results people have withdrawn."""

import ast
import hashlib
import time
import uuid
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from pydantic import ValidationError

from attobarn.campaign.claims import Record, Slot
from attobarn.campaign.folder import Campaign
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import read_text, save

UNKNOWN = "unknown"
# No result depends on these.
INCIDENTAL = {"JOB_DESC", "LOCAL_DESC", "CHECK_ARGS", "bucket_for", "preflight"}


def version_of(task: Path, modules: Path | None = None) -> str:
    """A hash of a task's code and of the modules that it imports from its folder. Nothing is run.

    Comments, docstrings and layout do not count.
    """
    code, queue = hashlib.sha256(), [task]
    for path in queue:
        try:
            tree = ast.parse(read_text(path))
        except (AttobarnError, OSError, SyntaxError, ValueError):
            if path == task:
                return UNKNOWN
            continue
        tree.body = [node for node in tree.body if path != task or _name(node) not in INCIDENTAL]
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef):
                node.body = node.body[ast.get_docstring(node) is not None :]
            elif isinstance(node, ast.Import | ast.ImportFrom):
                base = modules if modules and path == task else path.parent
                files = _imported(node, modules or task.parent, base)
                queue += [file for file in files if file not in queue]
        code.update(ast.unparse(tree).encode(errors="backslashreplace"))
    return code.hexdigest()[:8]


def _name(node: ast.stmt) -> str:
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0])
    return node.name if isinstance(node, ast.FunctionDef) else ""


def _imported(node: ast.Import | ast.ImportFrom, top: Path, here: Path) -> list[Path]:
    names = [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        names = [f"{node.module or ''}.{name}" for name in names]
        top = [here, *here.parents][: node.level][-1] if node.level else top
    files = []
    for name in names:
        place = top
        for part in filter(None, name.split(".")):
            place /= part
            files += [place.with_suffix(".py"), place / "__init__.py"]
    return list(filter(Path.is_file, dict.fromkeys(files)))


class Withdrawal(Record):
    """The jobs that no longer count. Their slots stay, and their keys may be claimed again."""

    jobs: frozenset[str]
    by: str
    reason: str
    time: float


@lru_cache(maxsize=1024)
def _withdrawal(path: Path) -> Withdrawal:
    return Withdrawal.model_validate_json(path.read_bytes())


def withdrawals(shared: Path) -> dict[str, Withdrawal]:
    """By name, the oldest first."""
    found = {}
    for path in sorted(shared.glob("sites/*/withdrawn/*.json"), key=lambda path: path.name):
        with suppress(ValidationError):  # A transfer has not finished with it.
            found[path.name] = _withdrawal(path)
    return found


def withdraw(campaign: Campaign, slots: list[Slot], *, by: str, reason: str) -> None:
    """A file in the asker's own site, from where a sync can carry it."""
    jobs, now = frozenset(slot.job.id for slot in slots if slot.job), time.time()
    path = campaign.site / "withdrawn" / f"{now:.6f}-{uuid.uuid4().hex[:6]}.json"
    save(path, Withdrawal(jobs=jobs, by=by, reason=reason, time=now))


def target_of(campaign: Campaign, system: str) -> str:
    """The version of a system's `target` here. Another site may give that name to its own."""
    return f"{campaign.site.name}:{campaign.config.systems[system].target_version}"


class Versions:
    """How the records stand at one moment against today's task."""

    def __init__(self, campaign: Campaign) -> None:
        self._shared, self._task = campaign.shared, campaign.root / campaign.config.task
        self._targets: dict[str, str] = {}
        with suppress(UsageError):  # A reader need not be at any site.
            self._targets = {name: target_of(campaign, name) for name in campaign.config.systems}
        self._known: dict[str, str] = {}

    @cached_property
    def current(self) -> str:
        return version_of(self._task)

    @cached_property
    def withdrawals(self) -> list[Withdrawal]:
        return list(withdrawals(self._shared).values())

    def of(self, origin: str) -> str:
        """See Job.origin. A run keeps a copy of its task, for a job that has no version."""
        if not (origin := origin.partition(" ")[0]).startswith("/"):
            return origin
        if origin not in self._known:
            copies = (site / f"runs{origin}/inputs" for site in self._shared.glob("sites/*"))
            copy = next(filter(Path.is_dir, copies), None)
            version = copy and version_of(copy / self._task.name, self._task.parent)
            self._known[origin] = version or UNKNOWN
        return self._known[origin]

    def outdated(self, origin: str) -> bool:
        """Whether the task's code, or the `target` that it was given, has changed since."""
        version, (system, target) = self.of(origin), origin.split(" ")[-2:]
        changed = version != self.current and UNKNOWN not in (version, self.current)
        own = self._targets.get(system, target)
        return changed or (target != own and target.partition(":")[0] == own.partition(":")[0])

    def withdrawal(self, slot: Slot) -> Withdrawal | None:
        return next((w for w in self.withdrawals if slot.job and slot.job.id in w.jobs), None)

    def marked(self, slot: Slot) -> Slot:
        """The same slot, with the fields that are worked out and not stored."""
        slot.task = self.of(slot.job.origin) if slot.job else UNKNOWN
        slot.outdated = bool(slot.job and self.outdated(slot.job.origin))
        found = self.withdrawal(slot)
        slot.withdrawn = f"by {found.by}: {found.reason}".rstrip(": ") if found else ""
        return slot
