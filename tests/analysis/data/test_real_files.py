"""Files as experiments write them, through `preview` and its blinded view."""

import re
from functools import lru_cache
from itertools import pairwise

import awkward as ak
import numpy as np
import pytest
import uproot
from support.needs import exhaustive
from support.views import build

import attobarn
from attobarn.analysis import preview
from attobarn.sandbox import Mount, Sandbox
from attobarn.sandbox.images import build_image

pytestmark = [pytest.mark.thorough, pytest.mark.xdist_group("real files")]

MUONS = "Run2012BC_DoubleMuParked_Muons_1000evts_rntuple_v1-0-0-0.root"
PHYSLITE_RNTUPLE = "lhc_formats/uproot-physlite-rntuple_v1-0-0-0.root"
# Lists that are filled with their entry's number would count the hidden events, so views lack them.
COUNTERS = {
    "format_samples/uproot-small-flat-tree.root": "Array|Slice",
    "format_samples/uproot-nesteddirs.root": "evt/(Array|Slice|StlVec)",
    "root_files/uproot-issue513.root": "Event/Event.Number",
}
# For each sample its tree, and the column whose highest values are hidden.
SAMPLES = {
    "lhc_formats/PHYSLITE_example.root": ("CollectionTree", "AnalysisJetsAuxDyn.pt"),
    PHYSLITE_RNTUPLE: ("EventData", "AnalysisJetsAuxDyn:pt"),
    "lhc_formats/nano_dimuon.root": ("Events", "MET_pt"),
    "lhc_formats/nano_dy.root": ("Events", "MET_pt"),
    "lhc_formats/nano_dy_empty.root": ("Events", "MET_pt"),
    "lhc_formats/nano_dy_rntuple.root": ("Events", "MET_pt"),
    "lhc_formats/nano_tt_v15.root": ("Events", "Jet_pt"),
    "lhc_formats/treemaker.root": ("PreSelection", "MET"),
    "lhc_formats/treemaker_rntuple.root": ("PreSelection", "MET"),
    "root_files/uproot-from-geant4.root": ("HitStrips", "Energy"),
    "root_files/uproot-issue513.root": ("Delphes", "Jet.PT"),
    "root_files/uproot-issue-513.root": ("TrkAnaNeg/trkana", "deent.mom"),
    "root_files/uproot-issue-816.root": ("AnalysisMiniTree", "offline_pv_z"),
    "root_files/uproot-issue57.root": ("outtree", "sel_lep.fE"),
    "root_files/uproot-issue187.root": ("fTreeV0", "V0s.fV0pt"),
    "root_files/uproot-issue283.root": ("sn_all", "data"),
    "atlas_zz/skim.Data*.root": ("mini", "met_et"),
    "atlas_zz/skim.mc*.root": ("mini", "met_et"),
    f"format_samples/{MUONS}": ("Events", "Muon_pt"),
    "format_samples/nanoAOD_2015_CMS_Open_Data_ttbar.root": ("Events", "MET_pt"),
    "format_samples/uproot-HZZ.root": ("events", "Muon_E"),
    "format_samples/uproot-issue31.root": ("T", "size"),
    "format_samples/uproot-nesteddirs.root": ("three/tree", "F64"),
    "format_samples/uproot-small-flat-tree.root": ("tree", "Float64"),
}
# Each has a thousand branches, and a layout that another sample has too.
FURTHER = re.compile("physlite-rntuple|nano_dy.root|nano_tt|treemaker_rntuple|ttbar")

# The event numbers of the samples whose events can have several rows.
NUMBERS = {
    "root_files/uproot-from-geant4.root": "Event",
    "root_files/uproot-issue-513.root": "evtinfo.eventid",
}


@lru_cache(maxsize=1)
def opened(path, tree):
    return uproot.open(path)[tree]


def highest(tree, column):
    """Each row's largest value."""
    names = [key for key in tree.keys(recursive=True) if key.rpartition("/")[2] == column]
    if not names:
        name, field = column.split(".")
        values = tree[name if name in tree else f"{name}."].array()[field]
    else:
        values = tree[names[0]].array()
    is_list = values.ndim > 1
    return ak.to_numpy(ak.fill_none(ak.max(values, axis=1), 0) if is_list else values), is_list


def previewed(folder, **sample):
    samples = {"data": {"kind": "data", **sample}}
    return attobarn.preview_analysis(
        "What?", name="real", type="search", model="ollama", base_dir=folder, samples=samples
    ).samples["data"]


def stored(branch):
    """The bytes of each entry."""
    entries = []
    for basket in map(branch.basket, range(branch.num_baskets)):
        data, edges = basket.data.tobytes(), basket.byte_offsets
        if edges is None:
            edges = np.linspace(0, len(data), basket.num_entries + 1).round().astype(int)
        entries += [data[start:stop] for start, stop in pairwise(edges)]
    return entries


