"""A picture of each slice through a nodule, with its outline and probability."""

import math
import textwrap
import warnings
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from NoduleClassifierLib.core.finding import Finding, ModelInfo
from NoduleClassifierLib.core.volume import AIR_HU, Array, Scan, Volume
from NoduleClassifierLib.preprocessing.squares import window
from NoduleClassifierLib.reports.pictures.colors import (
    LUNG_WINDOW_HU,
    OUTLINE_COLOR,
    TINT_OPACITY,
    probability_color,
)
from NoduleClassifierLib.reports.text import (
    NO_SLICE_SCORES,
    describe_classes,
    describe_size,
    headline,
    percent,
)
from NoduleClassifierLib.storage.atomic import replacing

_CONTEXT_MM = 12.0
_TILE_INCHES, _HEADER_INCHES, _FOOTER_INCHES = 1.8, 0.75, 1.15
_FEWEST_COLUMNS = 4
_LONGEST_NAME = 45
_CELL = np.array([1.04, 1.2])  # a tile with its gap and caption, in tile widths


def write_picture(finding: Finding, model: ModelInfo, ct: Scan, path: Path) -> None:
    assert finding.outline and finding.size
    above, beside = np.ceil(_CONTEXT_MM / finding.outline.grid.spacing[1:]).astype(int).tolist()
    outline = finding.outline.padded((0, above, beside))
    block = ct.crop(ct.grid.region(outline.grid.corners())).resampled(outline.grid, AIR_HU)
    mask = outline.voxels
    slices = np.flatnonzero(mask.any(axis=(1, 2)))
    columns = max(_FEWEST_COLUMNS, math.ceil(math.sqrt(1.6 * len(slices))))
    cells = _CELL * (columns, math.ceil(len(slices) / columns))
    width, height = cells * _TILE_INCHES + (0, _HEADER_INCHES + _FOOTER_INCHES)
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((0, _FOOTER_INCHES / height, 1, cells[1] * _TILE_INCHES / height))
    for place, k in enumerate(slices.tolist()):
        corner = _CELL * divmod(place, columns)[::-1] + (0.02, 0.16)
        _draw_slice(axes, corner[0], corner[1], block, mask, k, finding)
    axes.set(xlim=(0, cells[0]), ylim=(cells[1], 0))
    axes.set_axis_off()

    title = f"{finding.name[:_LONGEST_NAME]}{' (unconfirmed)' * finding.is_unconfirmed}: {headline(finding)}"
    figure.text(0.5, 1 - 0.3 / height, title, ha="center", size=12, weight="bold", parse_math=False)
    details = "; ".join(filter(None, (describe_classes(finding), describe_size(finding.size))))
    figure.text(0.5, 1 - 0.58 / height, details, ha="center", size=10, parse_math=False)
    notice = textwrap.fill(f"{finding.message} Model: {model.name}. {model.notice}".strip(), 120)
    figure.text(0.5, 0.08 / height, notice, ha="center", va="bottom", size=8, parse_math=False)
    if finding.slices:
        _draw_legend(figure, height)
    elif finding.probability is not None:
        figure.text(0.5, 0.75 / height, NO_SLICE_SCORES, ha="center", size=9)
    with replacing(path) as partial, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks
        figure.savefig(partial, dpi=110)


def _draw_slice(
    axes: Axes, left: float, top: float, block: Volume, mask: Array, k: int, finding: Finding
) -> None:
    size = block.grid.spacing[1:] * mask.shape[1:]
    tall, wide = size / size.max()
    left += (1 - wide) / 2
    extent = (left, left + wide, top + tall, top)
    rgb = np.repeat(window(block.voxels[k, :, :, None], LUNG_WINDOW_HU), 3, axis=2)
    z = block.grid.to_lps([k, 0, 0])[2]
    caption = f"z = {z:.1f} mm"
    if finding.slices:
        probability = min(finding.slices, key=lambda score: abs(score.position_mm - z)).probability
        rgb[mask[k]] += TINT_OPACITY * (probability_color(probability) - rgb[mask[k]])
        caption += f":  {percent(probability)}"
    axes.imshow(rgb, extent=extent, interpolation="bilinear")
    axes.contour(mask[k], [0.5], extent=extent, origin="upper", colors=[OUTLINE_COLOR], linewidths=0.9)
    axes.text(left + wide / 2, top - 0.03, caption, ha="center", size=9)


def _draw_legend(figure: Figure, height: float) -> None:
    scale = ScalarMappable(Normalize(0, 100), ListedColormap(probability_color(np.linspace(0, 1, 256))))
    place = figure.add_axes((0.3, 0.98 / height, 0.4, 0.1 / height))
    bar = figure.colorbar(scale, cax=place, orientation="horizontal", format="{x:.0f}%")
    bar.set_label("Probability of each slice", size=8)
    place.tick_params(labelsize=8)
