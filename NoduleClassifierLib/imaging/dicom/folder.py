"""Finding the CT series among whatever a folder holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.volume import Grid, Volume
from NoduleClassifierLib.imaging.dicom.images import CtImage, read_ct_image
from NoduleClassifierLib.imaging.dicom.series import DicomSeries
from NoduleClassifierLib.storage.files import files_below

_MOST_LISTED, _MOST_NEIGHBOURS = 12, 40
_AXIAL_COSINE = 0.85
_FEWEST_SLICES = 4  # of a scan beside others; fewer are dose reports, key images or bolus tracking


def open_series(path: Path, wanted: str | None = None) -> DicomSeries:
    """The series in a folder and its subfolders, or the one that a file belongs to."""
    if path.is_dir():
        return series_among(files_below(path), path, wanted)
    if path.name.upper() == "DICOMDIR":  # it lists the files below it
        return open_series(path.parent, wanted)
    given = read_ct_image(path)
    if not isinstance(given, CtImage):
        raise _no_ct(path, {given})
    if wanted and not _is_called(given, wanted):
        raise InputError(f"{path} is not of series {wanted}. Leave `series` out, or give its folder.")
    files = (file for folder in _folders_of(given) for file in sorted(folder.iterdir()))
    acquisition = (wanted or "").partition(":")[2]
    return series_among(files, path, f"{given.series}:{acquisition}")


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
        found = [
            chosen
            for images in everything
            if (chosen := [image for image in images if _is_called(image, wanted, with_acquisition=True)])
        ]
    else:
        found = [images for images in everything if _slice_count(images) >= _FEWEST_SLICES] or everything
        found = [images for images in found if not images[0].is_projection] or found
    if len(found) == 1:
        return DicomSeries(found[0])
    problem = f"holds {len(found)} CT series" if found else f"has no series {wanted}"
    raise InputError(
        f"{where} {problem}. Choose with `series`, or give one file of it: {_listing(found or everything)}"
    )


def series_holding(ct: Volume, candidates: Iterable[Iterable[str]]) -> DicomSeries | None:
    """The first of these lists of files that the CT was read from."""
    for files in candidates:
        with suppress(InputError, OSError):
            if (series := series_among(map(Path, dict.fromkeys(files)), Path())).holds(ct):
                return series
    return None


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


def _is_called(image: CtImage, name: str, *, with_acquisition: bool = False) -> bool:
    """By its series' number or UID, which a colon and its acquisition's number may follow."""
    series, _, acquisition = (part.strip() for part in name.partition(":"))
    return series in (image.series, image.series_number) and (
        not with_acquisition or acquisition in ("", image.acquisition)
    )


def _slice_count(images: list[CtImage]) -> int:
    return sum(image.count for image in images)


def _listing(series: list[list[CtImage]]) -> str:
    numbers = [images[0].series_number for images in series]
    entries, axial = [], dict[str, Grid]()
    for number, images in zip(numbers[:_MOST_LISTED], series, strict=False):
        name = number if number and numbers.count(number) == 1 else images[0].series
        try:
            grid = DicomSeries(images).grid
            size = f"{grid.shape[0]} slices, {grid.spacing[0]:.3g} mm apart"
            axial |= {name: grid} if abs(images[0].frames[0].normal[2]) > _AXIAL_COSINE else {}
        except InputError:
            size = "not usable"
        entries.append(f"{name} ({size}, as {images[0].path.name})")
    is_complete = len(series) <= _MOST_LISTED
    best = _plainly_best(axial) if is_complete and len(series) > 1 else None
    hint = (
        f" Series {best} has the thinnest axial slices through the whole length, so it is the one to read."
        if best
        else ""
    )
    return "; ".join(entries + ["and more"] * (not is_complete)) + f".{hint}"


def _plainly_best(axial: Mapping[str, Grid]) -> str | None:
    lengths = {name: grid.shape[0] * grid.spacing[0] for name, grid in axial.items()}
    whole = sorted(
        (axial[name].spacing[0], name) for name, mm in lengths.items() if mm >= 0.8 * max(lengths.values())
    )
    return whole[0][1] if whole and all(spacing >= 1.2 * whole[0][0] for spacing, _ in whole[1:]) else None


def _no_ct(path: Path, kinds: set[str]) -> InputError:
    found = f", and is not CT: it has only {', '.join(sorted(kinds - {''}))}" if any(kinds) else ""
    return InputError(
        f"{path} holds no CT slices{found}. Give a DICOM CT series, NIfTI, NRRD or MetaImage.",
        Status.UNREADABLE,
    )
