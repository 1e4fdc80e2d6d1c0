"""Opens pictures: quickly for their size, and fully for their content."""

import hashlib
import io
import os
import struct
import warnings
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

THUMBNAIL = 32
"""The side of the grey square by which pictures are compared."""
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "JPEG2000", "AVIF", "GIF")  # no reader that starts a program
_ORIENTATION = 0x0112
_TURNED = (5, 6, 7, 8)
_CHUNK = 4096
_MAX_SEGMENTS = 64
_MIN_SIDE = 10  # Ultralytics skips anything smaller
MAX_PIXELS = 178_000_000  # or larger than Pillow opens
FAULTS = (Exception,)
"""Pillow's readers raise almost anything for a damaged file."""

warnings.filterwarnings("ignore", module=r"PIL\.")  # damaged EXIF and large pictures would each print a warning


class Header(NamedTuple):
    width: int
    """Once upright, as is the height."""
    height: int
    turned: bool
    """Whether EXIF swaps the two."""
    rewrite: str | None
    """The suffix of the file to make from it, if Ultralytics would skip, misread or overwrite this one."""


def explain(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError | SyntaxError):
        return "this is not a JPEG, PNG, BMP, TIFF, WebP or AVIF picture, or is damaged. Convert, replace or remove it."
    return f"the picture cannot be used: {getattr(error, 'strerror', None) or error}. Replace or remove it."


def _open(file: IO[bytes]) -> Image.Image:
    """Not by `Image.open`: Ultralytics replaces that with one that runs pip when it meets a damaged file."""
    start = file.read(16)
    file.seek(0)
    Image.preinit()
    for name in _FORMATS:
        if name not in Image.OPEN:
            Image.init()
        reader, accepts = Image.OPEN.get(name, (None, None))
        if reader and accepts and accepts(start) is True:
            picture = reader(file, "")
            if picture.width * picture.height > MAX_PIXELS:
                raise ValueError(f"it is {picture.width}x{picture.height}, and the limit is {MAX_PIXELS:,} pixels")
            return picture
    raise UnidentifiedImageError


def _plain_header(path: str) -> Header | None:
    """The commonest cases, in a quarter of the time that Pillow takes to open a picture."""
    file = os.open(path, os.O_RDONLY)
    try:
        start = os.read(file, _CHUNK)
        header = _plain_jpeg(file, start) if start.startswith(b"\xff\xd8") else _plain_png(start)
    except struct.error:
        return None
    finally:
        os.close(file)
    return header if header and min(header[:2]) >= _MIN_SIDE else None


def _plain_png(start: bytes) -> Header | None:
    notes, pixels, _ = start.partition(b"IDAT")
    if start.startswith(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR") and pixels and b"exif" not in notes.lower():
        width, height = struct.unpack_from(">II", start, 16)
        return Header(width, height, False, None)
    return None


def _plain_jpeg(file: int, chunk: bytes) -> Header | None:
    start, at, orientation = 0, 2, 0
    for _ in range(_MAX_SEGMENTS):
        if at + _CHUNK // 4 > start + _CHUNK:  # past a camera's preview or colour profile
            chunk, start = os.pread(file, _CHUNK, at), at
        marker, length, bits, height, width = struct.unpack_from(">HHBHH", chunk, at - start)
        if marker in (0xFFC0, 0xFFC2):  # the frame header of a baseline or progressive picture
            os.lseek(file, -2, os.SEEK_END)
            return _header(width, height, orientation, None) if bits == 8 and os.read(file, 2) == b"\xff\xd9" else None
        if marker == 0xFFE1 and not orientation and chunk.startswith(b"Exif\0\0", at - start + 4):
            orientation = _orientation(chunk[at - start + 10 : at - start + 2 + length])
        elif not (0xFFE0 <= marker <= 0xFFEF or marker in (0xFFDB, 0xFFC4, 0xFFDD, 0xFFFE)):  # notes and tables
            break
        at += 2 + length
    return None


def _orientation(exif: bytes) -> int:
    order = "<" if exif.startswith(b"II") else ">"
    (table,) = struct.unpack_from(f"{order}I", exif, 4)
    for entry in range(struct.unpack_from(f"{order}H", exif, table)[0]):
        tag, value = struct.unpack_from(f"{order}H6xH", exif, table + 2 + 12 * entry)
        if tag == _ORIENTATION:
            return int(value)
    return 1


def _header(width: int, height: int, orientation: object, rewrite: str | None) -> Header:
    return Header(height, width, True, rewrite) if orientation in _TURNED else Header(width, height, False, rewrite)


def read_header(path: str) -> Header:
    if header := _plain_header(path):
        return header
    with open(path, "rb") as file:
        picture = _open(file)
        width, height = picture.size
        if min(width, height) < _MIN_SIDE:
            raise ValueError(f"it is {width}x{height}, and each side must be at least {_MIN_SIDE} pixels")
        if picture.mode in ("F", "I"):
            raise ValueError("it has 32-bit pixels, and only 8 or 16 bits can be trained on")
        orientation = picture.getexif().get(_ORIENTATION) if "exif" in picture.info or picture.format == "TIFF" else 1
        if picture.format == "GIF" or (orientation in range(2, 9) and picture.format in ("TIFF", "WEBP")):
            return Header(*ImageOps.exif_transpose(picture).size, orientation in _TURNED, ".png")
        rewrite = None
        if picture.format == "JPEG":
            file.seek(-2, os.SEEK_END)
            rewrite = None if file.read() == b"\xff\xd9" else ".jpg"
    return _header(width, height, orientation, rewrite)


def read_content(path: str) -> tuple[bytes, bytes, bool]:
    """The file's SHA-256, its thumbnail, and whether it is a 16-bit picture that uses little of its range."""
    with open(path, "rb", buffering=0) as file:
        content = file.readall()
    picture = _open(io.BytesIO(content))
    picture.draft("L", (2 * THUMBNAIL, 2 * THUMBNAIL))  # JPEG can skip colour and most of the pixels
    ImageOps.exif_transpose(picture, in_place=True)
    dim = picture.mode.startswith("I") and int(np.asarray(picture).max()) < 1 << 12
    thumbnail = _eight_bit(picture).convert("L").resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BILINEAR)
    return hashlib.sha256(content).digest(), thumbnail.tobytes(), dim


def upright(path: str) -> Image.Image:
    with open(path, "rb") as file:
        return _eight_bit(ImageOps.exif_transpose(_open(file)))


def save(picture: Image.Image, target: Path) -> None:
    if target.suffix == ".jpg":  # as Ultralytics itself repairs a JPEG, so that the pixels are the same
        picture.save(target, "JPEG", subsampling=0, quality=100)
    else:
        picture.convert("RGB").save(target, "PNG")


def _eight_bit(picture: Image.Image) -> Image.Image:
    """Pillow would clip 16-bit values where OpenCV, and so training, scales them."""
    return Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8)) if picture.mode.startswith("I") else picture
