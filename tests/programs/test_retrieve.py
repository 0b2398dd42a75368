"""grassmann_retrieve, with NumPy as the oracle."""

import json

import numpy as np

from programs.harness import PhotoTest, memory_cap


class Retrieve(PhotoTest):
    def test_maps_are_ranked_and_scored_as_numpy_does(self):
        maps = self.random.random((300, 6, 9), np.float32)
        labels = np.arange(300) % 7
        np.save(self.folder / "maps.npy", maps)
        np.savetxt(self.folder / "labels.txt", labels, "%d")
        add = "grassmann_retrieve add store maps.npy --labels labels.txt --rank 2"
        self.assertEqual(self.report(add)["added"], 300)
        self.assertEqual(self.report(add), {"stored": 300, "added": 0, "already_stored": 300})
        report = self.report("grassmann_retrieve query store maps.npy --labels labels.txt --top 3")

        bases = np.linalg.svd(maps.astype(float))[0][..., :2]
        distances = 2 - (np.einsum("ick,jcl->ijkl", bases, bases) ** 2).sum((2, 3))
        found = [[one["distance"] for one in result["nearest"]] for result in report["results"]]
        np.testing.assert_allclose(found, np.sort(distances)[:, 1:4], atol=1e-4)
        hits = labels[distances.argsort()[:, 1:]] == labels[:, None]
        precisions = (hits * hits.cumsum(1) / np.arange(1, 300)).sum(1) / hits.sum(1)
        self.assertAlmostEqual(report["recall_at"]["5"], hits[:, :5].any(1).mean(), 2)
        self.assertAlmostEqual(report["mean_average_precision"], precisions.mean(), 4)

        self.check_refused(
            "grassmann_retrieve query store maps.npy --rank 3", 1, "(6, 2)", "(6, 3)"
        )
        self.check_refused("grassmann_retrieve query store photos", 1, "npy")
        self.check_refused("grassmann_retrieve query absent maps.npy", 1, "no store")
        (self.folder / "store/subspaces-1.safetensors").unlink()
        self.check_refused("grassmann_retrieve query store maps.npy", 1, "subspaces-1")

    def test_adding_to_a_store_that_is_larger_than_the_memory(self):
        shape = [20_000, 2048, 1]
        size = 4 * int(np.prod(shape))
        names = json.dumps([str(n) for n in range(shape[0])])
        metadata = {"format": "ccnn-subspaces", "version": "1", "names": names, "labels": names}
        tensor = {"dtype": "F32", "shape": shape, "data_offsets": [0, size]}
        header = json.dumps({"__metadata__": metadata, "subspaces": tensor}).encode()
        (self.folder / "store").mkdir()
        with (self.folder / "store/subspaces-1.safetensors").open("wb") as file:
            file.write(len(header).to_bytes(8, "little") + header)
            file.truncate(file.tell() + size)
        for seed, stored in [(0, 20_001), (0, 20_001), (1, 20_002)]:
            np.save(self.folder / "one.npy", np.random.default_rng(seed).random((1, 2048, 1)))
            report = self.report("grassmann_retrieve add store one.npy", preexec_fn=memory_cap(96))
            self.assertEqual(report["stored"], stored)

    def test_more_items_than_are_looked_up_at_once(self):
        maps = self.random.random((16_500, 3, 1), np.float32)
        np.save(self.folder / "maps.npy", maps)
        add = "grassmann_retrieve add store maps.npy --rank 1"
        self.assertEqual(self.report(add)["added"], 16_500)
        maps[[5, 16_400]] = [[1], [-1], [0]]
        np.save(self.folder / "maps.npy", maps)
        self.assertEqual(self.report(add), {"stored": 16_502, "added": 2, "already_stored": 16_498})

    def test_a_store_of_images_keeps_its_model(self):
        train = "grassmann_classify --data list.csv --size 16 --steps 20 --batch 8"
        self.report(f"{train} --out first")
        self.report(f"{train} --out second --seed 1")
        add = "grassmann_retrieve add store list.csv --split train"
        self.check_refused(add, 1, "--model")
        self.assertEqual(self.report(f"{add} --model first/model.safetensors")["stored"], 28)
        self.check_refused(f"{add} --model second/model.safetensors", 1, "another model")
        report = self.report("grassmann_retrieve query store list.csv --split test")
        self.assertEqual((report["scored_queries"], report["recall_at"]["1"]), (12, 1))

        first, second = self.photos[:2]
        cosine = self.report(f"predict first/model.safetensors --pair {first} {second}")["pair"]
        (result,) = self.report(f"grassmann_retrieve query store {first} --top 28")["results"]
        (other,) = [one for one in result["nearest"] if one["name"].endswith(second)]
        self.assertAlmostEqual(cosine["cosine"], 1 - other["distance"] / 4, 4)

    def labels_in(self, store, query):
        (result, *_) = self.report(f"grassmann_retrieve query {store} {query} --top 999")["results"]
        return {one["name"].split("/")[-1]: one["label"] for one in result["nearest"]}

    def test_corrected_labels_hold(self):
        np.save(self.folder / "maps.npy", self.random.random((300, 4, 3)))
        np.save(self.folder / "query.npy", self.random.random((1, 4, 3)))
        add = "grassmann_retrieve add store maps.npy --rank 2"
        labels = ["old"] * 300
        (self.folder / "labels.txt").write_text("\n".join(labels))
        self.report(f"{add} --labels labels.txt")
        labels[3] = labels[299] = "new"
        (self.folder / "labels.txt").write_text("\n".join(labels))
        report = self.report(f"{add} --labels labels.txt")
        self.assertEqual((report["stored"], report["relabelled"]), (300, 2))
        self.report(add)  # No label is no correction.
        expected = {f"maps.npy#{n}": label for n, label in enumerate(labels)}
        self.assertEqual(self.labels_in("store", "query.npy"), expected)

    def test_an_image_is_stored_once_when_listed_twice_or_moved_to_another_class(self):
        self.report("grassmann_classify --data list.csv --size 16 --steps 1 --out run")
        (self.folder / "twice.csv").write_text("path,label\nphotos/0/0.png,a\n./photos/0/0.png,b")
        report = self.report("grassmann_retrieve add store twice.csv --model run/model.safetensors")
        self.assertIn('"a" and "b"', report["warnings"][0])
        self.assertEqual(self.labels_in("store", self.photos[1]), {"0.png": "b"})
        self.assertNotIn("relabelled", self.report("grassmann_retrieve add store photos/0/0.png"))
        (self.folder / "photos/0/0.png").rename(self.folder / "photos/1/moved.png")
        self.assertEqual(
            self.report("grassmann_retrieve add store photos/1/moved.png")["stored"], 1
        )
        self.assertEqual(self.labels_in("store", self.photos[1]), {"moved.png": "1"})

        (self.folder / "photos/1/copy.png").write_bytes(self.read("photos/1/moved.png"))
        report = self.report("grassmann_retrieve query store photos/1/copy.png")
        self.assertIn("copy.png", report["warnings"][0])

    def test_the_scores_do_not_depend_on_the_order_of_equal_items(self):
        one = self.random.random((1, 9, 5))
        np.save(self.folder / "maps.npy", one.repeat(20, 0))
        np.save(self.folder / "query.npy", one)
        (self.folder / "query.txt").write_text("yes")
        for place in (0, 19):
            (self.folder / "labels.txt").write_text(
                "no\n" * place + "yes\n" + "no\n" * (19 - place)
            )
            self.report(
                f"grassmann_retrieve add store{place} maps.npy --labels labels.txt --rank 2"
            )
            report = self.report(
                f"grassmann_retrieve query store{place} query.npy --labels query.txt"
            )
            self.assertAlmostEqual(report["mean_average_precision"], (1 / np.arange(1, 21)).mean())
            self.assertAlmostEqual(report["recall_at"]["5"], 5 / 20)

    def test_an_image_deep_in_a_class_folder_has_that_class(self):
        self.report("grassmann_classify --data list.csv --size 16 --steps 1 --out run")
        (self.folder / "album/cat").mkdir(parents=True)
        (self.folder / "photos/0").rename(self.folder / "album/cat/trip")
        self.report("grassmann_retrieve add store album --model run/model.safetensors")
        (result,) = self.report(f"grassmann_retrieve query store {self.photos[1]}")["results"]
        self.assertEqual({one["label"] for one in result["nearest"]}, {"cat"})
