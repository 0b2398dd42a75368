"""Digests of the code and the data that a run depends on. They go by content, and not by place."""

import csv
import functools
import hashlib
import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

INPUT_OPTIONS = ("--data", "--labels", "--test-pairs", "--backbone", "--extend")
OUTPUT_OPTIONS = ("--cache", "--export")
FIRST_LINES = 100  # Of a table. They hold its title, its header and its first image.
# A table may leave these off. They are those of include/ccnn/io/images/detail/image_names.hpp.
EXTENSIONS = ".jpg.jpeg.jpe.jfif.png.bmp.gif.pbm.pgm.ppm.pnm.tga.webp.tif.tiff.heic.heif.hif.avif."


def digest_of_code(files: Iterable[Path]) -> str:
    return _digest_of(map(_digest_of_file, files))


def digest_of_data(options: list[str], out: Path) -> str:
    """Of the files that the options name, those in such a folder, and the images of such a list."""
    given = {"--data": os.environ.get("CCNN_FASHION_MNIST", "")}
    for word, following in zip(options, [*options[1:], ""], strict=True):
        name, equals, value = word.partition("=")
        given[name] = value if equals else following
    paths = {name: Path(value) for name, value in given.items() if value}
    paths.setdefault("--data", Path("/usr/share/datasets/fashion-mnist"))
    outputs = {out.resolve(), *(paths[name].resolve() for name in OUTPUT_OPTIONS if name in paths)}

    def parts_of(path: Path, name: str, skipped: set[Path]) -> Iterator[str]:
        """It skips the outputs, and the folders above, to which a link may lead back."""
        if path.is_file():
            yield from (name, _digest_of_file(path))
        elif path.is_dir() and (place := path.resolve()) not in skipped:
            for entry in sorted(path.iterdir()):
                if not entry.name.startswith("."):
                    yield from parts_of(entry, f"{name}/{entry.name}", skipped | {place})

    inputs = [(paths[name], name) for name in INPUT_OPTIONS if name in paths]
    for table in (paths[name] for name in ("--data", "--test-pairs") if name in paths):
        if table.is_file() and table.suffix != ".npy":
            images = _listed_in(table, paths.get("--image-folder"), outputs)
            inputs += [(image, "") for image in images]
    return _digest_of(part for path, name in inputs for part in parts_of(path, name, outputs))


def _listed_in(table: Path, image_folder: Path | None, outputs: set[Path]) -> list[Path]:
    """All that any cell may name. One file too many is harmless, so no column is singled out."""
    lines, folder = _lines_of(table), image_folder or table.parent
    if table.suffix.lower() == ".txt":  # LFW's lists name people, and NAME has NAME/NAME_0001.jpg.
        people = folder / "lfw" if (folder / "lfw").is_dir() else folder
        names = sorted({word for line in lines for word in line.split()})
        faces = [one for name in names for one in _entries(people / name) if one.stem[:-5] == name]
        if faces:
            return faces

    @functools.cache
    def images_in(parent: Path) -> dict[str, list[Path]]:
        by_name: dict[str, list[Path]] = {}
        for image in _entries(parent):
            is_image = image.suffix != "" and f"{image.suffix.lower()}." in EXTENSIONS
            for name in [image.name, *[image.stem] * is_image]:
                by_name.setdefault(name, []).append(image)
        return by_name

    def named(root: Path, cells: list[str]) -> list[Path]:
        wanted = (root / cell for cell in cells)
        found = (one for path in wanted for one in images_in(path.parent).get(path.name, []))
        return [one for one in found if one.is_file()]

    beside = [one for one in _entries(folder) if one.is_dir() and one.resolve() not in outputs]
    roots = [folder, *beside, *(one / one.name for one in beside)]
    first, cells = _cells_of(lines[:FIRST_LINES]), _cells_of(lines)
    holders = [root for root in roots if named(root, first)]
    return [image for root in holders for image in named(root, cells)]


def _lines_of(table: Path) -> list[str]:
    raw = table.read_bytes()
    is_wide = raw.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = (
        raw.decode("utf-16", "replace") if is_wide else raw.decode("utf-8-sig", "surrogateescape")
    )
    return text.replace("\0", "").splitlines()


def _cells_of(lines: list[str]) -> list[str]:
    """By each delimiter that a table may have, and in each spelling that its paths may have."""
    cells = {
        cell.strip()
        for line in lines
        for mark in set(",;\t|").intersection(line)
        for cell in next(csv.reader([line[: csv.field_size_limit()]], delimiter=mark))
    }
    cells |= {cell.removeprefix("'").replace("\\", "/") for cell in cells}
    cells |= {unicodedata.normalize(form, cell) for cell in cells for form in ("NFC", "NFD")}
    return sorted(cells)


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:  # Most cells name no folder.
        return []


def _digest_of(parts: Iterable[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()


def _digest_of_file(path: Path) -> str:
    status = path.stat()
    return _digest_of_version(path, status.st_ino, status.st_size, status.st_ctime_ns)


@functools.cache
def _digest_of_version(path: Path, *version: int) -> str:
    """Any write sets a file's time of change, so the version saves reading it for every run."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
