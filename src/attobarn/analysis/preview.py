"""What an analysis would be given and what it would cost, with no model and no folder."""

import secrets
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from attobarn.analysis.agents.estimate import Estimate, estimate
from attobarn.analysis.blinding.functions import accompanied
from attobarn.analysis.blinding.mounts import check_openness
from attobarn.analysis.blinding.views import check_events, check_samples
from attobarn.analysis.data import addresses, pictures, syntax
from attobarn.analysis.data.books.accounts import Account, Line, account, unread_account
from attobarn.analysis.data.books.overlaps import note_overlaps
from attobarn.analysis.data.building import build_views
from attobarn.analysis.data.listing import stems
from attobarn.analysis.data.messages import Holder, ViewReport
from attobarn.analysis.data.profile import BRIEF_CHARACTERS, NO_TABLE, Profile, describe
from attobarn.analysis.data.remote.fetch import fetch
from attobarn.analysis.data.samples import Sample, Scale
from attobarn.analysis.data.worker import Inputs, run_worker
from attobarn.analysis.operations import creation
from attobarn.analysis.operations.creation import RECORDING, Notify
from attobarn.analysis.operations.examples import load_example, stage_example
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.phases import TURNS, Phase
from attobarn.errors import UsageError
from attobarn.files import few
from attobarn.models import catalog, connect
from attobarn.models.settings import resolve
from attobarn.sandbox import Sandbox
from attobarn.sandbox.images import build_image, image_path

MAX_FETCHED = 20


class SamplePreview(BaseModel):
    """An observed sample's `events` are those of its blinded view. What is not known is None."""

    kind: Literal["data", "mc", "aux"]
    description: str
    files: int
    stems: str = ""
    events: int | None
    sum_of_weights: float | None = None
    listed_as: str | None = None
    scale: float | None = None
    expected: float | None = None
    cross_section_pb: float | None = None
    luminosity_per_pb: float | None = None
    weight: str | None = None
    group: str = ""
    varies: str | None = None
    variations: dict[str, Line] = {}
    read: bool = True
    blinded: bool
    blinding: str
    columns: list[str]


class Preview(BaseModel):
    """`profile` is the description of the samples that stands in the agents' briefs."""

    name: str
    type: str
    samples: dict[str, SamplePreview]
    profile: str
    warnings: list[str]
    models: dict[str, str]
    estimate: Estimate


def _model_warnings(config: Config, root: Path) -> Iterator[str]:
    """What a key or another model would cure. A name that can never work is refused."""
    for spec in sorted(config.all_models):
        # To connect to a relay is to make its folder.
        is_relay = spec.startswith("relay:") and spec != "relay:"
        if is_relay or (config.example and spec == f"replay:{RECORDING}"):
            continue
        if spec.partition(":")[0] in ("replay", "relay"):
            connect(spec, base=root)
            continue
        endpoint = resolve(spec, need_key=False)
        try:
            resolve(spec)
        except UsageError as error:
            yield str(error)
        listed = catalog.entry(endpoint.provider, endpoint.model)
        if day := catalog.retired(listed):
            yield f"{spec} was shut down on {day}. Choose another --model."
        elif not listed and endpoint.options.input_price is None:
            yield (
                f"{spec} is not in litellm's table of models. Check its name with `attobarn "
                "list-models`, and set input_price and output_price in providers.toml."
            )


@contextmanager
def _scratch(root: Path) -> Iterator[Path]:
    """A folder on the disk that the analysis would use, since a view is as large as its sample."""
    near = next(folder for folder in root.parents if folder.exists())
    try:
        folder = tempfile.TemporaryDirectory(prefix=".preview-", dir=near)
    except OSError as error:
        raise UsageError(
            f"Cannot write in {near}: {error.strerror}. Give another --base-dir."
        ) from None
    with folder as path:
        yield Path(path)


