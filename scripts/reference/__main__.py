"""Writes docs/reference from the headers, the Python package and --help, or checks it."""

import argparse
import shutil
import sys
from pathlib import Path

from reference.options_page import options_page
from reference.pages import NOTICE, generate
from reference.python_page import python_page


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run docs", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if out of date")
    parser.add_argument(
        "--root", type=Path, default=Path(__file__).parents[2], help="the folder that has include/"
    )
    parser.add_argument("--programs", type=Path, help="their folder; else options.md is left alone")
    options = parser.parse_args()
    include, folder = options.root / "include", options.root / "docs/reference"
    if not include.is_dir():
        parser.error(f"{include} is not a folder")
    if not shutil.which("doxygen"):
        sys.exit("The reference needs doxygen on the PATH; ./run docs installs it.")

    pages = generate(include)
    present = {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*.md")}
    present = {name: text for name, text in present.items() if text.startswith(NOTICE)}
    if (options.root / "python").is_dir():
        pages["python.md"] = python_page(options.root / "python")
    if options.programs:
        pages["options.md"] = options_page(options.programs)
    else:
        present.pop("options.md", None)
    stale = sorted(name for name in pages | present if pages.get(name) != present.get(name))
    if options.check and stale:
        names = ", ".join(f"docs/reference/{name}" for name in stale)
        sys.exit(f"These pages differ from their sources: {names}. Run ./run docs.")
    for name in stale:
        if name in pages:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(pages[name], encoding="utf-8")
        else:
            (folder / name).unlink()


main()
