"""Images that stay in their files, or in their encoded bytes, until a batch needs them."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from leery.errors import InputError
from leery.progress import progress

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")


@dataclass(frozen=True)
class ImageFile:
    """One image of a data set.

    Attributes:
        place: where it is, for messages.
        mode: "L" if the whole set is grey, or else "RGB".
        stacks: whether the whole set has one size, so that a batch is one array and not a list.
        nbytes: its size once decoded.
    """

    source: Path | bytes
    place: str
    mode: str
    stacks: bool
    nbytes: int

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[np.uint8]:
        with _opened(self.source, self.place) as image:
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I"):  # 16 bits, which `convert` would clip
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return np.array(upright.convert(self.mode), dtype=dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return ImageFile, (self.encoded(), self.place, self.mode, self.stacks, self.nbytes)  # workers lack our disk

    def encoded(self) -> bytes:
        return self.source if isinstance(self.source, bytes) else self.source.read_bytes()

    @staticmethod
    def decode_batch(files: Sequence["ImageFile"]) -> Any:
        images = [np.asarray(file) for file in files]
        return np.stack(images) if files[0].stacks else images


def image_files(sources: Sequence[Path | bytes], places: Sequence[str]) -> list[ImageFile]:
    """Look at every image's header, so that mode and shape are decided once for the set."""
    sizes, grey = [], True
    with progress("Opening images", len(sources)) as advance:
        for source, place in zip(sources, places, strict=True):
            with _opened(source, place) as image:
                sizes.append(image.size[::-1] if _lies_on_its_side(image) else image.size)
                grey &= image.mode != "P" and Image.getmodebase(image.mode) == "L"
            advance(1)
    mode, stacks = "L" if grey else "RGB", len(set(sizes)) == 1
    return [
        ImageFile(source, place, mode, stacks, width * height * len(mode))
        for source, place, (width, height) in zip(sources, places, sizes, strict=True)
    ]


def images_in(folder: Path) -> list[Path]:
    """The images at any depth, in a fixed order. Hidden files and folders are passed over."""
    found = []
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "__MACOSX")):
            found += images_in(path) if path.is_dir() else [path] * (path.suffix.lower() in SUFFIXES)
    return found


def _lies_on_its_side(image: Image.Image) -> bool:
    return "exif" in image.info and image.getexif().get(0x0112, 1) > 4  # the orientation tag


@contextmanager
def _opened(source: Path | bytes, place: str) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image:
            yield image
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{place} cannot be read as an image ({error}); mend or remove it") from error
