"""What an analysis' code imports: its input files, and the calls that record its outputs.

This file is mounted in the container. It needs only Python's standard library, numpy for
spectra, iminuit for fits and matplotlib for figures. Code in another language can write the same
JSON files to the folder $BARN_OUTPUT.
"""

from __future__ import annotations

import concurrent.futures
import functools
import json
import multiprocessing
import os
import re
import traceback
from pathlib import Path
from typing import Any

_MANIFEST = Path(os.environ["BARN_MANIFEST"])
_OUTPUT = Path(os.environ["BARN_OUTPUT"])
_manifest = json.loads(_MANIFEST.read_text())
_recorded: dict[tuple[str, str], str] = {}
_stored: dict[Path, tuple[tuple[int, int] | None, set[str]]] = {}
_CODE = (_OUTPUT.parent / "code").resolve()
_asked: set[str] = set()
_spread: list[Any] = []

view: str = _manifest["view"]
"""The view of the observed data that this run sees: "blinded", "partial" or "full"."""
fraction: float = _manifest["fraction"]
"""The view's share of the luminosity: 0.1 in the partial view, and otherwise 1."""
samples: dict[str, dict[str, Any]] = _manifest["samples"]
"""What is known of each sample, by its name."""
sample: str | None = _manifest.get("sample")
"""In a step for each file: the sample that the file belongs to."""
output = _OUTPUT
"""The folder that a step for each file, the merge or a kept stage writes to."""
merged = _MANIFEST.parent / "merged"
"""The folder of what the merge wrote."""
main = _MANIFEST.parent / "main"
"""In a diagnostic: the outputs of the main code, which it cannot write to."""
if _manifest.keys() & {"sample", "parts", "kept"}:
    output.mkdir(parents=True, exist_ok=True)


def files(sample: str, *, blinded: bool = False) -> list[Path]:
    """A sample's files in this view; with `blinded`, in the blinded view whatever the phase."""
    if sample not in samples:
        raise KeyError(f"there is no sample {sample!r}; there are {', '.join(samples)}")
    _asked.add(sample)
    paths = samples[sample]["blinded_files" if blinded else "files"]
    return [_MANIFEST.parent / path for path in paths]


def histogram(sample: str, name: str, *, blinded: bool = False) -> dict[str, Any]:
    """A ROOT histogram, added up over a sample's files, without its flow bins.

    A bin that is `hidden` holds NaN in `values` and `variances`. `edges` has those of each axis.
    """
    import numpy as np
    import uproot

    values: Any = 0.0
    variances: Any = 0.0
    edges = None
    for path in files(sample, blinded=blinded):
        with path.open("rb") as stream, uproot.open(stream) as file:
            stored = file[name]
            own = [axis.edges() for axis in stored.axes]
            if edges and [e.tolist() for e in edges] != [e.tolist() for e in own]:
                raise ValueError(f"{name} has other bins in {path.name} than in the files before")
            values, variances, edges = values + stored.values(), variances + stored.variances(), own
    if edges is None:
        raise KeyError(f"{sample!r} has no file in this view")
    hidden = np.isnan(values)
    variances = np.where(hidden, np.nan, variances)
    return {"values": values, "variances": variances, "edges": edges, "hidden": hidden}


def books(sample: str, variation: str | None = None) -> dict[str, Any]:
    """What the settings and the files say of a sample's normalisation."""
    known = {n: s["books"] for n, s in samples.items() if "books" in s} | _manifest.get("books", {})
    if sample not in known:
        raise KeyError(f"the settings keep no books of {sample!r}; they do of: {', '.join(known)}")
    own: dict[str, Any] = known[sample]
    if variation is None:
        return own
    if variation in own.get("variations", {}):
        return {**own, **own["variations"][variation]}
    if known.get(f"{sample}__{variation}", {}).get("varies") == sample:
        return books(f"{sample}__{variation}")
    raise KeyError(f"the sample {sample!r} has no variation {variation!r}")


def scale(sample: str, variation: str | None = None) -> float:
    """Times an event's weight, the events that it stands for in all of the luminosity."""
    if "scale" not in (own := books(sample, variation)):
        raise KeyError(f"the settings give {sample!r} no cross-section, or no luminosity")
    return float(own["scale"])


def total_yield(sample: str, value: float, variation: str | None = None) -> float:
    """Record a sample's sum of scale times weight before the code's cuts, for the audit."""
    scale(sample, variation)
    name = sample if variation is None else f"{sample}__{variation}"
    about = f"Expected events of {name} before any cut"
    name = "total_yield_" + re.sub(r"\W", "_", name, flags=re.ASCII)
    result(name, float(value), kind="expected", description=about)
    return value


