"""Draws labelled grids of cells, for a terminal or as an image."""

import struct
import zlib
from collections.abc import Sequence
from enum import IntEnum
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]


class Ink(IntEnum):
    EMPTY = 0
    USED = 1
    READY = 2
    WAITING = 3


class Panel(NamedTuple):
    title: str
    cells: NDArray[np.integer[Any]]  # Of Ink.
    labels: Sequence[str] = ()  # One for each row, or none.


class Scene(NamedTuple):
    """Its size depends only on its panels' titles and shapes, so that frames make a video."""

    title: str
    rows: list[list[Panel]]


_LABEL_WIDTH = 15
_TITLE_WIDTH = 48
# Both pictures are laid out in characters, and a cell is two of them.
_CELLS = "·█▓░"
_ANSI = (90, 34, 32, 33)
_RGB = ((228, 230, 234), (0, 114, 178), (0, 158, 115), (230, 159, 0))
_TEXT_RGB = (40, 40, 40)
_CHARACTER_WIDTH, _LINE_HEIGHT = 8, 16
# Three dots by five: an octal digit for each row.
_GLYPHS = {
    "0": "75557", "1": "26227", "2": "71747", "3": "71317", "4": "55711", "5": "74717",
    "6": "74757", "7": "71122", "8": "75757", "9": "75717", "A": "25755", "B": "65656",
    "C": "34443", "D": "65556", "E": "74647", "F": "74644", "G": "34553", "H": "55755",
    "I": "72227", "J": "11152", "K": "55655", "L": "44447", "M": "57755", "N": "75555",
    "O": "25552", "P": "65644", "Q": "25573", "R": "65655", "S": "34216", "T": "72222",
    "U": "55557", "V": "55552", "W": "55775", "X": "55255", "Y": "55222", "Z": "71247",
    ".": "00002", ",": "00024", ":": "02020", "-": "00700", "+": "02720", "=": "07070",
    "/": "11244", "_": "00007", "?": "61202", " ": "00000",
}  # fmt: skip


def to_text(scene: Scene) -> str:
    colours = {
        ord(cell): f"\x1b[{colour}m{cell}\x1b[0m"
        for cell, colour in zip(_CELLS, _ANSI, strict=True)
    }
    return "".join(line.rstrip().translate(colours) + "\n" for line in _lay_out(scene))


def to_image(scene: Scene) -> Image:
    lines = _lay_out(scene)
    size = ((len(lines) + 2) * _LINE_HEIGHT, (max(map(len, lines)) + 4) * _CHARACTER_WIDTH, 3)
    image = np.full(size, 255, dtype=np.uint8)
    for row, line in enumerate(lines, start=1):
        for column, character in enumerate(line, start=2):
            corner = image[row * _LINE_HEIGHT :, column * _CHARACTER_WIDTH :]
            if character in _CELLS:
                corner[1 : _LINE_HEIGHT - 1, : 2 * _CHARACTER_WIDTH - 2] = _RGB[
                    _CELLS.index(character)
                ]
            elif character != " ":
                rows = np.array([int(row) for row in _GLYPHS.get(character.upper(), _GLYPHS["?"])])
                dots = (rows[:, np.newaxis] & (4, 2, 1)) > 0
                corner[3:13, :6][dots.repeat(2, axis=0).repeat(2, axis=1)] = _TEXT_RGB
    return image


def save_png(image: Image, path: str | Path) -> None:
    """Saves what `render` returns in the mode rgb_array."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    height, width, _ = image.shape
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)  # 8-bit RGB
    pixels = zlib.compress(b"".join(b"\0" + row.tobytes() for row in image))
    chunks = (b"IHDR" + header, b"IDAT" + pixels, b"IEND")
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))


def _lay_out(scene: Scene) -> list[str]:
    lines = [_plain(scene.title)[:_TITLE_WIDTH].ljust(_TITLE_WIDTH)]
    for panels in scene.rows:
        blocks = zip_longest(*map(_block, panels), fillvalue="")
        lines += ["", *("  ".join(parts) for parts in blocks)]
    return lines


def _block(panel: Panel) -> list[str]:
    lines = [_plain(panel.title), *("".join(f"{_CELLS[i]} " for i in row) for row in panel.cells)]
    width = max(map(len, lines))
    lines = [line.ljust(width) for line in lines]
    if not panel.labels:
        return lines
    labels = (_plain(label)[-_LABEL_WIDTH:].rjust(_LABEL_WIDTH) for label in ["", *panel.labels])
    return [f"{label} {line}" for label, line in zip(labels, lines, strict=True)]


def _plain(text: str) -> str:
    return "".join(c if c.isprintable() and c not in _CELLS else "?" for c in text)
