"""A request in a file, written piece by piece so that a whole scan does not hold up Slicer's window."""

import io
import pickle
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from NoduleClassifierLib.worker.messages import Request

_PIECE_BYTES = 2**24


def pieces_of(request: Request) -> Iterator[bytes | memoryview]:
    """Large arrays are not copied, and follow the rest."""
    arrays: list[pickle.PickleBuffer] = []

    def is_small(array: pickle.PickleBuffer) -> bool:
        if not (small := array.raw().nbytes < _PIECE_BYTES):
            arrays.append(array)
        return small

    pickler = pickle.Pickler(body := io.BytesIO(), 5, buffer_callback=is_small)
    # A crop is a view into the scan, which NumPy would pickle many times as slowly.
    pickler.dispatch_table = {np.ndarray: lambda array: np.ascontiguousarray(array).__reduce_ex__(5)}
    pickler.dump(request)
    yield pickle.dumps((body.getvalue(), [array.raw().nbytes for array in arrays]))
    for data in (array.raw() for array in arrays):
        yield from (data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES))


def read_request(file: BinaryIO) -> Request:
    body, sizes = pickle.load(file)
    return pickle.loads(body, buffers=[file.read(size) for size in sizes])
