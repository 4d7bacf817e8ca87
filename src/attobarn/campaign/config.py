"""A campaign's config.json: CAS-Framework's keys, and ours."""

import difflib
import hashlib
import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from attobarn.errors import UsageError
from attobarn.files import suggest

NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"


def _name(text: str) -> str:
    if not re.fullmatch(NAME, text):
        raise ValueError("a name has up to 64 letters, digits, dots, dashes and underscores")
    return text


Name = Annotated[str, AfterValidator(_name)]


def number(value: Any) -> float | None:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return float(value) if is_number and abs(value) < 1e300 else None


class Section(BaseModel):
    """Refuses a misspelt key. CAS-Framework allows any, so the others are only reported."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _spelling(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = list(cls.model_fields)
        data = _uncommented(data)
        for key in data.keys() - set(known):
            if difflib.get_close_matches(key.strip().lower(), known, cutoff=0.75):
                raise ValueError(f"unknown key {key!r}{suggest(key, known)}")
        named = {"systems", "buckets", "sites"}
        return {key: _uncommented(value) if key in named else value for key, value in data.items()}

    def unused(self, path: str = "") -> list[str]:
        """A line for each key that nothing reads."""
        known = list(type(self).model_fields)
        lines = [
            f"unknown key {path + key!r}{suggest(key, known)}" for key in self.model_extra or {}
        ]
        for name in known:
            value = getattr(self, name)
            inner = value if isinstance(value, dict) else {"": value}
            for key, part in inner.items():
                if isinstance(part, Section):
                    lines += part.unused(f"{path}{name}.{key}{'.' if key else ''}")
        return lines


def _uncommented(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    return {key: value for key, value in data.items() if not key.startswith("_")}


def _seconds(walltime: object) -> int | None:
    match = re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", str(walltime))
    parts = zip(match.groups("0"), (86400, 3600, 60, 1), strict=True) if match else ()
    return sum(int(count) * unit for count, unit in parts) or None


class Bucket(Section):
    """A shape of job. Globus Compute is sent `user_config`; Slurm and IRI use the rest."""

    num_nodes: PositiveInt = 1
    user_config: dict[str, Any] = {}
    walltime: str | None = None
    max_wait: str | None = None
    account: str | None = None
    queue: str | None = None
    options: list[str] = []
    custom_attributes: dict[str, str] = {}

    @model_validator(mode="after")
    def _readable_walltime(self) -> Self:
        for name, text in (("walltime", self.walltime), ("max_wait", self.max_wait)):
            if text is not None and not _seconds(text):
                raise ValueError(f"write {name} as HH:MM:SS, not {text!r}")
        return self

    @property
    def seconds(self) -> int | None:
        return _seconds(self.walltime or self.user_config.get("walltime"))

    @property
    def wait_seconds(self) -> int | None:
        return _seconds(self.max_wait)


class System(Section):
    backend: str = ""
    endpoint: str = ""
    resource: str = ""
    file_resource: str = ""
    python: str = ""
    work_dir: str = ""
    max_concurrent: PositiveInt = 1
    ppn: PositiveInt = 1
    target: dict[str, Any] = {}
    secrets: list[str] = ["BEARER_TOKEN"]
    buckets: dict[str, Bucket] = Field(default_factory=lambda: {"default": Bucket()}, min_length=1)

    @model_validator(mode="after")
    def _default_backend(self) -> Self:
        self.backend = self.backend or ("globus" if self.endpoint else "")
        if not self.backend:
            raise ValueError('give a "backend", such as "local", or a Globus Compute "endpoint"')
        if not isinstance(self.target.get("ppn", 1), int):
            raise ValueError("target.ppn must be a whole number")
        unbounded = any(each.max_wait and not each.seconds for each in self.buckets.values())
        if unbounded and self.backend in ("globus", "iri"):
            raise ValueError("max_wait needs a walltime here, since a job is not seen to start")
        return self

    @property
    def target_version(self) -> str:
        return hashlib.sha256(json.dumps(self.target, sort_keys=True).encode()).hexdigest()[:8]

    def target_for(self, bucket: str) -> dict[str, Any]:
        target = {"ppn": self.ppn, **self.target}
        return target | {"nranks": self.buckets[bucket].num_nodes * target["ppn"]}


class Objective(Section):
    """The number in a result that says how good it is. `a.b` looks inside `a`."""

    field: str
    goal: Literal["min", "max"]

    def of(self, result: Any) -> float | None:
        whole = isinstance(result, dict) and self.field in result
        for part in [self.field] if whole else self.field.split("."):
            result = result.get(part) if isinstance(result, dict) else None
        return number(result)


class Budget(Section):
    jobs: PositiveInt | None = None
    node_hours: PositiveFloat | None = None
    cost: PositiveFloat | None = None


class Slack(Section):
    channel: str = ""
    users: list[str] = []
    poll_seconds: PositiveFloat = 3
    status_hours: PositiveFloat = 24


class Site(Section):
    """Where Globus Transfer finds a site's copy of the shared folder."""

    collection: str
    path: str


class Config(Section):
    format: Literal[1] = 1
    systems: dict[Name, System] = Field(min_length=1)
    task: str = "task.py"
    shared: str = "shared"
    model: str | None = None
    objective: Objective | None = None
    budget: Budget = Field(default_factory=Budget)
    wake: Literal["each", "all"] = "each"
    shell: bool = False
    max_attempts: PositiveInt = 3
    lease_seconds: PositiveFloat = 600
    poll_seconds: PositiveFloat = 2
    slack: Slack | None = None
    sites: dict[Name, Site] = {}
    sync_seconds: PositiveFloat = 300

    def system_name(self, chosen: str | None) -> str:
        if chosen and chosen not in self.systems:
            raise UsageError(f"There is no system {chosen!r}{suggest(chosen, list(self.systems))}")
        return chosen or next(iter(self.systems))