@dataclass
class _Viewer:
    """Blinded views that last only until they are described."""

    config: Config
    scratch: Path
    notify: Notify
    # Never the analysis' own, which an example or a settings file may fix.
    secret: str = field(default_factory=lambda: secrets.token_hex(32))

    def sandbox(self, image: str) -> Sandbox:
        if not image_path(image).exists():
            self.notify(f"Building the {image} image, once for all analyses.")
        sandbox = Sandbox(build_image(image), engine=self.config.sandbox)
        return accompanied(sandbox, Analysis(self.scratch).under(self.config))

    @cached_property
    def unread(self) -> list[str]:
        """The samples that are not fetched for a preview: a fileset's, and any of many files."""
        remote = {n: len(s.remote(self.scratch)) for n, s in self.config.samples.items()}
        listed = [n for n, s in self.config.samples.items() if s.listed_in and remote[n]]
        is_many = sum(count for name, count in remote.items() if name not in listed) > MAX_FETCHED
        return [name for name, count in remote.items() if name in listed or (count and is_many)]

    @property
    def read(self) -> dict[str, Sample]:
        return {n: s for n, s in self.config.samples.items() if n not in self.unread}

    def get_files(self) -> None:
        config = self.config
        if config.example:
            example = load_example(config.example)
            prepare = example.prepare if example.downloads or not config.data_dir else None
            self.notify(f"Getting the files of the example {config.example}.")
            stage_example(
                config.example,
                self.scratch / "resources",
                data_dir=Path(config.data_dir) if config.data_dir else None,
                sandbox=self.sandbox(prepare.image) if prepare else None,
            )
        for sample in self.read.values():
            for path, address in sample.remote(self.scratch).items():
                self.notify(f"Fetching {addresses.shown(address)}.")
                fetch(address, self.scratch / path, self.sandbox("fetch"))
        check_samples(config, self.scratch)

    def view(self, name: str, sample: Sample, *, keep: bool = False) -> ViewReport:
        folder = self.scratch / ("kept" if keep else "views") / name
        files = sample.resolve(self.scratch)
        swept = pictures.swept_in(name, self.config.samples, files, self.scratch)
        report = build_views(
            name,
            sample,
            {file: path for file, path in files.items() if file not in swept},
            folder,
            "blinded",
            secret=self.secret,
            base=self.scratch,
            sandbox=self.sandbox("tools"),
        )
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)
        return report

    def events(self, name: str, sample: Sample, report: ViewReport) -> int | None:
        profile = report.profile
        if not profile or set(profile.unread.values()) - {NO_TABLE}:
            return None
        if not profile.files:
            return 0 if report.withheld else None
        if profile.rows and (sample.columns or not profile.whole):
            # The profile has missed some rows, or perhaps the columns that tell events apart.
            if (ids := sample.event_id or self._id_columns(sample)) is None:
                return None
            if not (profile.whole and set(ids) <= set(profile.columns)):
                narrow = sample.model_copy(update={"columns": ids or list(profile.columns)[:1]})
                try:
                    profile = self.view(name, narrow).profile
                except UsageError:
                    return None
        return _counted(profile, observed=sample.kind == "data") if profile else None

    def _id_columns(self, sample: Sample) -> list[str] | None:
        """The columns that identify an event in the sample's own files, if those agree on them."""
        inputs = Inputs()
        job = Holder(sample=sample, sources=inputs.files(sample.resolve(self.scratch)))
        with tempfile.TemporaryDirectory(dir=self.scratch) as temporary:
            output, sandbox = Path(temporary, "output"), self.sandbox("tools")
            answer = run_worker("id_columns", job, "Reading headers", inputs, output, sandbox)
        found = list(answer.report.columns.values())
        return found[0] if len({frozenset(map(str.casefold, ids)) for ids in found}) == 1 else None


def _counted(profile: Profile, *, observed: bool) -> int | None:
    """A row with no event number counts as an event."""
    events = profile.events
    if not events:
        return profile.rows if profile.whole else None
    unnumbered = max(profile.rows - events.rows, 0)
    if observed or not events.in_several_files:
        return events.count + unnumbered
    # Each file of a simulation may number its events from one.
    one_row_each = events.with_several_rows == events.in_several_files
    return events.rows + unnumbered if one_row_each and events.most_rows <= profile.files else None


def _cuts_on_scaled(sample: Sample) -> bool:
    """Whether the secret factor decides which events are in the view."""
    if not (isinstance(sample.blind, Scale) and sample.preselect):
        return False
    read = {name.casefold() for name in syntax.columns_used(sample.preselect, sample.define)}
    return any(name.casefold() in read for name in sample.blind.scale)


