"""Many small simulated files in NanoAOD's layout, and code that reads them file by file."""

import numpy as np
import uproot
from support.analyst import CODE, submit, usual_calls, write

EVENTS = 500
SETTINGS = {"kind": "mc", "cross_section": "2 pb", "weight": "genWeight"}
NARROWED = {"columns": ["event", "genWeight", "m"], "preselect": "m > 140"}
EACH = """
import json, barn, numpy, uproot
(path,) = barn.files(barn.sample)
events = uproot.open(path)["Events"].arrays(["m", "genWeight"], library="np")
sums = numpy.histogram(events["m"], 5, (140, 150), weights=events["genWeight"])[0]
(barn.output / "sums.json").write_text(json.dumps(sums.tolist()))
"""
MERGE = """
import json, barn
parts = [json.loads((part / "sums.json").read_text()) for part in barn.parts("mc")]
(barn.output / "sums.json").write_text(json.dumps(list(map(sum, zip(*parts)))))
"""
MAIN = f"""{CODE}
import json
sums = json.loads((barn.merged / "sums.json").read_text())
barn.result("simulated", [barn.scale("mc") * each for each in sums], kind="statistic")
barn.total_yield("mc", barn.scale("mc") * sum(sums))
"""
FILES = {
    "main.py": MAIN,
    "samples.txt": "mc",
    "each/run.sh": "python code/each/fill.py",
    "each/fill.py": EACH,
    "merge/run.sh": "python code/merge/add.py",
    "merge/add.py": MERGE,
}


def script():
    """For the scripted analyst."""
    writes = [write(f"code/{name}", text) for name, text in FILES.items()]
    return {"1-1-executor": [[*usual_calls("1-1-executor")[:-1], *writes, submit()]]}


def events_of(number):
    """The weights are eighths, so that their sums are the same in any order."""
    random = np.random.default_rng(number)
    return {
        "event": number * EVENTS + np.arange(EVENTS),
        "genWeight": random.integers(-2, 17, EVENTS) / 8,
        "m": random.uniform(100, 150, EVENTS),
    }


def _runs(events):
    return {"genEventSumw": events["genWeight"].sum(keepdims=True)}


def _save(path, events):
    with uproot.recreate(path, compression=None) as file:
        for name, columns in (("Events", events), ("Runs", _runs(events))):
            file.mktree(name, {key: (v.dtype, v.shape[1:]) for key, v in columns.items()})
            file[name].extend(columns)


def _stored(events):
    columns = (*events.values(), *_runs(events).values())
    return [values.astype(values.dtype.newbyteorder(">")).tobytes() for values in columns]


def write_files(folder, count, kilobytes):
    """Each is the first with other values in its baskets, since uproot would take far longer."""
    folder.mkdir(parents=True)
    unused = np.random.default_rng(0).random((EVENTS, max(1, kilobytes * 1000 // 8 // EVENTS)))
    _save(folder / "0.root", events_of(0) | {"unused": unused})
    content = bytearray((folder / "0.root").read_bytes())
    places = [content.rindex(stored) for stored in _stored(events_of(0))]
    for number in range(1, count):
        for place, stored in zip(places, _stored(events_of(number)), strict=True):
            content[place : place + len(stored)] = stored
        (folder / f"{number}.root").write_bytes(content)
    return [f"{number}.root" for number in range(count)]


def write_as_one(path, count):
    each = [events_of(number) for number in range(count)]
    _save(path, {name: np.concatenate([events[name] for events in each]) for name in each[0]})