def parts(sample: str, *, blinded: bool = False) -> list[Path]:
    """In the merge: the folders that a sample's files gave, in order and named after them."""
    if sample not in _manifest.get("parts", {}):
        raise KeyError(f"only code/merge has parts, and only of code/samples.txt: {sample!r}")
    paths = _manifest["parts"][sample]["blinded_files" if blinded else "files"]
    return [_MANIFEST.parent / path for path in paths]


def _slice(edges: tuple[int, int]) -> Any:
    return _spread[-1](*edges)


def spread(work: Any, entries: int, step: int = 100_000) -> list[Any]:
    """`work(start, stop)` for each slice of a file's entries, in order, on the cores of the job.

    The slices are the same on any number of cores.
    """
    slices = [(start, min(start + step, entries)) for start in range(0, entries, step)]
    if (cores := min(int(os.environ.get("BARN_CORES", "1")), len(slices))) < 2:
        return [work(*edges) for edges in slices]
    _spread.append(work)  # Forks inherit it, so it need not be fit to pickle.
    with concurrent.futures.ProcessPoolExecutor(cores, multiprocessing.get_context("fork")) as pool:
        return list(pool.map(_slice, slices))


def kept(stage: str) -> Path:
    """The folder of what code/kept/STAGE/run.sh wrote."""
    if not (folder := merged / "kept" / stage).is_dir():
        raise KeyError(f"code/kept/{stage}/run.sh has not run; `check` runs it")
    return folder


def main_result(name: str) -> dict[str, Any]:
    """In a diagnostic: a result that the main code has just recorded."""
    record: dict[str, Any] = json.loads((main / "results.json").read_text())[name]
    return record


def earlier(phase: str, name: str) -> dict[str, Any]:
    """A result of an earlier phase, such as earlier("4a", "mu")["value"]."""
    if phase not in _manifest["earlier"]:
        raise KeyError(f"phase {phase!r} does not come before this one")
    path = _MANIFEST.parent / _manifest["earlier"][phase] / "results.json"
    beside = path.with_name("DIAGNOSTICS.md")
    if not main.exists() and beside.exists() and f"- {name}" in beside.read_text().splitlines():
        raise KeyError(f"{name!r} is a diagnostic, which the result's code may not read")
    record: dict[str, Any] = json.loads(path.read_text())[name]
    return record


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"cannot record a {type(value).__name__}; give numbers, lists or text")


@functools.lru_cache(maxsize=1024)
def _in_code(file: str) -> str | None:
    path = Path(file).resolve()
    return str(path.relative_to(_CODE)) if _CODE in path.parents else None


def _trace(file: str, name: str) -> None:
    """For the report: the lines of the code that led here, and the samples asked for so far."""
    frames = [(_in_code(frame.filename), frame.lineno) for frame in traceback.extract_stack()]
    lines = [frame for frame in reversed(frames) if frame[0]]
    origin = {"format": 1, "file": file, "name": name, "lines": lines, "samples": sorted(_asked)}
    with (_OUTPUT / "origins.jsonl").open("a") as stream:
        stream.write(json.dumps(origin) + "\n")


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None


def _store(path: Path, name: str, record: Any) -> None:
    """Add to a JSON object: in place, if the name is new and no other process has written since."""
    stamp, names = _stored.get(path, (None, set()))
    if stamp and stamp == _stamp(path) and name not in names:
        with path.open("r+b") as stream:
            stream.seek(-len("\n}"), os.SEEK_END)
            stream.write(b"," + json.dumps({name: record}, indent=1)[1:].encode())
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        records = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps({**records, name: record}, indent=1))
        names = set(records)
    names.add(name)
    _stored[path] = _stamp(path), names


def _record(file: str, name: str, record: dict[str, Any]) -> None:
    text = json.dumps({k: v for k, v in record.items() if v is not None}, default=_plain)
    if _recorded.setdefault((file, name), text) != text:
        raise ValueError(f"{name!r} was already recorded, with another value")
    _store(_OUTPUT / file, name, json.loads(text))
    _trace(file, name)


def result(name: str, value: Any, *, kind: str, **fields: Any) -> Any:
    """Record a number or an array for prose to quote, and return it."""
    if (hasattr(value, "axes") and hasattr(value, "variances")) or "edges" in fields:
        return spectrum(name, value, kind=kind, **fields)
    _record("results.json", name, {"kind": kind, "value": value, **fields})
    return value