@pytest.fixture(scope="module")
def views(containers, open_data, tmp_path_factory):
    """A sample's files, each with its view and the rows that it should have; and the report.

    The worker runs in this process, which saves a container and its imports for each sample.
    """
    folder, made = tmp_path_factory.mktemp("real"), {}

    def view(sample):
        if sample in made:
            return made[sample]
        (tree, column), (place, pattern) = SAMPLES[sample], sample.split("/")
        files, reports = sorted(open_data(place).glob(pattern)), []
        found = {file: highest(opened(file, tree), column) for file in files}
        values = np.concatenate([each for each, _ in found.values()])
        limit = float(np.quantile(values, 0.7, method="lower")) if len(values) else 50.0
        blind = f"column({column!r}) > {limit!r}"
        settings = {"tree": tree, "blind": f"any({blind})" if found[files[0]][1] else blind}

        def keeping(name, declared, sources, *more, **options):
            given = declared.model_dump(exclude={"files"})
            output, report = build(folder, list(sources.values()), **given)
            for file in sources.values():
                (output / file.name).rename(folder / file.name)
            reports.append(report)
            return report

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(preview, "build_views", keeping)
            shown = previewed(folder / "analyses", files=list(map(str, files)), **settings)
        assert len(reports) == 1 and not reports[0].profile.unread
        assert shown.columns
        rows = {file: (folder / file.name, each <= limit) for file, (each, _) in found.items()}
        return made.setdefault(sample, (rows, reports[0]))

    return view


@pytest.mark.parametrize("sample", [exhaustive(s) if FURTHER.search(s) else s for s in SAMPLES])
def test_a_view_equals_its_original_outside_the_region(views, sample):
    rows, report = views(sample)
    for file, (view, keep) in rows.items():
        old, new = (opened(path, SAMPLES[sample][0]) for path in (file, view))
        if sample in NUMBERS:
            events, _ = highest(old, NUMBERS[sample])
            keep = ~np.isin(events, events[~keep])
        assert new.num_entries == keep.sum() and (keep.any() or "empty" in sample)
        if isinstance(old, uproot.TTree):
            counters = [key for key in old.iterkeys() if re.match(COUNTERS.get(sample, "$"), key)]
            assert new.keys() == [key for key in old.iterkeys() if key not in counters]
            assert all(key.rpartition("/")[2] in "".join(report.notices) for key in counters)
            kept_branches = (branch for key, branch in old.iteritems() if key not in counters)
            for before, after in zip(kept_branches, new.itervalues(), strict=True):
                assert (after.title, after.classname) == (before.title, before.classname)
                kept = [entry for entry, k in zip(stored(before), keep, strict=False) if k]
                renumbered = any(before.name in name for name in report.renumbered)
                assert stored(after) == kept or renumbered, before.name
        else:
            before, after = old.arrays(), new.arrays()
            for name in set(before.fields) - set(after.fields):
                is_listed = any(name in warning for warning in report.warnings)
                assert name.startswith("_collection") or is_listed
            for name in set(after.fields) - set(report.renumbered):
                assert repr(after[name].to_list()) == repr(before[name][keep].to_list()), name


@pytest.mark.parametrize(
    ("name", "blind", "events"),
    [
        ("powheg-box-v2-Z.lhe", "scale > 20", 100),
        ("madgraph5-3.5.8-pp_to_jj.lhe.gz", "scale > 30", 1000),
        ("hpcgen.hdf5", "any(e > 1000)", 100),
    ],
)
def test_generators_files_are_previewed(containers, open_data, tmp_path, name, blind, events):
    files = [str(open_data(f"format_samples/pylhe-testfile-{name}"))]
    shown = previewed(tmp_path, files=files, blind=blind)
    assert events / 10 < shown.events < events and "px" in shown.columns


COFFEA = """
import sys, warnings, awkward as ak
from coffea import nanoevents
warnings.simplefilter("ignore")
def check(name, tree, schema, keep, *questions):
    old, new = (
        nanoevents.NanoEventsFactory.from_root(
            {f"{folder}/{name}": tree}, schemaclass=getattr(nanoevents, schema)
        ).events()
        for folder in ("/job/original", "/job/view")
    )
    assert sorted(old.fields) == sorted(new.fields), name
    for question in questions:
        before, after = (eval(question, {"e": events, "ak": ak}) for events in (old, new))
        assert ak.count(after) and before[keep].to_list() == after.to_list(), (name, question)
"""
NANO = ("NanoAODSchema", "e.Jet.pt", "e.Muon.matched_jet.eta", "ak.num(e.Muon)")
QUESTIONS = {
    "nano_dimuon.root": NANO,
    "nano_dy_rntuple.root": NANO,
    "PHYSLITE_example.root": ("PHYSLITESchema", "e.Jets.pt", "e.Electrons.trackParticles.d0"),
    "treemaker.root": ("TreeMakerSchema", "e.Jets.pt", "e.JetsAK8.subjets.pt", "e.MET"),
}


def test_coffea_reads_a_view_as_it_reads_the_original(views):
    script = COFFEA
    for name, (schema, *questions) in QUESTIONS.items():
        [(original, (view, keep))] = views(sample := f"lhc_formats/{name}")[0].items()
        script += f"check(*{(name, SAMPLES[sample][0], schema, keep.tolist(), *questions)!r})\n"
    mounts = [Mount(original.parent, "/job/original"), Mount(view.parent, "/job/view")]
    sandbox = Sandbox(build_image("analysis"), mounts)
    outcome, printed = sandbox.capture("python -", stdin=script.encode(), timeout=600)
    assert not outcome.status, printed.decode()
