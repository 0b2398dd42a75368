"""Holds the layout that CONTRIBUTING.md describes. Prints each fault, and fails if any."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder may include itself and those in the rows above it.
ROWS = (
    "ccnn/version.hpp",
    "ccnn/core",
    "ccnn/backend",
    "ccnn/nn ccnn/parallel",
    "ccnn/tree ccnn/optim",
    "ccnn/models",
    "ccnn/data",
    "ccnn/metrics",
    "ccnn/detail",
    "ccnn/ccnn.hpp",
    "ccnn/io/files",
    "ccnn/io/arrays ccnn/io/images",
    "ccnn/io/listings ccnn/io/streams ccnn/io/backbones",
    "ccnn/io/splits",
    "ccnn/io/pairs",
    "ccnn/io",
    "ccnn/eval",
    "ccnn/train",
    "ccnn/recipes",
    "grassmann/common.hpp",
    "grassmann/svd",
    "grassmann/manifold",
    "grassmann/nn grassmann/optim",
    "grassmann/grassmann.hpp",
    "grassmann/io",
    "grassmann/heads",
    "grassmann/recipes",
)
LEVELS = {folder: level for level, row in enumerate(ROWS) for folder in row.split()}
GEOMETRY = {"grassmann/common.hpp", "grassmann/svd", "grassmann/manifold", "grassmann/optim"}
BELOW_LAYERS = GEOMETRY | {"ccnn/version.hpp", "ccnn/core", "ccnn/backend"}

LIBRARY = {folder for folder, level in LEVELS.items() if level <= LEVELS["ccnn/ccnn.hpp"]}
LIBRARY |= GEOMETRY | {"grassmann/nn", "grassmann/grassmann.hpp"}
MOST_EXAMPLE_LINES = 150


def folder_of(header: str) -> str:
    deeper = "/".join(header.split("/")[:3])
    return deeper if deeper in LEVELS else "/".join(header.split("/")[:2])


def includes_of(path: Path) -> list[str]:
    return re.findall(r'^\s*#\s*include\s*["<]((?:ccnn|grassmann)/.+?)[">]', path.read_text(), re.M)


def may_include(folder: str, other: str) -> bool:
    if folder in GEOMETRY and other not in BELOW_LAYERS:
        return False
    if folder in LIBRARY and other not in LIBRARY:
        return False
    return other == folder or LEVELS.get(other, len(ROWS)) < LEVELS[folder]


def library_faults(include: Path) -> Iterator[str]:
    for path in sorted(include.rglob("*.*")):
        header = path.relative_to(include).as_posix()
        if folder_of(header) not in LEVELS:
            yield f"{header}: its folder has no row in scripts/check_includes.py"
        else:
            for other in includes_of(path):
                if not may_include(folder_of(header), folder_of(other)):
                    yield f"{header}: it may not include {other}"
            if re.search(r'#\s*include\s*"(?!ccnn/|grassmann/)', path.read_text()):
                yield f"{header}: it must name headers by their path under include/"


def user_faults(root: Path) -> Iterator[str]:
    """The examples use only what any user can."""
    for path in sorted((root / "examples").rglob("*.*")):
        name = path.relative_to(root)
        if path.suffix not in (".cpp", ".cu", ".hpp", ".cuh", ".h", ".py"):
            continue
        text = path.read_text()
        if re.search(r"\bdetail(::|/)|::detail\b", text):
            yield f"{name}: it uses detail"
        if path.suffix in (".hpp", ".cuh", ".h"):
            yield f"{name}: an example is a single file, with no header"
        if len(text.splitlines()) > MOST_EXAMPLE_LINES:
            yield f"{name}: an example has at most {MOST_EXAMPLE_LINES} lines"


def main(root: Path) -> int:
    faults = [*library_faults(root / "include"), *user_faults(root)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]))