def _contents(binned: Any) -> Any:
    """The bins of an array, of a hist or uproot histogram, or of what `histogram` gives."""
    import numpy as np

    if isinstance(binned, dict):
        binned = binned["values"]
    elif hasattr(binned, "variances"):
        binned = binned.values()
    return np.array(binned, dtype=float)


def _variances(binned: Any) -> Any:
    if isinstance(binned, dict):
        return binned["variances"]
    return binned.variances() if hasattr(binned, "variances") else None


def _axis(label: str) -> dict[str, str]:
    match = re.fullmatch(r"(.*\S)\s*\[([^][]*)\]\s*", label)
    return {"label": match[1], "unit": match[2]} if match else {"label": label}


def _component(name: str, given: Any, shape: tuple[int, ...]) -> tuple[Any, Any]:
    """Each bin's (down, up), and the covariance if that is what was given."""
    import numpy as np

    count, array = int(np.prod(shape)), np.array(given, dtype=float)
    if array.shape == (count, count) and not isinstance(given, tuple):
        return np.sqrt(np.abs(np.diag(array))).repeat(2).reshape(count, 2), array
    if array.shape in (shape, (count,)) and not (isinstance(given, tuple) and array.ndim > 1):
        return np.abs(array).repeat(2).reshape(count, 2), None
    if array.shape in ((2, *shape), (2, count)):
        return np.abs(array).reshape(2, count).T, None
    raise ValueError(
        f"the component {name!r} has the shape {array.shape}. Give a size for each of the {count} "
        "bins, a tuple (down, up) of such arrays, or a covariance matrix"
    )


def spectrum(
    name: str,
    value: Any,
    *,
    kind: str,
    edges: Any = None,
    axes: Any = None,
    components: dict[str, Any] | None = None,
    covariance: Any = None,
    **fields: Any,
) -> Any:
    """Record bins in one or two dimensions, from a histogram or an array, and return `value`.

    A component is each bin's size, a tuple (down, up) of sizes, or a covariance matrix.
    """
    import numpy as np

    values = _contents(value)
    if isinstance(value, dict):
        edges = value["edges"] if edges is None else edges
    elif hasattr(value, "variances"):
        own = [each.edges() if callable(each.edges) else each.edges for each in value.axes]
        edges = own if edges is None else edges
        axes = axes or [getattr(each, "label", "") for each in value.axes]
    if edges is None or not axes or not all(axes):
        raise ValueError(f'the spectrum {name!r} needs edges= and axes=, such as "$m$ [GeV]"')
    edges = [np.array(each, dtype=float) for each in (edges if np.ndim(edges[0]) else [edges])]
    shape = tuple(len(each) - 1 for each in edges)
    if values.shape not in (shape, (int(np.prod(shape)),)):
        raise ValueError(f"{name!r} has values of shape {values.shape}, and edges for {shape}")
    stated = components or covariance is not None or fields.get("uncertainty") is not None
    if not stated and _variances(value) is not None:
        components = {"stat": np.sqrt(_variances(value)).ravel()}
    parts = {source: _component(source, each, shape) for source, each in (components or {}).items()}
    matrices = {source: matrix for source, (_, matrix) in parts.items() if matrix is not None}
    if covariance is None and parts and len(matrices) == len(parts):
        covariance = sum(matrices.values())
    for key in ("uncertainty", "truth"):
        fields[key] = None if fields.get(key) is None else _contents(fields[key]).ravel()
    record = {
        "kind": kind,
        "value": values.ravel(),
        "edges": edges if len(edges) > 1 else edges[0],
        "axes": [_axis(label) for label in ([axes] if isinstance(axes, str) else axes)],
        "components": {source: sizes for source, (sizes, _) in parts.items()},
        "covariance": covariance,
        "stat_covariance": matrices.get("stat"),
    }
    _record("results.json", name, record | fields)
    return value


def _reweighted(truth: Any, conversion: Any) -> list[Any]:
    """The truth itself, and then tilted and bowed by a fifth across the bins that are reported."""
    import numpy as np

    first, last = np.flatnonzero(conversion.any(axis=0))[[0, -1]]
    along = (2 * np.arange(len(truth)) - first - last) / max(last - first, 1)
    tilt, bow = along.clip(-2, 2), np.cos(np.pi * along.clip(-1, 1))
    return [truth * (1 + 0.2 * shape) for shape in (0, tilt, bow)]


