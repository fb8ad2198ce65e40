"""Telling a mask's nodules from each other, and from specks."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.limits import MAX_MASK_PARTS
from NoduleClassifierLib.core.volume import Array, Volume

WIDEST_GAP_MM = 10.0  # between the parts of one nodule
_SPECK_SHARE = 0.1  # of the largest part nearby
_SMALLEST_NODULE_MM3 = 8.0  # a part that lies apart and is smaller is a speck, unless all are that small
_FEWEST_VOXELS = 3


@dataclass(frozen=True)
class MaskedNodule:
    mask: Volume  # trimmed, and without specks
    parts: int
    specks: Array  # the indices, in the whole mask, of the voxels that were left out

    def with_specks(self, whole: Volume) -> Volume:
        """So that its result can say what was not measured."""
        first = np.rint(whole.grid.to_index(self.mask.affine[:3, 3])).astype(int)
        return volume_of(np.vstack([np.argwhere(self.mask.voxels) + first, self.specks]), whole)


def nodules_in(mask: Volume) -> list[MaskedNodule]:
    """Parts within `WIDEST_GAP_MM` of each other are one nodule. Far specks go to the nearest one."""
    parts = _connected_parts(mask.voxels)
    if not parts:
        return []
    groups = _grouped(parts, mask.grid.spacing)
    sizes = [sum(map(len, group)) for group in groups]
    smallest = min(max(_SMALLEST_NODULE_MM3 / mask.grid.voxel_mm3, _FEWEST_VOXELS), max(sizes))
    nodules = [group for group, size in zip(groups, sizes, strict=True) if size >= smallest]
    kept = [[part for part in group if not _is_speck(part, group)] for group in nodules]
    specks = [[part for part in group if _is_speck(part, group)] for group in nodules]
    places = np.array([group[0][0] for group in nodules])
    for group in (group for group, size in zip(groups, sizes, strict=True) if size < smallest):
        specks[np.linalg.norm((places - group[0][0]) * mask.grid.spacing, axis=1).argmin()] += group
    return [
        MaskedNodule(
            volume_of(np.vstack(large), mask), len(large), np.vstack([np.empty((0, 3), int), *small])
        )
        for large, small in zip(kept, specks, strict=True)
    ]


def volume_of(indices: Array, mask: Volume) -> Volume:
    """A trimmed mask of these voxels of another."""
    first = indices.min(0)
    voxels = np.zeros(indices.max(0) - first + 1, bool)
    voxels[tuple((indices - first).T)] = True
    return Volume(voxels, mask.grid.affine_from(first))


def _is_speck(part: Array, group: list[Array]) -> bool:
    largest = max(map(len, group))
    return len(part) < min(max(_SPECK_SHARE * largest, _FEWEST_VOXELS), largest)


def _connected_parts(voxels: Array) -> list[Array]:
    """Each one's indices. Runs of slices are labelled apart, so a whole scan takes little memory."""
    used, parts = np.flatnonzero(voxels.any(axis=(1, 2))), list[Array]()
    for run in np.split(used, 1 + np.flatnonzero(np.diff(used) > 1)) if used.size else ():
        slab = Volume(voxels[run[0] : run[-1] + 1], np.eye(4)).trimmed()
        labels, count = ndimage.label(slab.voxels, np.ones((3, 3, 3)))
        if len(parts) + count > MAX_MASK_PARTS:
            message = f"The mask has over {MAX_MASK_PARTS:,} separate parts. Give one with only the nodules."
            raise InputError(message, Status.TOO_LARGE)
        corner = slab.affine[:3, 3].astype(int) + np.array([run[0], 0, 0])
        for label, box in enumerate(ndimage.find_objects(labels), 1):
            parts.append(np.argwhere(labels[box] == label) + corner + [axis.start for axis in box])
    return parts


def _grouped(parts: list[Array], spacing: Array) -> list[list[Array]]:
    if len(parts) == 1:
        return [parts]
    from scipy.cluster.hierarchy import DisjointSet  # these are slow to import, and few masks need them
    from scipy.spatial import KDTree

    reach = WIDEST_GAP_MM + spacing  # between the centres of voxels
    lows, highs = (
        np.array([end(part, axis=0) for part in parts]) * spacing / reach for end in (np.min, np.max)
    )
    groups = DisjointSet(range(len(parts)))
    for n, part in enumerate(parts):
        box_gaps = np.linalg.norm(np.maximum(lows[:n] - highs[n], lows[n] - highs[:n]).clip(0), axis=1)
        if near := np.flatnonzero(box_gaps <= 1).tolist():
            tree = KDTree(part * spacing / reach)
            for other in (other for other in near if not groups.connected(n, other)):
                if tree.query(parts[other] * spacing / reach, distance_upper_bound=1.001)[0].min() <= 1:
                    groups.merge(n, other)
    return [[parts[n] for n in sorted(group)] for group in groups.subsets()]
