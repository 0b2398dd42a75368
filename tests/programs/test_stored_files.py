"""The models, stores and checkpoints that each release wrote; see models/README.md."""

import json
import shutil
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from programs.harness import ProgramTest
from programs.stored_files import MODELS, PHOTOS, expanded, header_of, write_inputs, write_resnet

# JPEG decoders differ by a level or two, which moves a score or a distance by less than this.
ROUNDING = 0.02


def weights_in(checkpoint):
    return {key: value for key, value in load_file(checkpoint).items() if not key.startswith("__")}


class Frozen(ProgramTest):
    def test_no_stored_file_has_changed(self):
        self.shell("sha256sum", "--check", "--quiet", "frozen.sha256", cwd=MODELS)
        listed = {line.split()[1] for line in (MODELS / "frozen.sha256").read_text().splitlines()}
        files = (path for path in MODELS.glob("[!_]*/**/*") if path.is_file())
        self.assertEqual({str(path.relative_to(MODELS)) for path in files}, listed)


class StoredFiles:
    release = ""

    def setUp(self):
        super().setUp()
        self.folder = self.folder.resolve()
        self.files = MODELS / self.release
        self.expected = json.loads((self.files / "expected.json").read_text())
        write_inputs(self.folder)
        for model in self.files.glob("*.safetensors"):
            shutil.copy(model, self.folder)

    def restore_store(self, name):
        """Renames its images, as if it had been made in this test's folder."""
        shutil.copytree(self.files / name, self.folder / name)
        path = self.folder / name / "subspaces-1.safetensors"
        file = path.read_bytes()
        header, start = header_of(file)
        text = json.dumps(header).replace(self.expected["folder"], str(self.folder)).encode()
        path.write_bytes(len(text).to_bytes(8, "little") + text + file[start:])

    def restore_run(self, name, out):
        shutil.copytree(self.files / name, self.folder / out)
        for split in (self.folder / out).glob("split.csv"):
            split.write_text(split.read_text().replace(self.expected["folder"], str(self.folder)))
        (path,) = (self.folder / out).rglob("checkpoint.abridged")
        checkpoint = path.with_suffix(".safetensors")
        checkpoint.write_bytes(expanded(path.read_bytes()))
        path.unlink()
        return checkpoint

    def test_a_model_gives_the_recorded_predictions(self):
        for name, recorded in self.expected["models"].items():
            with self.subTest(name):
                paths = " ".join(one["path"] for one in recorded)
                found = self.report(f"predict {name}.safetensors {paths}")["predictions"]
                for now, then in zip(found, recorded, strict=True):
                    self.assertEqual(now["label"], then["label"])
                    self.assertAlmostEqual(now["score"], then["score"], delta=ROUNDING)

    def check_neighbours(self, name, recorded):
        queries = PHOTOS[: len(recorded)]
        command = f"grassmann_retrieve query {name} {' '.join(queries)} --top {len(PHOTOS)}"
        for query, result, then in zip(
            queries, self.report(command)["results"], recorded, strict=True
        ):
            now = {Path(one["name"]).name: one["distance"] for one in result["nearest"]}
            self.assertEqual(set(now), {Path(photo).name for photo in PHOTOS if photo != query})
            # Neighbours that are as good as tied may change places.
            first = list(now.values())[: len(then)]
            np.testing.assert_allclose(first, list(then.values()), atol=ROUNDING)
            np.testing.assert_allclose([now[one] for one in then], [*then.values()], atol=ROUNDING)

    def test_a_store_knows_its_images_and_its_extractor(self):
        for name, recorded in self.expected["stores"].items():
            with self.subTest(name):
                self.restore_store(name)
                self.check_neighbours(name, recorded["nearest"])
                add = f"grassmann_retrieve add {name}"
                # An item from another decoder's pixels may be pooled anew, in its own place.
                first = self.report(f"{add} photos")
                self.assertEqual(first["stored"], len(PHOTOS))
                self.assertEqual(first["added"], first.get("removed", 0))
                report = self.report(f"{add} photos {recorded['options']}")
                counts = [report[key] for key in ("stored", "added", "already_stored")]
                self.assertEqual(counts, [len(PHOTOS), 0, len(PHOTOS)])
                self.check_neighbours(name, recorded["nearest"])
                (self.folder / "new.ppm").write_bytes(b"P6 8 8 255\n" + bytes(range(192)))
                self.assertEqual(self.report(f"{add} new.ppm {recorded['options']}")["added"], 1)

    def check_resumes(self, name):
        recorded = self.expected["checkpoints"][name]
        command, step = f"{recorded['command']} --resume", recorded["step"]
        checkpoint = self.restore_run(name, "twice")
        before = weights_in(checkpoint)
        self.check_refused(
            f"{command} --out twice --stop-after {step + 1}",
            1,
            f"resuming at step {step}",
            f"stopped and saved at step {step + 1} ",
        )
        # It is the checkpoint's network, whatever the command would build for a new training,
        # and one step has hardly turned its weights.
        after = weights_in(checkpoint)
        self.assertEqual(*({key: one[key].shape for key in one} for one in (before, after)))
        largest = max(before, key=lambda key: np.linalg.norm(before[key] - before[key].mean()))
        self.assertGreater(np.corrcoef(before[largest].flat, after[largest].flat)[0, 1], 0.9)

        done = self.call(f"{command} --out twice --json")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn(f"resuming at step {step + 1}", done.stderr)
        self.assertTrue(np.isfinite(json.loads(done.stdout)["final_loss"]))

        self.restore_run(name, "once")
        self.report(f"{command} --out once")
        self.assertTrue(self.read("once/model.safetensors") == self.read("twice/model.safetensors"))

        inputs = {"maps": "maps.npy", "pairs": f"--pair {PHOTOS[0]} {PHOTOS[1]}"}
        self.report(f"predict once/model.safetensors {inputs.get(name, PHOTOS[0])}")

    def test_a_tree_resumes_before_it_grows(self):
        self.check_resumes("tree-branch")

    def test_a_tree_resumes_after_it_grows(self):
        self.check_resumes("tree-grown")

    def test_a_tree_resumes_with_typed_options(self):
        self.check_resumes("tree-options")

    def test_a_gated_model_resumes(self):
        self.check_resumes("gated")

    def test_a_verification_resumes(self):
        self.check_resumes("pairs")

    def test_a_classifier_from_scratch_resumes(self):
        self.check_resumes("scratch")

    def test_a_fine_tuning_resumes(self):
        write_resnet(self.folder)
        self.check_resumes("fine-tuning")