def unfolding(
    name: str,
    unfold: Any,
    *,
    data: Any,
    response: Any,
    truth: Any,
    variances: Any = None,
    background: Any = 0.0,
    bins: Any = slice(None),
    scale: Any = 1.0,
) -> Any:
    """Publish how the spectrum `name` is unfolded, and return it: unfold(data)[bins] * scale.

    The expected data are response @ truth + background. `unfold` is called on other data too,
    and what it gives is recorded for the program to judge.
    """
    import numpy as np

    variances = _variances(data) if variances is None else variances
    data, truth, response = _contents(data).ravel(), _contents(truth).ravel(), _contents(response)
    spread = np.abs(data) if variances is None else np.array(variances, dtype=float)
    spread = spread if spread.shape == (len(data),) * 2 else np.diag(spread.ravel())
    if response.shape != (len(data), len(truth)) or len(spread) != len(data):
        raise ValueError(
            f"for {len(data)} measured and {len(truth)} true bins, response needs the shape "
            f"{len(data), len(truth)} and variances {len(data)} entries. They have "
            f"{response.shape} and {len(spread)}"
        )
    if not all(np.isfinite(each).all() for each in (data, spread, response, truth)):
        raise ValueError(
            "an unfolding's inputs must be finite: Asimov data stand in for hidden bins"
        )
    background = _contents(background).ravel() + np.zeros(len(data))
    chosen, scale = np.eye(len(truth))[bins], np.array(scale, dtype=float)
    merges = scale.ndim == 2 and scale.shape[1] == len(chosen)
    conversion = scale @ chosen if merges else scale.reshape(-1, 1) * chosen

    def run(counts: Any) -> Any:
        found = _contents(unfold(counts.copy())).ravel()
        if found.shape != truth.shape or not np.isfinite(found).all():
            raise ValueError(f"unfold must return a finite number for all {len(truth)} true bins")
        return found

    unfolded, folded, sizes = run(data), response @ truth, np.sqrt(np.diag(spread))
    filled = (folded > 0) & (data > background)
    level = np.median((data - background)[filled] / folded[filled]) if filled.any() else 1
    trials = [
        {"truth": each, "unfolded": run(response @ each + background)}
        for each in _reweighted(level * truth, conversion)
    ]
    slopes, nearby = np.zeros((len(conversion), len(data))), []
    for index in np.flatnonzero(sizes):
        step = np.zeros(len(data))
        step[index] = min(sizes[index], abs(data[index]) or np.inf) / 2
        low = data - step if data[index] else data  # An empty bin stays clear of negative counts.
        down, up = conversion @ run(low), conversion @ run(data + step)
        slopes[:, index] = (up - down) / (data + step - low)[index]
        nearby.append((up + down) / 2)
    inputs = {"data": data, "variances": sizes**2, "background": background, "truth": truth}
    seen = {
        "unfolded": unfolded,
        "trials": trials,
        "propagated": slopes @ spread @ slopes.T,
        "nearby": np.median(nearby or [conversion @ unfolded], axis=0),
    }
    _record(
        "unfoldings.json", name, inputs | {"response": response, "conversion": conversion} | seen
    )
    return conversion @ unfolded


def table(
    name: str,
    columns: list[str],
    rows: Any,
    *,
    role: str = "",
    precision: dict[str, int] | None = None,
) -> None:
    """Record a table. An entry is text, a number, None or a pair (value, uncertainty).

    `precision` gives a column's number of decimals, by its heading.
    """

    def entry(item: Any) -> Any:
        return {"value": item[0], "uncertainty": item[1]} if isinstance(item, tuple) else item

    entries = [[entry(item) for item in row] for row in rows]
    record = {"columns": list(columns), "rows": entries, "role": role, "precision": precision}
    _record("tables.json", name, record)


def _health(minuit: Any) -> dict[str, Any]:
    # Minuit's own test: closer to a limit than half the parameter's uncertainty.
    at_bound = [
        p.name
        for p in minuit.params
        if not p.is_fixed
        if any(
            limit is not None and abs(p.value - limit) < p.error / 2
            for limit in (p.lower_limit, p.upper_limit)
        )
    ]
    return {
        "converged": minuit.valid,
        "covariance_ok": minuit.fmin.has_posdef_covar and not minuit.fmin.has_made_posdef_covar,
        "at_bound": at_bound,
    }


