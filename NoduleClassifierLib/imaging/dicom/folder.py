"""Finding the CT series among whatever a folder holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.imaging.dicom.images import CtImage, read_ct_image
from NoduleClassifierLib.imaging.dicom.series import DicomSeries
from NoduleClassifierLib.storage.files import files_below

_MOST_LISTED, _MOST_NEIGHBOURS = 12, 40
_FEWEST_SLICES = 4  # of a scan beside others; fewer are dose reports, key images or bolus tracking


def open_series(path: Path, wanted: str | None = None) -> DicomSeries:
    """The series in a folder and its subfolders, or the one that a file belongs to."""
    if path.is_dir():
        return series_among(files_below(path), path, wanted)
    given = read_ct_image(path)
    if not isinstance(given, CtImage):
        raise _no_ct(path, {given})
    if wanted and not _is_called(given, wanted):
        raise InputError(f"{path} is not of series {wanted}. Leave `series` out, or give its folder.")
    files = (file for folder in _folders_of(given) for file in sorted(folder.iterdir()))
    return series_among(files, path, given.series)


def series_among(files: Iterable[Path], where: Path, wanted: str | None = None) -> DicomSeries:
    by_uid, others = defaultdict[str, list[CtImage]](list), set()
    for file in files:
        if isinstance(image := read_ct_image(file.absolute()), CtImage):
            by_uid[image.series].append(image)
        else:
            others.add(image)
    if not (everything := list(by_uid.values())):
        raise _no_ct(where, others)
    if wanted:
        found = [images for images in everything if _is_called(images[0], wanted)]
    else:
        found = [images for images in everything if _slice_count(images) >= _FEWEST_SLICES] or everything
        found = [images for images in found if not images[0].is_projection] or found
    if len(found) == 1:
        return DicomSeries(found[0])
    problem = f"holds {len(found)} CT series" if found else f"has no series {wanted}"
    raise InputError(
        f"{where} {problem}. Choose with `series`, or give one file of it: {_listing(found or everything)}."
    )


def _folders_of(image: CtImage) -> Iterator[Path]:
    """Its own, and those beside it that begin or end with its series: media often split one by count."""
    yield (first := image.path.parent.resolve())
    with suppress(OSError):
        beside = list(islice(first.parent.iterdir(), _MOST_NEIGHBOURS + 1))
        for folder in beside if len(beside) <= _MOST_NEIGHBOURS else ():
            with suppress(OSError, InputError):
                ends = sorted(folder.iterdir()) if folder != first else []
                found = map(read_ct_image, ends[:1] + ends[-1:])
                if any(isinstance(end, CtImage) and end.series == image.series for end in found):
                    yield folder


def _is_called(image: CtImage, name: str) -> bool:
    return name.strip() in (image.series, image.series_number)


def _slice_count(images: list[CtImage]) -> int:
    return sum(image.count for image in images)


def _listing(series: list[list[CtImage]]) -> str:
    numbers = [images[0].series_number for images in series]
    entries = []
    for number, images in zip(numbers[:_MOST_LISTED], series, strict=False):
        name = number if number and numbers.count(number) == 1 else images[0].series
        try:
            grid = DicomSeries(images).grid
            size = f"{grid.shape[0]} slices, {grid.spacing[0]:.3g} mm apart"
        except InputError:
            size = "not usable"
        entries.append(f"{name} ({size}, as {images[0].path.name})")
    return "; ".join(entries + ["and more"] * (len(series) > _MOST_LISTED))


def _no_ct(path: Path, kinds: set[str]) -> InputError:
    found = f", and is not CT: it has only {', '.join(sorted(kinds - {''}))}" if any(kinds) else ""
    return InputError(
        f"{path} holds no CT slices{found}. Give an unpacked DICOM CT series, NIfTI, NRRD or MetaImage.",
        Status.UNREADABLE,
    )
