"""grassmann_retrieve, with NumPy as the oracle."""

import json
import shutil

import numpy as np
from PIL import Image

from programs.harness import REPOSITORY, PhotoTest, memory_cap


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

    def test_an_identity_that_is_no_whole_number_is_refused(self):
        metadata = {"format": "ccnn-subspaces", "version": "1", "images": "[2e134]"}
        metadata |= {"names": '["a"]', "labels": '["a"]'}
        tensor = {"dtype": "F32", "shape": [1, 1, 1], "data_offsets": [0, 4]}
        header = json.dumps({"__metadata__": metadata, "subspaces": tensor}).encode()
        (self.folder / "store").mkdir()
        (self.folder / "store/subspaces-1.safetensors").write_bytes(
            len(header).to_bytes(8, "little") + header + np.float32(1).tobytes()
        )
        np.save(self.folder / "one.npy", np.ones((1, 1, 1)))
        self.check_refused("grassmann_retrieve query store one.npy", 1, "subspaces-1", "malformed")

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


class ChangedFiles(PhotoTest):
    """The oracle is a store that is made afresh."""

    def setUp(self):
        super().setUp()
        shutil.copy(REPOSITORY / "tests/models/version1/gp.safetensors", self.folder)
        self.album = self.folder / "album"
        self.album.mkdir()
        for number in range(4):
            self.draw(self.album / f"{number}.png")
        self.draw(self.folder / "query.png")

    def draw(self, path):
        Image.fromarray(self.random.integers(0, 256, (4, 4, 3), np.uint8)).save(path)

    def add(self, store, inputs="album", action="add"):
        return self.report(f"grassmann_retrieve {action} {store} {inputs} --model gp.safetensors")

    def items(self, store):
        (result,) = self.report(f"grassmann_retrieve query {store} query.png --top 999")["results"]
        return sorted(result["nearest"], key=lambda one: one["name"])

    def check_as_if_fresh(self, inputs="album"):
        shutil.rmtree(self.folder / "fresh", ignore_errors=True)
        self.add("fresh", inputs)
        found, expected = self.items("store"), self.items("fresh")
        self.assertEqual([one["name"] for one in found], [one["name"] for one in expected])
        for one, other in zip(found, expected, strict=True):
            self.assertAlmostEqual(one["distance"], other["distance"], 4)

    def test_a_folder_or_a_file_that_moved_and_left_a_link(self):
        self.add("store")
        for step, action in enumerate(("add", "replace", "add")):
            old, new = self.album.resolve(), self.folder / f"disk{step}"
            old.rename(new)
            old.symlink_to(new)
            self.draw(new / f"{step}.png")
            report = self.add("store", new if step == 2 else "album", action)
            self.assertEqual((report["stored"], report["added"]), (4, 1))
            self.check_as_if_fresh()
        (new / "0.png").rename(self.folder / "away.png")
        (new / "0.png").symlink_to(self.folder / "away.png")
        self.assertEqual(self.add("store", "away.png")["stored"], 4)
        new.rename(self.folder / "last")
        new.symlink_to("last")
        self.assertEqual(self.report("grassmann_retrieve remove store last/1.png")["removed"], 1)
        self.assertEqual(self.report("grassmann_retrieve remove store album")["stored"], 0)

    def test_maps_that_moved_and_left_a_link(self):
        np.save(self.folder / "a.npy", self.random.random((4, 5, 6)))
        self.report("grassmann_retrieve add store a.npy --rank 2")
        for old, new, command, stored in (
            ("a", "b", "add store a.npy", 4),
            ("b", "c", "replace store c.npy", 4),
            ("c", "d", "remove store a.npy#1", 3),
            ("d", "e", "remove store e.npy", 0),
        ):
            (self.folder / f"{old}.npy").rename(self.folder / f"{new}.npy")
            (self.folder / f"{old}.npy").symlink_to(f"{new}.npy")
            self.assertEqual(self.report(f"grassmann_retrieve {command}")["stored"], stored)

    def test_after_any_edits_and_renumbering_each_photo_is_stored_once_as_it_is(self):
        self.add("store")
        for _ in range(12):
            photos = [path.read_bytes() for path in sorted(self.album.iterdir())]
            photos.append(photos[self.random.integers(len(photos))])
            shutil.rmtree(self.album)
            self.album.mkdir()
            for number, photo in zip(
                self.random.permutation(len(photos) + 2), photos, strict=False
            ):
                (self.album / f"{number}.png").write_bytes(photo)
            self.add("store")
            self.check_as_if_fresh()
            self.draw(sorted(self.album.iterdir())[self.random.integers(len(photos))])
            self.assertEqual(self.add("store")["removed"], 1)
            self.check_as_if_fresh()

    def test_a_label_stays_with_its_photo(self):
        rows = [f"album/{number}.png,{label}" for number, label in enumerate("abcd")]
        (self.folder / "album.csv").write_text("\n".join(["path,label", *rows]))
        self.add("store", "album.csv")
        for number in (3, 2, 1):
            (self.album / f"{number}.png").rename(self.album / f"{number + 1}.png")
        for number in (0, 1):
            self.draw(self.album / f"{number}.png")
        self.add("store")
        labels = [one["label"] for one in self.items("store")]
        self.assertEqual(labels, ["a", "album", "b", "c", "d"])

    def test_copies_of_a_query_are_listed_and_counted_but_not_scored(self):
        for number, label in enumerate("0101"):
            shutil.copy(
                self.album / f"{number}.png", self.folder / f"photos/{label}/copy{number}.png"
            )
        Image.open(self.album / "0.png").save(self.folder / "photos/0/copy.bmp")
        rows = [f"album/{number}.png,{label}" for number, label in enumerate("0111")]
        (self.folder / "queries.csv").write_text("\n".join(["path,label", *rows]))
        self.add("store", "photos")
        report = self.report("grassmann_retrieve query store queries.csv --top 99")
        self.assertEqual((report["copies_left_out"], "warnings" in report), (5, False))
        precisions = []
        for result, label, copies in zip(report["results"], "0111", (2, 1, 1, 1), strict=True):
            self.assertTrue(all("copy" in one["name"] for one in result["nearest"][:copies]))
            hits = np.array([one["label"] == label for one in result["nearest"][copies:]])
            precisions.append((hits.cumsum() / np.arange(1, len(hits) + 1))[hits].mean())
        self.assertAlmostEqual(report["mean_average_precision"], np.mean(precisions), 3)

    def test_a_copy_of_a_file_of_maps_scores_as_the_file_does(self):
        np.save(self.folder / "a.npy", self.random.random((60, 64, 30), np.float32))
        shutil.copy(self.folder / "a.npy", self.folder / "b.npy")
        np.savetxt(self.folder / "labels.txt", np.arange(60) % 3, "%d")
        self.report("grassmann_retrieve add store a.npy --labels labels.txt")
        own, copy = (
            self.report(f"grassmann_retrieve query store {name}.npy --labels labels.txt")
            for name in "ab"
        )
        self.assertEqual((copy["recall_at"], copy["copies_left_out"]), (own["recall_at"], 60))
