"""A fileset and a table of cross-sections, spelt out as plain samples when an analysis is made."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from attobarn.analysis.data import listing
from attobarn.analysis.data.addresses import is_address, shown
from attobarn.analysis.data.books.filesets import NOMINAL, Dataset, is_fileset, read_fileset
from attobarn.analysis.data.books.tables import CrossSections, settings_in
from attobarn.analysis.data.samples import FACTORS, SIMULATED, Sample
from attobarn.analysis.data.weighing.quantities import prefix_of
from attobarn.errors import UsageError
from attobarn.files import few, suggest

KEYS = {
    "fileset": "A [list of datasets](samples.md#a-fileset) in JSON, such as coffea's.",
    "cross_sections": "A [table of cross-sections](samples.md#a-table-of-cross-sections).",
    "cross_section_unit": "The unit of the bare numbers in either, such as `pb`.",
}
OBSERVED = ("blind", "trust_blind", "lumi_mask")

type Written = dict[str, Any]


def _path(given: object, base: Path) -> Path:
    return base / Path(str(given)).expanduser()


def _name(name: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", name).lstrip("_.+-")[:100]


def _names(datasets: dict[str, Dataset], path: Path) -> dict[str, str]:
    """Each dataset's sample. `ttbar__nominal` is `ttbar`."""
    names = {key: _name(key.removesuffix(f"__{NOMINAL}")) for key in datasets}
    if len(set(names.values())) < len(names):
        raise UsageError(f"{path}: two datasets get the same name as samples. Rename one.")
    return names


def _for_kind(shared: Written, kind: str) -> Written:
    other = (*SIMULATED, "trust_files") if kind == "data" else OBSERVED
    return {key: value for key, value in shared.items() if key not in other} | {"kind": kind}


class _Fileset:
    """`shared` are settings for each of its samples, and `own` has those for single ones."""

    def __init__(
        self, path: Path, shared: Written, own: Written, table: CrossSections | None, unit: str
    ) -> None:
        self.path, self.shared, self.own, self.table, self.unit = path, shared, own, table, unit
        self.datasets = read_fileset(path)
        self.names = _names(self.datasets, path)

    def _nominal(self, dataset: Dataset) -> str | None:
        """The key of the dataset that this one is a variation of."""
        if dataset.variation == NOMINAL:
            return None
        own = (dataset.process, NOMINAL)
        keys = [key for key, d in self.datasets.items() if (d.process, d.variation) == own]
        if len(keys) != 1:
            raise ValueError(f"it varies {dataset.process}, which needs one nominal dataset")
        return keys[0]

    def _kind(self, key: str) -> str:
        """Observed data that passed as simulation would be seen unblinded."""
        dataset, name = self.datasets[key], self.names[key]
        own = self.own.get(name, {})
        if kind := own.get("kind") or dataset.kind(key):
            is_observed = self.shared.get("kind") == "data" and "kind" not in own
            if is_observed and kind != "data":
                raise ValueError("it is simulated, but the fileset is given as observed data")
            return str(kind)
        if nominal := self._nominal(dataset):
            return self._kind(nominal)
        if "kind" in self.shared:
            return str(self.shared["kind"])
        has_row = self.table and (self.table.find(key) or self.table.find(name))
        # Observed datasets are often given a cross-section of one, as a placeholder.
        stated = str(self._metadata(dataset).get("cross_section", "1 "))
        if has_row or "cross_section" in own or not stated.startswith("1 "):
            return "mc"
        raise ValueError(
            "nothing says whether it is observed or simulated. Write "
            f"`samples: {{{name}: {{kind: data}}}}`, or `kind: mc`"
        )

    def _metadata(self, dataset: Dataset) -> Written:
        return settings_in(list((dataset.metadata or {}).items()), self.unit, self.path.name)

    def _sample(self, key: str) -> Written:
        dataset, name, kind = self.datasets[key], self.names[key], self._kind(key)
        files = [file.path for file in dataset.listed]
        sample: Written = {
            "files": [f if is_address(f) else str(_path(f, self.path.parent)) for f in files],
            "listed_in": self.path.name,
        }
        if len(dataset.trees) > 1:
            raise ValueError(f"its files have the trees {few(dataset.trees)}. Give it one")
        sample["tree"] = next(iter(dataset.trees), None)
        shared = _for_kind(self.shared, kind)
        if kind != "mc":
            return {**sample, **shared, **self.own.get(name, {})}
        # The count of observed events is left behind, since it holds the hidden ones.
        sample |= {"listed_events": dataset.events, **self._metadata(dataset)}
        if nominal := self._nominal(dataset):
            sample["varies"], shared = self.names[nominal], {"kind": kind}
        elif self.table and (row := self.table.find(key)):
            sample = _with_row(name, sample, self.table, row)
        sample |= shared | self.own.get(name, {})
        is_cut_short = dataset.events is not None and (dataset.nevts_total or 0) > dataset.events
        if is_cut_short and isinstance(sample.get("sum_of_weights"), int | float):
            raise ValueError(
                f"its files hold {dataset.events} of its {dataset.nevts_total} events, so its sum "
                "of weights is not theirs. List all the files, or state the sum of these as "
                f"`sum_of_weights: {{value: NUMBER, files: {len(files)}}}`"
            )
        return sample

    def _refuse_shared(self, samples: Written) -> None:
        """A cross-section or a stated sum is that of one dataset."""
        names = [n for n, s in samples.items() if s["kind"] == "mc" and not s.get("varies")]
        read = _read(self.shared)
        is_stated = read and read.sum_of_weights and read.sum_of_weights.value
        if len(names) > 1 and (is_stated or self.shared.get("cross_section") is not None):
            key = "sum_of_weights" if is_stated else "cross_section"
            raise UsageError(
                f"{self.path} lists several datasets ({few(names)}), which cannot share one "
                f"`{key}`. Write `fileset: {self.path}`, and give each its own, as in "
                f"`samples: {{{names[0]}: {{{key}: ...}}}}`, or in a table, by `cross_sections:`."
            )

    def samples(self) -> Written:
        found = {}
        for key, name in self.names.items():
            try:
                found[name] = self._sample(key)
            except ValueError as error:
                raise UsageError(f"{self.path}, the dataset {key}: {error}.") from None
        self._refuse_shared(found)
        return found


