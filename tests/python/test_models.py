"""ccnn.load() on the released model files, and on images in each form that users hold them."""

import inspect
import json
import os
import pickle
import shutil
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image, ImageCms

import ccnn
from programs.harness import REPOSITORY, PhotoTest

FILES = REPOSITORY / "tests/models/version1"
PLACES = np.arange(4 * 27 * 31 * 3)
# As in support/sample_pixels.hpp.
PIXELS = ((PLACES * PLACES // 7 + 11 * PLACES) % 251).astype(np.uint8).reshape(4, 27, 31, 3)


def manual():
    import ccnn

    model = ccnn.load("my_run/model.safetensors")
    for prediction in model.predict(["new.jpg", "other.png"]):
        print(prediction.label, prediction.score, prediction.route)


def scores_of(predictions):
    return np.array([one.scores for one in predictions])


class Models(PhotoTest):
    def setUp(self):
        super().setUp()
        self.tree = ccnn.load(FILES / "tree.safetensors")

    def test_each_released_model_predicts_what_it_did(self):
        for name, expected in json.loads((FILES / "expected.json").read_text()).items():
            model = ccnn.load(FILES / f"{name}.safetensors", threads=1)
            found = model.compare(*PIXELS[:2]) if model.takes_pairs else model.predict(PIXELS)[0]
            self.assertEqual(
                (found.label, list(found.route)), (expected["label"], expected["route"])
            )
            self.assertEqual(found.label, model.classes[found.scores.argmax()])
            np.testing.assert_allclose(found.scores, expected["scores"], atol=1e-4)
            np.testing.assert_allclose(found.embedding, expected["embedding"], atol=1e-4)

    def test_files_get_the_programs_predictions(self):
        report = self.report(f"predict {FILES}/tree.safetensors {' '.join(self.photos)}")
        found = self.tree.predict(self.folder / name for name in self.photos)
        for one, expected in zip(found, report["predictions"], strict=True):
            self.assertEqual((one.label, list(one.route)), (expected["label"], expected["route"]))
            # Another build of the resizing may round a pixel the other way.
            self.assertAlmostEqual(one.score, expected["score"], delta=1e-3)

    def test_every_form_of_an_image_gives_one_result(self):
        model, pixels = ccnn.load(FILES / "resnet.safetensors"), PIXELS[0]
        image, turned = Image.fromarray(pixels), Image.Exif()
        turned[0x0112] = 6
        plain, on_its_side = self.folder / os.fsdecode(b"\xff.png"), self.folder / "side.png"
        image.save(plain)
        image.transpose(Image.Transpose.ROTATE_90).save(on_its_side, exif=turned)
        with Image.open(on_its_side) as opened:
            forms = [plain, str(plain), on_its_side, opened, image, image.convert("RGBA")]
            forms += [pixels, np.asfortranarray(pixels), torch.tensor(pixels), PIXELS[:1]]
            forms += [on_its_side.read_bytes(), [bytearray(plain.read_bytes())]]
            for form in [*forms, np.array([str(plain)])]:
                found = scores_of(model.predict(form))
                np.testing.assert_allclose(found, scores_of(model.predict([pixels])), atol=1e-6)
        grey = pixels[..., 0]
        forms = [grey, Image.fromarray(grey), Image.fromarray(grey.astype(np.uint16) * 257)]
        found = scores_of(model.predict([*forms, Image.fromarray(grey).convert("P")]))
        np.testing.assert_allclose(found, found[[0] * 4], atol=1e-6)
        self.assertEqual(model.predict([]), [])

    def test_a_pil_image_is_shown_by_its_colour_profile(self):
        model = ccnn.load(FILES / "gp.safetensors")
        srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
        swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
        for pixels in (PIXELS[0], np.dstack([PIXELS[0], PIXELS[1, ..., 0]])):
            image = Image.fromarray(np.dstack([pixels[..., 2::-1], pixels[..., 3:]]))
            untagged = image.copy()
            image.info["icc_profile"] = swapped
            found, twin, other = (model.predict(one)[0].scores for one in (image, pixels, untagged))
            self.assertLess(20 * np.linalg.norm(found - twin), np.linalg.norm(other - twin))
        grey = image.convert("L")  # It keeps the profile, which is not for grey.
        np.testing.assert_array_equal(*scores_of(model.predict([grey, np.asarray(grey)])))

    def test_a_pil_image_of_16_bits_is_read_as_its_file_is(self):
        model, path = ccnn.load(FILES / "gp.safetensors"), self.folder / "deep.png"
        for bits in (10, 12, 16):
            levels = self.random.integers(0, 1 << bits, (27, 31), np.uint16)
            Image.fromarray(levels).save(path)
            images = [path, Image.fromarray(levels), Image.fromarray(levels.astype(">u2"))]
            found = scores_of(model.predict(images))
            np.testing.assert_allclose(found, found[[0] * 3], atol=1e-6)

    def test_the_manuals_program(self):
        (self.folder / "my_run").mkdir()
        shutil.copy(FILES / "tree.safetensors", self.folder / "my_run/model.safetensors")
        for name in ("new.jpg", "other.png"):
            Image.fromarray(PIXELS[0]).save(self.folder / name)
        script = textwrap.dedent(inspect.getsource(manual).split("\n", 1)[1])
        self.assertRegex(self.shell(sys.executable, "-c", script), r'\nb "c" 0.407\d* \(2,\)\n$')

    def test_threads_share_a_model(self):
        expected = scores_of(self.tree.predict(PIXELS))
        with ThreadPoolExecutor(4) as threads:
            for found in threads.map(self.tree.predict, [PIXELS] * 20):
                np.testing.assert_array_equal(scores_of(found), expected)

    def test_it_rejects_the_least_typical_once_calibrated(self):
        known = self.tree.predict(self.folder / name for name in self.photos)
        self.assertRaisesRegex(ValueError, "calibrate", self.tree.rejects, known[0], 0.25)
        self.tree.calibrate(known)
        known.sort(key=lambda one: one.typicality)
        for model in (self.tree, pickle.loads(pickle.dumps(self.tree))):
            self.assertEqual([model.rejects(one, 0.25) for one in known], [True] * 9 + [False] * 31)

    def test_misuse_is_named(self):
        predict, cut = self.tree.predict, self.folder / "cut.safetensors"
        cut.write_bytes((FILES / "tree.safetensors").read_bytes()[:-9])
        for kind, message, function, *arguments in [
            (OSError, "nothing.safetensors", ccnn.load, "nothing.safetensors"),
            (OSError, "cut.safetensors", ccnn.load, cut),
            (OSError, "list.csv.*decoded", predict, [PIXELS[0], self.folder / "list.csv"]),
            (OSError, "\udcff.png", predict, os.fsdecode(b"\xff.png")),
            (OSError, "decoded", predict, b"not an image"),
            (TypeError, "uint8.*float64", predict, PIXELS / 255),
            (TypeError, "not a NoneType", predict, [None]),
            (ValueError, "channels last", predict, PIXELS.transpose(0, 3, 1, 2)),
            (ValueError, "channels last", predict, PIXELS[..., 0]),
            (ValueError, "shape", predict, PIXELS[:, :0]),
            (ValueError, "one image", self.tree.compare, *PIXELS[:2]),
            (ValueError, "takes images", self.tree.predict_maps, np.ones((1, 2, 3))),
        ]:
            self.assertRaisesRegex(kind, message, function, *arguments)
