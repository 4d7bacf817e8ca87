import gzip

import pytest
from support.views import FACTOR, build

from attobarn.errors import UsageError

HEAD = """<LesHouchesEvents version="3.0">
<header>
# Number of Events: 777
<initrwgt><weight id="up">scale</weight></initrwgt>
</header>
<init>
2212 2212 6.5e3 6.5e3 0 0 1 1 -4 1
777.0 7.77 777.0 5
</init>
"""
END = "</LesHouchesEvents>\n"
WINDOW = "any((id == 23) & (121 < m) & (m < 130))"


def event(mass):
    return f"""<event number="777">
 2 5 1.0 91.0 -1.0 0.118
 21 -1 0 0 501 502 0.0 0.0 6.1D+01 61.0 0.0 0.0 9.0
 23 1 1 1 0 0 1.5 -2.5 3.0 200.0 {mass} 0.0 9.0
# event 777
<rwgt>
<wgt id='up'>1.25</wgt>
</rwgt>
</event>
"""


def view(folder, content, name="a.lhe", **settings):
    (folder / name).write_bytes((gzip.compress if ".gz" in name else bytes)(content.encode()))
    output, report = build(folder, folder / name, **settings)
    if report.withheld:
        return None
    return (gzip.decompress if ".gz" in name else bytes)((output / name).read_bytes()).decode()


@pytest.mark.parametrize("name", ["a.lhe", "a.lhe.gz"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_view_has_no_trace_of_hidden_events(tmp_path, name, ending):
    whole = HEAD + event(91.25) + event(125.0) + event("NaN") + END + "777 events\n"
    blinded = view(tmp_path, whole.replace("\n", ending), name, blind=WINDOW)
    assert blinded == view(tmp_path, HEAD + event(91.25) + END, blind=WINDOW)
    assert blinded.count("<event>") == 1 and " 91.25 " in blinded and "777" not in blinded
    assert "<wgt id='up'>1.25" in blinded and '<weight id="up">' in blinded


def test_a_narrowed_simulation_keeps_its_header(tmp_path):
    whole = HEAD + event(91.25) + event(125.0) + END
    narrowed = view(tmp_path, whole, kind="mc", preselect=WINDOW)
    assert narrowed.split() == (HEAD + event(125.0) + END).split()


def test_momenta_are_scaled(tmp_path):
    scaled = view(tmp_path, HEAD + event(91.2512) + END, blind={"scale": ["m"], "within": 0.02})
    cells = next(line for line in scaled.splitlines() if line.startswith("23 ")).split()
    assert float(cells[10]) == pytest.approx(91.2512 * FACTOR, abs=1e-4) and cells[9] == "200.0"


def test_event_groups_are_withheld(tmp_path):
    grouped = f"{HEAD}<eventgroup>\n{event(91)}{event(125)}</eventgroup>\n{END}"
    assert view(tmp_path, grouped, blind=WINDOW) is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEAD + event(125), "cut short"),
        (HEAD + event(125).replace(" 2 5 ", " 1 5 ") + END, "event at line 10"),
        (HEAD + event(125).replace(" 2 5 ", " 3 5 ") + END, "event at line 10"),
        (HEAD + event("") + END, "a line of 13"),
        (HEAD + event("*****") + END, "numbers where they belong"),
        (HEAD + event(91).replace("</event>", "") + event(125) + END, "line 19 has an event tag"),
        ((HEAD + event(125) + END) * 2, "out of place"),
        (event(125), "no <init>"),
    ],
    ids=range(8),
)
def test_doubtful_files_are_refused(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        view(tmp_path, content, blind=WINDOW)


def test_columns_cannot_be_dropped(tmp_path):
    with pytest.raises(UsageError, match="Remove `columns:`"):
        view(tmp_path, HEAD + END, columns=["px"])


@pytest.mark.parametrize(
    ("name", "events"), [("powheg-box-v2-Z.lhe", 100), ("madgraph5-3.5.8-pp_to_jj.lhe.gz", 1000)]
)
def test_real_files_are_split_by_a_region(open_data, tmp_path, name, events):
    source = open_data(f"format_samples/pylhe-testfile-{name}")
    halves = [build(tmp_path, source, blind=f"px[2] {sign} 0")[1].profile for sign in "<>"]
    assert all(half.rows for half in halves) and sum(half.rows for half in halves) == events
