"""Writes docs/reference from the headers under include/, or checks that it is up to date."""

import argparse
import shutil
import sys
from pathlib import Path

from reference.pages import NOTICE, generate


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run docs", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if out of date")
    parser.add_argument(
        "--root", type=Path, default=Path(__file__).parents[2], help="the folder that has include/"
    )
    options = parser.parse_args()
    include, folder = options.root / "include", options.root / "docs/reference"
    if not include.is_dir():
        parser.error(f"{include} is not a folder")
    if not shutil.which("doxygen"):
        sys.exit("The reference needs doxygen on the PATH; ./run docs installs it.")

    pages = generate(include)
    present = {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*.md")}
    present = {name: text for name, text in present.items() if text.startswith(NOTICE)}
    stale = sorted(name for name in pages | present if pages.get(name) != present.get(name))
    if options.check and stale:
        names = ", ".join(f"docs/reference/{name}" for name in stale)
        sys.exit(f"These pages differ from the headers: {names}. Run ./run docs.")
    for name in stale:
        if name in pages:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(pages[name], encoding="utf-8")
        else:
            (folder / name).unlink()


main()