class Release1317012(StoredFiles, ProgramTest):
    release = "1317012"


class ReleaseF9d490e(StoredFiles, ProgramTest):
    release = "f9d490e"

    def test_a_head_on_maps_resumes(self):
        self.check_resumes("maps")

    def test_the_program_resumes_what_the_library_began(self):
        self.check_resumes("library")

    def test_the_librarys_checkpoint_resumes_on_pixels_that_are_rounded_otherwise(self):
        command = self.expected["checkpoints"]["library"]["command"] + " --resume --out"
        for out, old, new in (
            ("rounded", b"(75e7c38e", b"(00000000"),
            ("fewer", b"16 training", b"17 training"),
        ):
            checkpoint = self.restore_run("library", out)
            self.assertIn(old, checkpoint.read_bytes())
            checkpoint.write_bytes(checkpoint.read_bytes().replace(old, new))
        self.assertIn("resuming at step 8", self.call(f"{command} rounded").stderr)
        self.check_refused(f"{command} fewer", 1, "the data was 17 training")


class Release020(StoredFiles, ProgramTest):
    release = "0.2.0"

    def test_a_head_on_maps_resumes(self):
        self.check_resumes("maps")

    def test_a_finished_checkpoint_finds_its_backbone_in_the_model(self):
        shutil.copy(self.files / "gp.checkpoint", self.folder / "checkpoint.safetensors")
        shutil.copy(self.files / "gp.safetensors", self.folder / "model.safetensors")
        then = self.expected["models"]["gp"][0]
        (now,) = self.report(f"predict checkpoint.safetensors {then['path']}")["predictions"]
        self.assertEqual(now["label"], then["label"])
        self.assertAlmostEqual(now["score"], then["score"], delta=ROUNDING)
