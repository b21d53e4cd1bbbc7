"""DICOM pixel data as it is displayed, frame by frame."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydicom import Dataset, dcmread, encaps, uid
from pydicom.pixels import apply_color_lut, get_decoder, iter_pixels

from cinelabel.arrays import Pixels
from cinelabel.cine.frames import Frames
from cinelabel.errors import InputError

ELEMENT_HEADER = 12  # tag, VR and length, ahead of encapsulated pixel data
JPEG_XL = ("1.2.840.10008.1.2.4.110", "1.2.840.10008.1.2.4.111", "1.2.840.10008.1.2.4.112")


def dicom_frames(path: Path, header: Dataset, pixel_offset: int) -> Frames:
    syntax = header.file_meta.get("TransferSyntaxUID")
    if syntax in uid.MPEGTransferSyntaxes:
        from cinelabel.cine.video import VideoFrames  # PyAV is slow to import, and most DICOM does without

        with path.open("rb") as file:
            file.seek(pixel_offset + ELEMENT_HEADER)
            encaps.parse_basic_offsets(file)
            return VideoFrames(b"".join(encaps.generate_fragments(file)))
    if syntax in JPEG_XL:
        raise InputError("The frames are compressed as JPEG XL, which cannot be read; export the cine as JPEG.")
    if syntax == uid.JPEGBaseline8Bit and header.PhotometricInterpretation.startswith(("YBR", "MONOCHROME2")):
        return JpegFrames(path, header, pixel_offset)
    if syntax:
        try:
            get_decoder(syntax)
        except NotImplementedError:
            raise InputError(f"Frames stored as '{syntax.name}' cannot be read; export the cine as JPEG.") from None
    return PydicomFrames(path, header)


class PydicomFrames(Frames):
    """Any encoding that pydicom decodes."""

    def __init__(self, path: Path, header: Dataset) -> None:
        super().__init__(int(header.get("NumberOfFrames") or 1), header.Rows, header.Columns)
        self._path = path
        self._header = header

    def _decode(self, indices: Sequence[int], colour: bool, shrink: int) -> Iterator[Pixels]:
        return (self._displayed(stored) for stored in iter_pixels(self._source(), indices=indices))

    def _source(self) -> Path | Dataset:
        """pydicom seeks to single frames only in a file that has its preamble and is not deflated."""
        syntax = self._header.file_meta.get("TransferSyntaxUID")
        if syntax and not syntax.is_deflated and self._header.preamble is not None:
            return self._path
        whole = dcmread(self._path, force=True)
        whole.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian)
        return whole

    def _displayed(self, stored: NDArray[Any]) -> Pixels:
        kind = self._header.PhotometricInterpretation
        if kind == "PALETTE COLOR":
            return np.asarray(self._palette[stored])
        if stored.dtype != np.uint8:
            top = min(2**self._header.BitsStored - 1, np.iinfo(stored.dtype).max)
            stored = np.rint(stored.clip(0, top) * (255 / top)).astype(np.uint8)
        return 255 - stored if kind == "MONOCHROME1" else stored

    @cached_property
    def _palette(self) -> Pixels:
        header = self._header
        indices = np.arange(2**header.BitsAllocated, dtype=f"u{header.BitsAllocated // 8}")
        colours = apply_color_lut(indices, header)[:, :3]
        if header.file_meta.get("TransferSyntaxUID") == uid.ExplicitVRBigEndian:
            colours = colours.byteswap()  # pydicom reads the table as little-endian
        return np.asarray(colours >> 8 if colours.max() > 255 else colours, np.uint8)


class JpegFrames(PydicomFrames):
    """Baseline JPEG, which nearly all cines use: its luma decodes alone, and at a fraction of its size."""

    shrinks = (1, 2, 4, 8)

    def __init__(self, path: Path, header: Dataset, pixel_offset: int) -> None:
        super().__init__(path, header)
        self._offset = pixel_offset + ELEMENT_HEADER

    def _decode(self, indices: Sequence[int], colour: bool, shrink: int) -> Iterator[Pixels]:
        with self._path.open("rb") as file:
            for data in self._encoded(file, indices):
                image = Image.open(BytesIO(data), formats=["JPEG"])
                image.draft(None if colour else "L", (image.width // shrink, image.height // shrink))
                yield np.asarray(image)

    def _encoded(self, file: BinaryIO, indices: Sequence[int]) -> Iterator[bytes]:
        file.seek(self._offset)
        wanted = set(indices)
        encoded = encaps.generate_frames(file, number_of_frames=len(self))
        return (data for index, data in enumerate(encoded) if index in wanted)
