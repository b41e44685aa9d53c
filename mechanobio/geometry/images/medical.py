"""A scan in NIfTI, NRRD, MetaImage or DICOM, through SimpleITK."""

import gzip
import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from mechanobio.core.units import Unit
from mechanobio.geometry.images.stack import Stack, check_memory, choose_series

_NRRD_UNIT = re.compile(rb'\n(?:space )?units: *"([^"]+)"')
_DICOM_SERIES, _DESCRIPTION = "0020|000e", "0008|103e"
_DICOM_SPACINGS = ("0028|0030", "0008|9205")  # the second marks a file that has one for each frame


def read_medical(path: Path, number: int | None) -> Stack:
    """With its axes exchanged and reversed to lie nearest to left, posterior and superior."""
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        files = _dicom_series(path, number) if path.is_dir() else [str(path)]
        header = _header(files[0])
        if header.GetNumberOfComponents() > 1 or np.prod(header.GetSize()[3:]) > 1:
            raise ValueError(
                "it has several values a voxel; save one grey volume, or one layer of labels"
            )
        if not path.is_dir():
            choose_series(files, [path.name], number)
            _check_whole(path, header)
        size = sitk.Image([1, 1], header.GetPixelID()).GetSizeOfPixelComponent()
        check_memory((len(files), *header.GetSize()[::-1])[len(files) == 1 :], 2 * size)
        image = _volume(files)
    except RuntimeError:  # whose text names ITK's source, and often a wrong cause
        raise ValueError(
            "it is damaged or cut short, or is no TIFF, NIfTI, NRRD or DICOM"
        ) from None

    axes, left = np.reshape(image.GetDirection(), (3, 3)), []
    if not np.allclose(axes.T @ axes, np.eye(3), atol=0.01):
        raise ValueError("its slices are sheared, as by a tilted gantry; resample it")
    if (tilt := np.degrees(np.arccos(np.abs(axes).max(axis=0).min().clip(max=1)))) > 0.1:
        left.append(f"a tilt of {tilt:.2g} degrees, as its own voxels are the grid")
    spacing = np.array([float(f"{each:.7g}") for each in image.GetSpacing()])
    corner = np.array(image.GetOrigin()) @ axes / spacing - 0.5
    values = sitk.GetArrayFromImage(image)
    voxel = spacing * _millimetres_per_unit(path, header)
    return Stack(values.shape, values.__getitem__, voxel, corner, left)


def _header(file: str) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetFileName(file)
    reader.ReadImageInformation()
    return reader


def _dicom_series(folder: Path, number: int | None) -> list[str]:
    find = sitk.ImageSeriesReader.GetGDCMSeriesFileNames
    every = [find(str(folder), id) for id in sitk.ImageSeriesReader.GetGDCMSeriesIDs(str(folder))]
    if not every:
        raise ValueError("the folder has no TIFF or DICOM files")
    headers = [_header(files[0]) for files in every]
    titles = [
        h.GetMetaData(_DESCRIPTION) if h.HasMetaDataKey(_DESCRIPTION) else "" for h in headers
    ]
    names = [
        f"{title} {len(files)} files".strip() for title, files in zip(titles, every, strict=True)
    ]
    return choose_series(every, names, number)


def _volume(files: list[str]) -> sitk.Image:
    if len(files) == 1:
        image = sitk.ReadImage(files[0])
        image = sitk.JoinSeries(image) if image.GetDimension() == 2 else image
        image = image[:, :, :, 0] if image.GetDimension() == 4 else image
        return image if image.GetDepth() == 1 else sitk.DICOMOrient(image)
    reader = sitk.ImageSeriesReader()
    reader.SetFileNames(files)
    reader.ForceOrthogonalDirectionOff()
    reader.SetOutputPixelType(sitk.sitkFloat32)  # each slice may have a scale of its own
    image = reader.Execute()
    normal = np.reshape(_header(files[0]).GetDirection(), (3, 3))[:, 2]
    heights, names = zip(*sorted((normal @ _header(f).GetOrigin(), f) for f in files), strict=True)
    steps = np.diff(heights)
    if (uneven := np.abs(steps - np.median(steps)) >= 0.1 * np.median(steps)).any():
        before, after = (Path(file).name for file in names[uneven.argmax() :][:2])
        raise ValueError(
            f"{before} and {after} are {steps[uneven][0]:.4g} mm apart, and most slices "
            f"{np.median(steps):.4g}, so one is missing, damaged or repeated"
        )
    return sitk.DICOMOrient(image)


def _check_whole(path: Path, header: sitk.ImageFileReader) -> None:
    """ITK fills a NIfTI file that is cut short with zeros."""
    if header.HasMetaDataKey("vox_offset") and ".nii" in path.name.lower():
        start, bits = (float(header.GetMetaData(key)) for key in ("vox_offset", "bitpix"))
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            try:
                if file.seek(0, 2) < start + bits / 8 * np.prod(header.GetSize()):
                    raise EOFError
            except EOFError:
                raise ValueError("the file is cut short") from None
    elif header.HasMetaDataKey(_DICOM_SERIES) and header.GetSize()[2] == 1:
        series = header.GetMetaData(_DICOM_SERIES).strip("\0 ")
        if len(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path.parent), series)) > 1:
            raise ValueError("it is one slice of a series; give its folder")


def _millimetres_per_unit(path: Path, header: sitk.ImageFileReader) -> float:
    """ITK converts NIfTI's units, but not NRRD's. It gives 1 for a size that is not stated."""
    if path.suffix.lower() in (".nrrd", ".nhdr"):
        with path.open("rb") as file:
            if unit := _NRRD_UNIT.search(file.read(2**16).partition(b"\n\n")[0]):
                return Unit("mm").convert(f"1 {unit[1].decode()}")
    stated = any(map(header.HasMetaDataKey, ("vox_offset", *_DICOM_SPACINGS)))
    return 1.0 if stated or set(header.GetSpacing()) != {1} else np.nan
