"""Volumes and ROIs as JSON, for the worker and the scene, and their digest."""

import base64
import hashlib
import zlib
from dataclasses import asdict
from typing import Any

import numpy as np

from NoduleClassifierLib.core.marks import Box, Mark, Mask, Point, as_position
from NoduleClassifierLib.core.volume import Volume


def volume_header(volume: Volume) -> dict[str, Any]:
    return {"dtype": volume.voxels.dtype.str, "shape": volume.voxels.shape, "affine": volume.affine.tolist()}


def volume_from_bytes(header: dict[str, Any], voxels: bytes) -> Volume:
    return Volume(np.frombuffer(voxels, header["dtype"]).reshape(header["shape"]), np.array(header["affine"]))


def volume_to_json(volume: Volume) -> dict[str, Any]:
    """For masks, which compress to almost nothing."""
    packed = zlib.compress(volume.voxels.tobytes(), level=1)
    return volume_header(volume) | {"voxels": base64.b64encode(packed).decode()}


def volume_from_json(document: dict[str, Any]) -> Volume:
    return volume_from_bytes(document, zlib.decompress(base64.b64decode(document["voxels"])))


def roi_to_json(mark: Mark) -> dict[str, Any]:
    return (
        {"name": mark.name, "mask": volume_to_json(mark.volume)} if isinstance(mark, Mask) else asdict(mark)
    )


def roi_from_json(document: dict[str, Any]) -> Mark:
    name = document["name"]
    if "mask" in document:
        return Mask(volume_from_json(document["mask"]), name)
    if "position" in document:
        return Point(as_position(document["position"]), name)
    x, y, z = map(as_position, document["axes"])
    return Box(as_position(document["center"]), as_position(document["size"]), (x, y, z), name)


def digest(block: Volume, mark: Mark) -> str:
    """Changes with the voxels and, beyond a micrometre, with the geometry. Names do not count."""
    volumes = [block, mark.volume] if isinstance(mark, Mask) else [block]
    geometry = [np.append(volume.affine, volume.voxels.shape) for volume in volumes]
    if not isinstance(mark, Mask):
        geometry.append(mark.corners() if isinstance(mark, Box) else np.array(mark.position))
    checksum = hashlib.sha256()
    for volume in volumes:
        checksum.update(volume.voxels.tobytes())
    for numbers in geometry:
        checksum.update(np.rint(numbers * 1000).astype("<i8").tobytes())
    return checksum.hexdigest()[:32]