def _read(sample: Written) -> Sample | None:
    """None if it is faulty, which the settings' own validation will say."""
    keys = ("cross_section", *FACTORS, "sum_of_weights")
    given = {key: sample[key] for key in keys if key in sample}
    try:
        return Sample.model_validate({"kind": "mc", "files": [""], **given})
    except ValidationError:
        return None


def _with_row(name: str, sample: Written, table: CrossSections, key: str) -> Written:
    """A sample's own cross-section comes with its own factors, and must not contradict the row."""
    row = table.settings(key)
    own, listed = _read(sample), _read(row)
    if not own:
        return sample
    if own.cross_section and listed and listed.cross_section:
        ratio = own.cross_section.in_pb / listed.cross_section.in_pb
        if abs(ratio - 1) > 1e-6:
            raise UsageError(
                f"Sample {name} has the cross-section {own.cross_section}, but {table.path} gives "
                f"it {listed.cross_section}. Remove one of them."
            )
    return {k: v for k, v in row.items() if not (k in FACTORS and own.states(k))} | sample


def _row_of_files(name: str, sample: Written, table: CrossSections, base: Path) -> str | None:
    entries = sample.get("files") if isinstance(sample.get("files"), list) else ()
    files = (
        Path(shown(str(f))) for entry in entries or () for f in listing.expand(str(entry), base)
    )
    keys = {table.find(file.name) or table.find(file.parent.name) for file in files}
    if len(keys) > 1:
        raise UsageError(
            f"Sample {name} has files of several rows of {table.path} "
            f"({few(sorted(key or 'none' for key in keys))}). Make a sample of each."
        )
    return keys.pop() if keys else None


def _from_table(name: str, sample: Any, table: CrossSections, base: Path) -> Any:
    if not isinstance(sample, dict) or sample.get("kind") != "mc":
        return sample
    if sample.get("varies"):
        has_row = name.casefold() in table.rows
        return _with_row(name, sample, table, name.casefold()) if has_row else sample
    if key := table.find(name) or _row_of_files(name, sample, table, base):
        return _with_row(name, sample, table, key)
    if sample.get("cross_section") is None:
        raise UsageError(
            f"Add a row for the sample {name} to {table.path}, or give it a `cross_section:`. "
            f"No row has its name or its files'{suggest(name, table.names)}"
        )
    return sample


def _filesets(settings: Written, samples: Written, base: Path) -> Iterator[tuple[Path, Written]]:
    """Each with the settings that its samples share. A sample that names one is taken away."""
    if (given := settings.get("fileset")) is not None:
        shared = dict(given) if isinstance(given, dict) else {"file": given}
        if not isinstance(file := shared.pop("file", None), str | Path):
            raise UsageError(
                "Write `fileset: FILE`, or `fileset: {file: FILE, weight: genWeight}`."
            )
        yield _path(file, base), shared
    for name, sample in list(samples.items()):
        is_events = isinstance(sample, dict) and sample.get("kind") in ("data", "mc")
        files = sample.get("files") if is_events else None
        paths = [_path(file, base) for file in files] if isinstance(files, list) else []
        if paths and all(map(is_fileset, paths)):
            del samples[name]
            yield from ((p, {k: v for k, v in sample.items() if k != "files"}) for p in paths)


def spelt_out(settings: Written, base: Path) -> Written:
    """The settings with plain samples in place of `KEYS`. Relative paths start from `base`."""
    if not isinstance(samples := settings.get("samples") or {}, dict):
        return settings
    samples = {n: s.model_dump() if isinstance(s, Sample) else s for n, s in samples.items()}
    unit, table = str(settings.get("cross_section_unit") or ""), None
    if unit and prefix_of(unit, inverse=False) is None:
        raise UsageError(f"`cross_section_unit:` cannot be {unit!r}. Write pb, fb or nb.")
    if settings.get("cross_sections") is not None:
        table = CrossSections(_path(settings["cross_sections"], base), unit)
    listed: Written = {}
    for path, shared in list(_filesets(settings, samples, base)):
        own = {n: s for n, s in samples.items() if isinstance(s, dict) and "files" not in s}
        for name, sample in _Fileset(path, shared, own, table, unit).samples().items():
            if name in listed or (name in samples and name not in own):
                raise UsageError(f"{path} has a dataset {name}, and so has another. Rename one.")
            listed[name] = sample
    samples = listed | {name: sample for name, sample in samples.items() if name not in listed}
    if table and not samples:
        raise UsageError("`cross_sections:` fills in the samples that are given with it. Add them.")
    if table:
        samples = {name: _from_table(name, s, table, base) for name, s in samples.items()}
    rest = {key: value for key, value in settings.items() if key not in KEYS}
    return rest | {"samples": samples} if samples else rest
