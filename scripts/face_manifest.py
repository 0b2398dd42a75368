"""Writes a manifest that trains on some people and matches unseen ones to a frontal gallery.

multipie    The conditional CNN paper's split of the first session: people 1 to 150 train. Each of
            the others has one gallery image, frontal under light 07, and the rest are probes.
pointing04  People 1 to 10 train. For the other five, the first sitting's +0+0 image is the gallery
            and the second sitting is the probes.
"""

import argparse
import csv
import re
from collections.abc import Callable
from pathlib import Path

# A person, a split, and the view, which starts with the yaw in degrees.
Row = tuple[str, str, str]

AT_HEAD_HEIGHT = [110, 120, 90, 80, 130, 140, 51, 50, 41, 190, 200, 10, 240]
CAMERAS = {camera: str(15 * index - 90) for index, camera in enumerate(AT_HEAD_HEIGHT)}
CAMERAS |= {81: "-45 from above", 191: "45 from above"}


def multipie(name: str) -> Row | None:
    """A name is person_session_recording_camera_light, and the first recording is neutral."""
    found = re.fullmatch(r"(\d{3})_01_01_(\d{3})_(\d\d)", name)
    if not found or int(found[2]) not in CAMERAS:
        return None
    yaw = CAMERAS[int(found[2])]
    unseen = "gallery" if (yaw, found[3]) == ("0", "07") else "test"
    return found[1], "train" if int(found[1]) <= 150 else unseen, yaw


def pointing04(name: str) -> Row | None:
    """A name is the person, the sitting, a number, the tilt and the yaw."""
    found = re.fullmatch(r"person(?:ne)?(\d\d)([12])\d\d([+-]\d+)([+-]\d+)", name)
    if not found:
        return None
    person, yaw = f"person{found[1]}", str(int(found[4]))
    if int(found[1]) <= 10:
        return person, "train", yaw
    if found[2] == "2":
        return person, "test", yaw
    return (person, "gallery", yaw) if int(found[3]) == int(yaw) == 0 else None


def main() -> None:
    rules: dict[str, Callable[[str], Row | None]] = {"multipie": multipie, "pointing04": pointing04}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_set", choices=rules)
    parser.add_argument("images", type=Path, help="a folder of cropped faces, at any depth")
    parser.add_argument("manifest", type=Path, help="a new CSV file")
    arguments = parser.parse_args()
    rows = [
        (path, *row)
        for path in sorted(arguments.images.absolute().rglob("*"))
        if path.suffix.lower() in (".png", ".jpg") and (row := rules[arguments.data_set](path.stem))
    ]
    if not rows:
        raise SystemExit(f"error: no image in {arguments.images} has a name of this data set")
    try:
        with arguments.manifest.open(
            "x", newline="", encoding="utf-8", errors="surrogateescape"
        ) as file:
            csv.writer(file).writerows([("path", "label", "split", "view"), *rows])
    except OSError as error:
        raise SystemExit(f"error: {error}") from None
    print(f"{arguments.manifest}: {len(rows)} images of {len({row[1] for row in rows})} people")


if __name__ == "__main__":
    main()
