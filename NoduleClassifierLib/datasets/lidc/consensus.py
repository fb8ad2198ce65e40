"""From the readers' separate outlines to nodules, by the rules that pylidc has made customary."""

from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

import numpy as np
from matplotlib.path import Path as Polygon
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree, distance

from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.datasets.labels import Truth
from NoduleClassifierLib.datasets.lidc.database import AnnotatedScan, Annotation

_READERS = 4
_SHRINK, _SMALLEST_REACH = 0.9, 0.1


@dataclass(frozen=True, eq=False)
class LidcNodule:
    annotations: list[Annotation]
    corner: Array  # the scan's slice, row and column of the mask's first voxel
    mask: Array  # the voxels that at least half of the nodule's readers drew
    diameter_mm: float  # the mean of the readers' longest axial diameters

    @property
    def truth(self) -> Truth:
        rated = self.annotations[0].ratings
        ratings = {name: tuple(reading.ratings[name] for reading in self.annotations) for name in rated}
        return Truth(ratings=ratings.pop("malignancy"), characteristics=ratings)


def find_nodules(scan: AnnotatedScan) -> list[LidcNodule]:
    """From the feet up."""
    groups = sorted(_group(scan), key=lambda group: fmean(reading.points[:, 0].mean() for reading in group))
    return [_consensus(group, scan.pixel_mm) for group in groups]


def _group(scan: AnnotatedScan) -> list[list[Annotation]]:
    """Outlines that nearly touch are one nodule. The reach shrinks until no nodule has over four readers.

    As in pylidc, distances in voxels are compared with the slice thickness in millimetres.
    """
    annotations, reach = scan.annotations, scan.thickness_mm
    if not annotations:
        return []
    trees = [KDTree(annotation.points) for annotation in annotations]
    gaps = np.full((len(trees), len(trees)), np.inf)
    for (a, tree), (b, other) in combinations(enumerate(trees), 2):
        if np.maximum(tree.mins - other.maxes, other.mins - tree.maxes).max() <= reach:
            gaps[a, b] = tree.query(other.data, distance_upper_bound=reach + 1)[0].min()
    while True:
        count, group = connected_components(gaps <= reach, directed=False)
        reach *= _SHRINK
        if np.bincount(group).max() <= _READERS or reach < _SMALLEST_REACH:
            return [[annotations[i] for i in np.flatnonzero(group == n)] for n in range(count)]


def _consensus(group: list[Annotation], pixel_mm: float) -> LidcNodule:
    points = np.vstack([annotation.points for annotation in group])
    corner = points.min(0)
    votes = sum(_fill(annotation, corner, points.max(0) - corner + 1).astype(int) for annotation in group)
    longest = [
        max(distance.pdist(contour.pixels).max(initial=0) for contour in reading.contours)
        for reading in group
    ]
    return LidcNodule(group, corner, 2 * np.asarray(votes) >= len(group), round(fmean(longest) * pixel_mm, 3))


def _fill(annotation: Annotation, corner: Array, shape: Array) -> Array:
    """A contour's own pixels lie outside the nodule, a hole's too."""
    mask = np.zeros(shape, bool)
    for contour in sorted(annotation.contours, key=lambda contour: contour.is_hole):
        plane, outline = mask[contour.slice_index - corner[0]], contour.pixels - corner[1:]
        low, high = outline.min(0), outline.max(0)
        box = plane[low[0] : high[0] + 1, low[1] : high[1] + 1]
        inside = Polygon(outline - low).contains_points(np.indices(box.shape).reshape(2, -1).T)
        box[inside.reshape(box.shape)] = not contour.is_hole
        plane[tuple(outline.T)] = False
    return mask
