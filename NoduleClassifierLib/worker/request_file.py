"""A request in a file, written piece by piece so that a whole scan does not hold up Slicer's window."""

import pickle
from collections.abc import Iterator
from typing import BinaryIO

from NoduleClassifierLib.worker.messages import Request

_PIECE_BYTES = 2**24


def pieces_of(request: Request) -> Iterator[bytes | memoryview]:
    """Large arrays are not copied, and follow the rest."""
    arrays: list[pickle.PickleBuffer] = []

    def is_small(array: pickle.PickleBuffer) -> bool:
        if not (small := array.raw().nbytes < _PIECE_BYTES):
            arrays.append(array)
        return small

    body = pickle.dumps(request, 5, buffer_callback=is_small)
    yield pickle.dumps((body, [array.raw().nbytes for array in arrays]))
    for data in (array.raw() for array in arrays):
        yield from (data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES))


def read_request(file: BinaryIO) -> Request:
    body, sizes = pickle.load(file)
    return pickle.loads(body, buffers=[file.read(size) for size in sizes])
