import tarfile
from pathlib import Path

from attobarn.analysis.report.tracing import latest_sound, trace
from attobarn.analysis.state.folder import Analysis
from attobarn.files import save

STORED = Path(__file__).parents[2] / "fixtures/analysis/format-1.tar.xz"


def test_a_quoted_cell_leads_to_its_table_and_the_view_to_nothing(tmp_path):
    with tarfile.open(STORED) as archive:
        archive.extractall(tmp_path, filter="data")
    [config] = tmp_path.rglob("analysis.yaml")
    analysis = Analysis(config.parent)
    round_ = latest_sound(analysis)
    template = '# A\nThe {{ view }} view: {{ cutflow.All.Events }}, {{ p4a.cutflow[-1, "Events"] }}'
    save(round_.folder / "note.json", round_.note.model_copy(update={"template": template}))

    [section] = trace(latest_sound(analysis), set()).sections
    counts = [analysis.passed(analysis.phase(p)).computed.outputs for p in ("4b", "4a")]
    now, before = (outputs.tables["cutflow"].rows[0][1] for outputs in counts)
    assert "".join(piece.text for piece in section.text) == f"The partial view: {now}, {before}"
    assert [(piece.output.id, piece.output.cell) for piece in section.text if piece.output] == [
        ("result-4b-cutflow", "cutflow[0][1]"),
        ("result-4a-cutflow", "cutflow[0][1]"),
    ]