def fit(
    name: str,
    minuit: Any = None,
    *,
    results: dict[str, str] | None = None,
    cost: Any = None,
    values: dict[str, float] | None = None,
    limits: dict[str, Any] | None = None,
    errordef: float = 1,
    scans: dict[str, Any] | None = None,
    may_touch: Any = (),
    **fields: Any,
) -> None:
    """Record a fit: an iminuit.Minuit, or the `cost` of an array and the `values` at its minimum.

    `results` maps parameters to the results that quote them. With it, the program minimises and
    profiles the cost itself. Failing that, `scans` maps results to (points, -2 ln L at each).
    `may_touch` names parameters whose bound is physical, such as a signal strength at zero.
    """
    if cost is not None or results is not None:
        import barn_profile

        if cost is not None and isinstance(values, dict):
            minuit = barn_profile.adopt(cost, values, limits or {}, errordef)
        elif not hasattr(minuit, "fcn"):
            raise TypeError("give an iminuit.Minuit, or cost= and values={parameter: value}")
        free = [p.name for p in minuit.params if not p.is_fixed]
        if unknown := [each for each in results or {} if each not in free]:
            raise KeyError(f"the keys of results are free parameters {free}, not {unknown}")
        surface = barn_profile.Surface(minuit)
        if cost is not None:
            barn_profile.polish(minuit.migrad())
        if os.environ.get("BARN_DRAW") != "no":  # A check's rerun needs no check of its own.
            _record("profiles.json", name, barn_profile.profile(surface, results or {}))
    elif scans:
        given = {result: {"at": at, "cost": costs} for result, (at, costs) in scans.items()}
        _record("profiles.json", name, {"scans": given})
    record = {**(_health(minuit) if minuit is not None else {}), **fields}
    if isinstance(record.get("at_bound"), (list, tuple)):
        if touched := [each for each in record["at_bound"] if each in may_touch]:
            record["touches"] = touched
        record["at_bound"] = [each for each in record["at_bound"] if each not in may_touch]
    _record("fits.json", name, record)


def normalisation(
    name: str, weight: float, *, luminosity: str, cross_section: str, sum_of_weights: float
) -> float:
    """Declare and return a simulated event's weight. Two arguments name recorded results."""
    inputs = {"luminosity": luminosity, "cross_section": cross_section}
    record = {"weight": weight, "sum_of_weights": sum_of_weights, **inputs}
    _record("normalisations.json", name, record)
    return weight


def _file_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]*", name, re.ASCII):
        raise ValueError(f"{name!r} is not a name: use letters, digits, _ and -")
    return name


def likelihood(
    name: str,
    workspace: Any,
    *,
    data: str,
    results: dict[str, str],
    bins: dict[str, Any] | None = None,
) -> None:
    """Publish a pyhf workspace, and say which recorded results were computed from it.

    A workspace knows no bin edges, so `bins` maps a channel to its axis' label and its edges.
    """
    sizes = {each["name"]: len(each["data"]) for each in workspace["observations"]} if bins else {}
    binnings = {}
    for channel, (label, edges) in (bins or {}).items():
        if sizes.get(channel) != len(edges) - 1:
            raise ValueError(f"{channel!r} has {len(edges)} edges; the channels' bins are {sizes}")
        binnings[channel] = {**_axis(label), "edges": edges}
    path = _OUTPUT / "likelihoods" / f"{_file_name(name)}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(dict(workspace), indent=1, default=_plain))
    record = {
        "format": "pyhf",
        "file": f"likelihoods/{path.name}",
        "data": data,
        "results": results,
        "bins": binnings or None,
    }
    _record("likelihoods.json", name, record)


def figure(name: str, fig: Any) -> None:
    """Save a matplotlib figure as PDF, for the note, and as PNG, for reviewers; then close it."""
    import barn_figure
    import matplotlib.pyplot as plt

    stem = _OUTPUT / "figures" / _file_name(name)
    stem.parent.mkdir(parents=True, exist_ok=True)
    if os.environ.get("BARN_DRAW") == "no":  # A check that reruns the code reads only numbers.
        for suffix in (".pdf", ".png"):
            stem.with_suffix(suffix).touch()
    else:
        if fig.get_constrained_layout() or fig.get_tight_layout():  # Drawing moves the axes.
            fig.draw_without_rendering()
            fig.set_layout_engine("none")
        box = fig.get_tightbbox().padded(0.1)
        fig.savefig(f"{stem}.pdf", bbox_inches=box, metadata={"CreationDate": None})
        try:
            drawn = {"barn": json.dumps(barn_figure.describe(fig))}
        except (
            Exception
        ):  # An odd figure is saved all the same, and the audit says it is unchecked.
            traceback.print_exc()
            drawn = {}
        dpi = 800 / max(fig.get_size_inches())
        fig.savefig(f"{stem}.png", bbox_inches=box, dpi=dpi, metadata=drawn)
    plt.close(fig)
    _trace("figures", name)
