"""What a matplotlib figure shows. The PNG keeps this, and audits/figures.py judges it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.path import Path
from matplotlib.transforms import Bbox

# A legend's entry may be grazed by this share of its height.
GRAZE = 0.2


def _label(ax: Any, which: str) -> str | None:
    """None if the axis needs none: it is hidden, or its ticks are names."""
    axis = getattr(ax, f"{which}axis")
    ticks = [each for each in axis.get_ticklabels() if each.get_visible() and each.get_text()]
    if not (ax.axison and axis.get_visible()):
        return None
    if own := axis.get_label_text().strip():
        return str(own)
    named = any(tick.get_text()[0].isalpha() for tick in ticks)
    chosen = not type(axis.get_major_formatter()).__name__.startswith(("Scalar", "Log"))
    if not ticks or named or chosen:
        return None
    shared = list(getattr(ax, f"get_shared_{which}_axes")().get_siblings(ax))
    if which == "y":  # Panels of one size often have one label between them.
        size = ax.bbox.size.round().tolist()
        shared += [each for each in ax.figure.axes if each.bbox.size.round().tolist() == size]
    others = [getattr(each, f"get_{which}label")() for each in shared]
    others += [getattr(ax.figure, f"get_sup{which}label")()]
    return None if any(others) or ax.get_label() in ("<colorbar>", "inset_axes") else ""


def _touches(ax: Any, box: Any) -> bool:
    """Whether data lie in a box. Lines and shades across the whole plot are not data."""
    if (box := Bbox.intersection(box, ax.bbox)) is None:
        return False

    def crossed(path: Any, transform: Any, filled: bool = False) -> bool:
        placed = transform.transform_path(path)
        return len(path) > 1 and bool(placed.intersects_bbox(box, filled=filled))

    def dotted(points: Any) -> bool:
        return len(points) > 0 and box.count_contains(ax.transData.transform(points)) > 0

    for line in (each for each in ax.lines if each.get_visible()):
        if line.get_transform() == ax.transData:
            joined = line.get_linestyle() != "None"
            if crossed(line.get_path(), ax.transData) if joined else dotted(line.get_xydata()):
                return True
    for patch in (each for each in ax.patches if each.get_visible()):
        is_data = patch.get_data_transform() == ax.transData
        if is_data and crossed(patch.get_path(), patch.get_transform(), patch.get_fill()):
            return True
    for many in (each for each in ax.collections if each.get_visible()):
        if isinstance(many, PathCollection) and dotted(many.get_offsets()):
            return True
        if isinstance(many, (LineCollection, PolyCollection)) and (
            many.get_transform() == ax.transData
        ):
            paths: list[Path] = list(many.get_paths())
            if any(crossed(p, ax.transData, isinstance(many, PolyCollection)) for p in paths):
                return True
    return False


def _covering(fig: Any, legends: list[Any]) -> Iterator[str]:
    """The entries of the legends that lie on data."""
    renderer = RendererAgg(1, 1, fig.dpi)
    for legend in legends:
        legend.draw(renderer)  # This places its entries.
        for text in legend.get_texts():
            box = text.get_window_extent(renderer)
            box = box.padded(-GRAZE * min(box.height, box.width))
            # The entry's symbol stands to the left of its text.
            symbol = legend.handlelength + legend.handletextpad
            left = box.x0 - symbol * text.get_fontsize() * fig.dpi / 72
            box = Bbox.from_extents(left, box.y0, box.x1, box.y1)
            if any(_touches(ax, box) for ax in fig.axes if ax.get_visible()):
                yield text.get_text()


def describe(fig: Any) -> dict[str, Any]:
    axes = [ax for ax in fig.axes if ax.get_visible()]
    legends = [*fig.legends, *(ax.get_legend() for ax in axes)]
    legends = [each for each in legends if each and each.get_visible()]
    texts = [*fig.texts, *(text for ax in axes for text in ax.texts)]
    texts += [text for each in legends for text in (each.get_title(), *each.get_texts())]
    written = [text.get_text() for text in texts if text.get_visible()]
    written += [ax.get_title(place) for ax in axes for place in ("left", "center", "right")]
    labels = [(which, _label(ax, which)) for ax in axes if ax.has_data() for which in "xy"]
    return {
        "axes": [pair for pair in labels if pair[1] is not None],
        "texts": list(dict.fromkeys(filter(None, written))),
        "covering": list(_covering(fig, legends)),
    }
