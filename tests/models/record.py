"""Makes a release's stored files with that release's programs; see README.md."""

import argparse
import json
import shutil
import subprocess
from pathlib import Path

from programs.stored_files import MODELS, PHOTOS, abridged, header_of, write_inputs, write_resnet

FOLDER = Path("/tmp/ccnn-stored-files")  # A store names its images by their absolute paths.
LENGTH = "--steps 20 --batch 4"
TREE = f"ccnn_identify --data photos --size 20 {LENGTH}"
CLASSIFY = f"grassmann_classify --channels 4 --rank 2 {LENGTH}"
FINE_TUNING = f"{CLASSIFY} --data photos --size 24 --backbone resnet.safetensors --layer layer1"
VGG = "vgg.safetensors --layer conv1_1 --size 24"

# Each has its command, and the step to stop at.
CHECKPOINTS = {
    "tree-branch": (TREE, 1),
    "tree-grown": (TREE, 8),
    "tree-options": (f"{TREE} --rate 1e-3 --split total --rotate", 1),
    "gated": (f"{TREE} --model gated --budget 0.5", 8),
    "pairs": (f"ccnn_verify --data pairs.csv --size 20 --folds 1 {LENGTH}", 8),
    "scratch": (f"{CLASSIFY} --data photos --size 16", 8),
    "fine-tuning": (f"{FINE_TUNING} --finetune", 22),
}
TRAINED = {"gp": f"{CLASSIFY} --data photos --backbone {VGG}"}
FINISHED = "gp/checkpoint.safetensors"  # It may leave its backbone to the model.
STORES = {"model-store": "--model gp.safetensors", "backbone-store": f"--model {VGG} --rank 2"}

# 1317012 has neither --filters nor training on maps.
LATER_CHECKPOINTS = {"maps": (f"{CLASSIFY} --data maps.npy --labels labels.txt", 8)}
LATER_TRAINED = {"tree": "ccnn_identify --data photos --size 20 --filters 4,4,4 --steps 60"}
LIBRARY_CHECKPOINT = (f"{TREE} --rate 1e-3 --filters 4,4,4", 8)


def run(programs: Path, command: str) -> subprocess.CompletedProcess[str]:
    program, *arguments = command.split()
    words = [programs / program, *arguments, "--threads", "1", "--json"]
    environment = {"XDG_CACHE_HOME": str(FOLDER)}
    return subprocess.run(words, cwd=FOLDER, env=environment, capture_output=True, text=True)


def report(programs: Path, command: str) -> dict:
    done = run(programs, command)
    if done.returncode:
        raise SystemExit(f"{command}: {done.stderr}")
    return json.loads(done.stdout)


def keep_run(out: Path) -> None:
    (checkpoint,) = (FOLDER / "run").rglob("checkpoint.safetensors")
    checkpoint.with_suffix(".abridged").write_bytes(abridged(checkpoint.read_bytes()))
    checkpoint.unlink()
    shutil.move(FOLDER / "run", out)


def record(programs: Path, out: Path, library_program: Path | None) -> dict:
    is_later = out.name != "1317012"
    expected: dict = {"folder": str(FOLDER), "models": {}, "stores": {}, "checkpoints": {}}
    for name, command in (TRAINED | (LATER_TRAINED if is_later else {})).items():
        report(programs, f"{command} --out {name}")
        for folder in (FOLDER, out):
            shutil.copy(FOLDER / name / "model.safetensors", folder / f"{name}.safetensors")
        found = report(programs, f"predict {name}.safetensors {' '.join(PHOTOS[:6])}")
        expected["models"][name] = [
            {key: one[key] for key in ("path", "label", "score")} for one in found["predictions"]
        ]
    if "shared_weights" in header_of((FOLDER / FINISHED).read_bytes())[0]["__metadata__"]:
        shutil.copy(FOLDER / FINISHED, out / "gp.checkpoint")
    for name, options in STORES.items():
        report(programs, f"grassmann_retrieve add {name} photos {options}")
        found = report(programs, f"grassmann_retrieve query {name} {' '.join(PHOTOS[:4])} --top 3")
        nearest = [
            {Path(one["name"]).name: one["distance"] for one in result["nearest"]}
            for result in found["results"]
        ]
        expected["stores"][name] = {"options": options, "nearest": nearest}
        shutil.copytree(FOLDER / name, out / name)
    for name, (command, step) in (CHECKPOINTS | (LATER_CHECKPOINTS if is_later else {})).items():
        errors = run(programs, f"{command} --out run --stop-after {step}").stderr
        if f"stopped and saved at step {step} " not in errors:
            raise SystemExit(f"{command}: {errors}")
        keep_run(out / name)
        expected["checkpoints"][name] = {"command": command, "step": step}
    if library_program:
        subprocess.run(library_program, cwd=FOLDER, check=True)
        keep_run(out / "library")
        command, step = LIBRARY_CHECKPOINT
        expected["checkpoints"]["library"] = {"command": command, "step": step}
    return expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", help="the folder to make in tests/models")
    parser.add_argument("programs", type=Path, help="the folder of the release's programs")
    parser.add_argument("library_program", type=Path, nargs="?", help="stop_training.cpp, built")
    options = parser.parse_args()
    out = MODELS / options.release
    out.mkdir()
    FOLDER.mkdir()
    try:
        write_inputs(FOLDER)
        write_resnet(FOLDER)
        library_program = options.library_program and options.library_program.resolve()
        expected = record(options.programs.resolve(), out, library_program)
    finally:
        shutil.rmtree(FOLDER)
    (out / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
