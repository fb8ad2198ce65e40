"""A picture of each slice through a nodule, with its outline in the colour of the slice's probability."""

import math
import textwrap
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from NoduleClassifierLib.core.block import hu_around
from NoduleClassifierLib.core.finding import Finding, ModelInfo
from NoduleClassifierLib.core.volume import AIR_HU, Array, Scan
from NoduleClassifierLib.preprocessing.click_cube import resample
from NoduleClassifierLib.preprocessing.squares import window
from NoduleClassifierLib.reports.pictures.colors import LUNG_WINDOW_HU, OUTLINE_COLOR, probability_color
from NoduleClassifierLib.reports.text import (
    NO_SLICE_SCORES,
    describe_classes,
    describe_size,
    headline,
    percent,
)
from NoduleClassifierLib.storage.atomic import replacing

_CONTEXT_MM = 12.0
_TILE, _GAP, _CAPTION, _HEADER, _FOOTER = 196, 8, 30, 66, 130  # in pixels
_LEGEND = (320, 12)
_FEWEST_COLUMNS = 4
_LONGEST_NAME = 30


def write_picture(finding: Finding, model: ModelInfo, ct: Scan, path: Path) -> None:
    assert finding.outline and finding.size
    above, beside = np.ceil(_CONTEXT_MM / finding.outline.grid.spacing[1:]).astype(int).tolist()
    outline = finding.outline.padded((0, above, beside))
    gray = window(resample(hu_around(ct, outline.grid.corners(), 0), outline.grid, AIR_HU), LUNG_WINDOW_HU)
    sides_mm = (outline.grid.spacing * outline.grid.shape)[:0:-1]
    tile_width, tile_height = np.rint(_TILE * sides_mm / sides_mm.max()).astype(int).tolist()
    slices = np.flatnonzero(outline.voxels.any(axis=(1, 2))).tolist()
    columns = max(_FEWEST_COLUMNS, math.ceil(math.sqrt(1.6 * len(slices))))
    width, bottom = (
        columns * (_TILE + _GAP),
        _HEADER + math.ceil(len(slices) / columns) * (tile_height + _CAPTION),
    )
    sheet = Image.new("RGB", (width, bottom + _FOOTER), "white")
    for place, k in enumerate(slices):
        row, column = divmod(place, columns)
        middle, top = (
            round((column + 0.5) * (_TILE + _GAP)),
            _HEADER + row * (tile_height + _CAPTION) + _CAPTION,
        )
        z = outline.grid.to_lps([k, 0, 0])[2]
        score = min(finding.slices, key=lambda score: abs(score.position_mm - z), default=None)
        color = probability_color(score.probability) if score else np.array(OUTLINE_COLOR)
        sheet.paste(
            _tile(gray[k], outline.voxels[k], (tile_width, tile_height), color),
            (middle - tile_width // 2, top),
        )
        _write(
            sheet,
            f"z = {z:.1f} mm" + (f":  {percent(score.probability)}" if score else ""),
            middle,
            top - 19,
            14,
        )

    name = f"{finding.name[:_LONGEST_NAME]}{' (unconfirmed)' * finding.is_unconfirmed}"
    _write(sheet, f"{name}: {headline(finding, model)}", width // 2, 14, 17)
    _write(
        sheet,
        "; ".join(filter(None, (describe_classes(finding), describe_size(finding.size)))),
        width // 2,
        42,
        15,
    )
    _write(
        sheet,
        textwrap.fill(f"{finding.message} Model: {model.name}. {model.notice}".strip(), 120),
        width // 2,
        bottom + 62,
        12,
    )
    if finding.slices:
        _draw_legend(sheet, width // 2, bottom + 16)
    elif finding.probability is not None:
        _write(sheet, NO_SLICE_SCORES, width // 2, bottom + 24, 13)
    with replacing(path) as partial:
        sheet.save(partial, "PNG", compress_level=1)


def _tile(gray: Array, mask: Array, size: tuple[int, int], color: Array) -> Image.Image:
    """The line runs outside the nodule, with a white rim so that a dark colour shows on dark lung."""
    large, inside = (
        Image.fromarray(np.rint(255 * values).astype(np.uint8)).resize(size, Image.Resampling.BILINEAR)
        for values in (gray, mask)
    )
    rgb, nodule = np.array(large.convert("RGB")), np.asarray(inside) > 127
    rgb[ndimage.maximum_filter(nodule, 7) & ~nodule] = 255
    rgb[ndimage.maximum_filter(nodule, 5) & ~nodule] = np.rint(255 * color)
    return Image.fromarray(rgb)


def _draw_legend(sheet: Image.Image, middle: int, top: int) -> None:
    colors = np.rint(255 * probability_color(np.linspace(0, 1, _LEGEND[0]))).astype(np.uint8)
    left = middle - _LEGEND[0] // 2
    sheet.paste(Image.fromarray(colors[None]).resize(_LEGEND), (left, top))
    for x, words in (
        (left, "0%"),
        (middle, "Outline: each slice's probability"),
        (left + _LEGEND[0], "100%"),
    ):
        _write(sheet, words, x, top + _LEGEND[1] + 3, 12)


def _write(sheet: Image.Image, text: str, middle: int, top: int, size: int) -> None:
    ImageDraw.Draw(sheet).text((middle, top), text, "black", _font(size), anchor="ma", align="center")


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's has more scripts than Pillow's own. Importing the package for it would be slow."""
    package = find_spec("matplotlib")
    assert package and package.origin
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
