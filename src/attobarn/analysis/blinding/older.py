"""Work on views that an older attobarn built. Today's take more precautions, and so differ."""

import json
import shutil

from attobarn.analysis.blinding import inputs
from attobarn.analysis.data.samples import View
from attobarn.analysis.state.folder import Analysis, Round
from attobarn.files import save


def _has_precautions(analysis: Analysis, view: View) -> bool:
    return any(sample.report.notices for sample in analysis.views(view).samples.values())


def lend_view(analysis: Analysis, fresh: Analysis, view: View) -> bool:
    """Give `fresh` the stored view in place of its own, if that one can no longer be built."""
    stored, built = analysis.root.absolute() / "views" / view, fresh.root / "views" / view
    record = stored.with_suffix(".json")
    if view == "full" or not (record.is_file() and stored.is_dir()):
        return False
    is_lost = inputs.is_old(analysis.views(view)) and _has_precautions(fresh, view)
    if not is_lost or inputs.stale_views(analysis, ["blinded"]):
        return False
    lent = fresh.views(view).model_copy(update={"samples": analysis.views(view).samples})
    shutil.rmtree(built)
    built.symlink_to(stored)
    save(built.with_suffix(".json"), lent)
    return True


def saw_lost_views(round_: Round, fresh: Analysis) -> bool:
    """Whether a round was given other rows or values than `fresh` can give it."""
    is_old = json.loads((round_.folder / "computed.json").read_bytes()).get("format") == 1
    hiding = (view for view in round_.phase.views if view != "full")
    return is_old and any(_has_precautions(fresh, view) for view in hiding)
