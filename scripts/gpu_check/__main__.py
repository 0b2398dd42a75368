"""Builds what the chosen parts need, runs them, and writes the report."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpu_check.jobs import REPOSITORY, run
from gpu_check.parts import PARTS, Setting

BUILD = REPOSITORY / "build" / "cuda"
REPORT = REPOSITORY / "build" / "gpu-report.md"


def main() -> int:
    parser = argparse.ArgumentParser("./run gpu-check", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} [all]")
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; the parts are {', '.join(PARTS)}")
    began = time.monotonic()
    targets = {target for name in names for target in PARTS[name][1]}
    if subprocess.run(["cmake", "--build", BUILD, "--target", *targets]).returncode != 0:
        return 1
    titles: dict[str, list[str]] = {"FAILED": [], "skipped": [], "passed": []}

    with REPORT.open("w") as report, tempfile.TemporaryDirectory() as scratch:

        def write(text: str) -> None:
            for stream in (report, sys.stdout):
                print(text, end="\n\n", file=stream, flush=True)

        write(f"# GPU check: {', '.join(names)}")
        write(run("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader").text)
        write(run("nvcc", "--version").text.splitlines()[-1])
        setting = Setting(BUILD / "bin", Path(scratch))
        start = time.monotonic()
        for name in names:
            for title, outcome in PARTS[name][0](setting):
                write(f"## {title}: {outcome.verdict} in {time.monotonic() - start:.0f} s")
                if outcome.text:
                    write(
                        outcome.text if outcome.is_markdown else f"```\n{outcome.text[-6000:]}\n```"
                    )
                titles[outcome.verdict].append(title)
                start = time.monotonic()
        write(f"## {len(titles['passed'])} passed in {start - began:.0f} s, with the build")
        for verdict in ("skipped", "FAILED"):
            if titles[verdict]:
                write(f"{verdict.capitalize()}: {'; '.join(titles[verdict])}.")
    return 1 if titles["FAILED"] else 0


if __name__ == "__main__":
    sys.exit(main())