def _described(
    sample: Sample,
    files: Collection[str],
    events: int | None,
    books: Account,
    profile: Profile | None,
) -> SamplePreview:
    return SamplePreview(
        kind=sample.kind,
        description=sample.description,
        files=len(files),
        stems=stems(files),
        events=events,
        **books.model_dump(include={"sum_of_weights", "scale", "expected", "weight", "variations"}),
        listed_as=sample.origin,
        cross_section_pb=sample.effective_pb,
        luminosity_per_pb=sample.luminosity.in_pb if sample.luminosity else None,
        group=sample.group,
        varies=sample.varies,
        blinded=sample.kind == "data" and sample.blind != "none",
        blinding=sample.describe_blinding(),
        columns=list(profile.columns) if profile else [],
    )


def _samples(
    viewer: _Viewer, question: str, warnings: list[str]
) -> tuple[dict[str, SamplePreview], dict[str, Profile]]:
    config, scratch = viewer.config, viewer.scratch
    viewer.get_files()
    samples, reports = {}, {}
    observed = [name for name, sample in viewer.read.items() if sample.kind == "data"]
    for name, sample in config.samples.items():
        files = sample.resolve(scratch, fetched=False)
        if name in viewer.unread:
            books = unread_account(name, sample, files)
            samples[name] = _described(sample, files, sample.listed_events, books, None)
            samples[name].read = False
            continue
        if swept := pictures.swept_in(name, config.samples, files, scratch):
            files = {file: path for file, path in files.items() if file not in swept}
            warnings.append(pictures.warning(name, swept))
        viewer.notify(f"Reading the sample {name}.")
        report, events = (
            viewer.view(name, sample, keep=name in observed and len(observed) > 1),
            None,
        )
        books = account(name, sample, files, report.books)
        warnings += report.warnings
        if _cuts_on_scaled(sample):
            warnings.append(
                f"Sample {name}: `preselect:` cuts on a secretly scaled column, so its events "
                "and its profile are not shown. Beside the run's, they would tell the factor."
            )
        else:
            events, reports[name] = viewer.events(name, sample, report), report
        samples[name] = _described(sample, files, events, books, report.profile)
    if viewer.read:
        tools = viewer.sandbox("tools")
        note_overlaps(config.samples, reports, scratch / "kept", scratch, tools)
        searched = config.model_copy(update={"samples": viewer.read})
        warnings += check_events(searched, scratch, tools, question).warnings
    if viewer.unread:
        warnings.append(
            f"The remote files of {few(viewer.unread)} were not fetched, so all that is shown of "
            "them is from the settings. To try some, name a few of them in a sample's `files:`."
        )
    return samples, {name: report.profile for name, report in reports.items() if report.profile}


def _book_warnings(config: Config) -> Iterator[str]:
    simulated = {name: s for name, s in config.samples.items() if s.kind == "mc"}
    if names := [name for name, s in simulated.items() if s.cross_section and not s.luminosity]:
        yield f"There is no `luminosity:` for {few(names)}, so the program gives no scale."
    if names := [name for name, s in simulated.items() if s.luminosity and not s.cross_section]:
        yield f"There is no `cross_section:` for {few(names)}, so the program gives no scale."


def preview(
    config: Config, question: str, base: Path, until: Phase | None, notify: Notify
) -> Preview:
    root = creation.place(config, question, base)
    check_openness(config)
    of_models = list(_model_warnings(config, root))
    creation.preflight(config, root, models=False)
    creation.hide_counts(config, root)
    warnings = creation.blinding_warnings(config)
    if creation.goes_on(config, question, root):
        warnings.append(f"{root} exists, so a run goes on there. The estimate is for all of it.")
    with _scratch(root) as scratch:
        samples, profiles = _samples(_Viewer(config, scratch, notify), question, warnings)
    warnings += _book_warnings(config)
    expected = estimate(config, until)
    if config.max_cost and expected.cost is None:
        of_models.append("--max-cost halts the run at the first call whose price is unknown.")
    return Preview(
        name=config.name,
        type=config.type,
        samples=samples,
        profile=describe(profiles, BRIEF_CHARACTERS),
        warnings=[*warnings, *of_models],
        models={role: config.model_of(role) for role in TURNS},
        estimate=expected,
    )
