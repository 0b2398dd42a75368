"""predict, on models that the other programs saved."""

import resource

import numpy as np
from safetensors import safe_open

from programs.harness import PhotoTest


class Predict(PhotoTest):
    def test_a_tree_gives_labels_routes_and_embeddings_on_any_backend(self):
        trained = self.report("ccnn_identify --data list.csv --size 20 --steps 24 --out run")
        command = f"predict run/model.safetensors {' '.join(self.photos[28:])}"
        found = self.report(f"{command} --embeddings e.npy")["predictions"]
        right = [one["label"] == str(i % 2) for i, one in enumerate(found)]
        self.assertEqual(np.mean(right), trained["accuracy"])
        shares = np.bincount([one["route"][0] for one in found], minlength=4) / 12
        np.testing.assert_allclose(shares, trained["leaf_share"])
        np.testing.assert_allclose(np.linalg.norm(np.load(self.folder / "e.npy"), axis=1), 1, 1e-5)
        plain = self.report(f"{command} --backend reference")["predictions"]
        np.testing.assert_allclose(*([one["score"] for one in way] for way in (found, plain)), 1e-4)
        with safe_open(self.folder / "run/model.safetensors", "numpy") as file:
            self.assertEqual(file.metadata()["classes"], '["0","1"]')
            self.assertEqual(file.get_tensor("head.logits.weight").shape, (2, 50))

    def test_a_face_model_compares_pairs_and_searches_a_gallery(self):
        self.write_pairs()
        self.report(
            "ccnn_verify --data pairs.csv --size 20 --crop 1 --batch 16 --folds 1 --steps 60"
            " --out run"
        )
        command = "predict run/model.safetensors"
        for other, label in ((2, "same"), (3, "different")):
            pair = self.report(f"{command} --pair {self.photos[0]} {self.photos[other]}")["pair"]
            self.assertEqual(pair["label"], label)
            self.assertEqual(pair["score"] > 0.5, label == "same")
        (found,) = self.report(f"{command} {self.photos[5]} --gallery photos")["predictions"]
        self.assertEqual((found["label"], found["match"]), ("1", self.photos[5]))
        self.check_refused(f"{command} photos", 1, "--pair")

    def test_input_past_a_limit_is_refused_at_once_in_little_memory(self):
        self.report("ccnn_identify --data list.csv --size 20 --steps 1 --out run")
        model = self.read("run/model.safetensors")
        (self.folder / "header.safetensors").write_bytes(
            (1 << 42).to_bytes(8, "little") + model[8:]
        )
        header = model[8 : 8 + int.from_bytes(model[:8], "little")]
        wide = header.replace(b'\\"to\\":50.0', b'\\"to\\":9e+8')
        (self.folder / "wide.safetensors").write_bytes(model.replace(header, wide))
        (self.folder / "huge.pgm").write_bytes(b"P5 60000 30000 255\n.")
        (self.folder / "long.csv").write_text("path,label\n" + "x" * (2 << 20))
        with (self.folder / "large.csv").open("wb") as file:
            file.truncate(4 << 30)

        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

        for command, cause in [
            ("predict header.safetensors photos", "limit"),
            ("predict wide.safetensors photos", "more weights than the file holds"),
            ("predict run/model.safetensors huge.pgm", "limit"),
            ("ccnn_identify --data long.csv", "limit"),
            ("ccnn_verify --data large.csv", "limit"),
        ]:
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            self.check_refused(command, 1, cause, preexec_fn=cap)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            self.assertLess(after.ru_utime - before.ru_utime, 1)
