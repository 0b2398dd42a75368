"""A run either learns every class, or says that it has failed."""

import numpy as np
from PIL import Image

from programs.harness import PhotoTest, ProgramTest, memory_cap


class DeadNetworks(PhotoTest):
    def test_a_network_that_has_died_fails_its_run_and_replaces_no_model(self):
        self.write_pairs()
        for name, command in enumerate(
            (
                "ccnn_identify --data photos --size 20 --model cnn20",
                "ccnn_identify --data photos --size 20 --model forest --train-on-all",
                "ccnn_verify --data pairs.csv --size 20 --folds 1",
            )
        ):
            self.report(f"{command} --steps 1 --out {name}")  # One that is merely short passes.
            before = self.read(f"{name}/model.safetensors")
            # Each step's decay takes the weights to zero.
            dying = f"{command} --steps 20 --rate 1e-3 --decay 1000 --out {name} --overwrite"
            self.check_refused(dying, 1, "has died", "--rate")
            self.assertEqual(self.read(f"{name}/model.safetensors"), before)

    def test_a_tree_whose_branches_have_each_died_fails_too(self):
        command = "ccnn_identify --data photos --size 20 --model tree --norm none --loss softmax"
        for training in ("--steps 30 --rate 3", "--steps 100 --rate 1"):
            self.check_refused(f"{command} {training}", 1, "has died")


class RareClasses(ProgramTest):
    def recalls(self, command):
        report = self.report(command)
        by_class = report["accuracy_by_view"]
        self.assertAlmostEqual(report["mean_class_accuracy"], np.mean(list(by_class.values())))
        return by_class

    def rows(self):
        """40 and 3 to train on, and 60 and 40 to test on. The view names the class."""
        for label, trained, tested in (("common", 40, 60), ("rare", 3, 40)):
            for i in range(trained + tested):
                yield label, "train" if i < trained else "test", label

    def check(self, command):
        self.assertGreater(min(self.recalls(command).values()), 0.6, command)

    def test_a_rare_class_is_not_wiped_out_by_any_head(self):
        rows = list(self.rows())
        is_rare = np.array([label == "rare" for label, _, _ in rows])
        centres = self.random.standard_normal((2, 32, 1)) * 0.45 + self.random.random((32, 1))
        maps = centres[is_rare.astype(int)] + self.random.standard_normal((len(rows), 32, 1)) * 0.7
        np.save(self.folder / "maps.npy", maps + self.random.normal(0, 0.5, (len(rows), 32, 9)))
        lines = ["label,split,view", *map(",".join, rows)]
        (self.folder / "labels.csv").write_text("\n".join(lines))
        command = "grassmann_classify --data maps.npy --labels labels.csv --head"
        for head in ("gp --rank 3", "fc", "fbp", "lrbp --rank 2"):
            self.check(f"{command} {head}")
        by_class = self.recalls(f"{command} gp --rank 3 --keep-class-frequencies")
        self.assertLess(by_class["rare"], 0.6)

    def test_an_added_class_of_many_maps_does_not_wipe_out_old_ones_of_few(self):
        patterns = self.random.standard_normal((4, 64, 40)) * 0.85 ** np.arange(40)
        for name, train in (("old", (3, 3)), ("few", (0, 0, 3)), ("many", (0, 0, 40))):
            rows = [(c, "train") for c, count in enumerate(train) for _ in range(count)]
            rows += [(c, "test") for c in range(len(train)) for _ in range(50)]
            shared = patterns[3] @ self.random.standard_normal((len(rows), 40, 20))
            own = patterns[[c for c, _ in rows]] @ self.random.standard_normal((len(rows), 40, 20))
            maps = shared + own / 2 + self.random.normal(0, 0.5, shared.shape)
            np.save(self.folder / f"{name}.npy", maps)
            lines = ["label,split", *(f"{c},{split}" for c, split in rows)]
            (self.folder / f"{name}.csv").write_text("\n".join(lines))

        def run(name, options):
            data = f"--data {name}.npy --labels {name}.csv --channels-first --out {name}"
            return self.report(f"grassmann_classify {data} {options}")

        run("old", "--rank 16")
        few, many = (run(name, "--extend old/model.safetensors") for name in ("few", "many"))
        self.assertGreater(many["old_class_accuracy"], few["old_class_accuracy"] - 0.15)
        self.assertGreater(many["new_class_accuracy"], 0.5)

    def write_noisy_patterns(self):
        patterns = self.random.standard_normal((2, 4, 4)).repeat(5, 1).repeat(5, 2)
        lines = ["path,label,split,view"]
        for i, row in enumerate(self.rows()):
            noise = self.random.standard_normal((4, 4)).repeat(5, 0).repeat(5, 1)
            pixels = 128 + 22 * patterns[int(row[0] == "rare")] + 25 * noise
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(self.folder / f"{i}.png")
            lines.append(",".join([f"{i}.png", *row]))
        (self.folder / "list.csv").write_text("\n".join(lines))

    def test_a_rare_class_is_not_wiped_out_by_the_tree(self):
        # The classes differ by where their blocks lie, which a zoom or a tilt would blur.
        command = "ccnn_identify --data list.csv --size 20 --steps 60 --batch 16 --jitter 0"
        found = []
        for _ in range(6):  # What three noisy images teach varies a lot with the draw.
            self.write_noisy_patterns()
            runs = self.recalls(command), self.recalls(f"{command} --keep-class-frequencies")
            found.append([by_class[name] for by_class in runs for name in ("common", "rare")])
        common, rare, _, unbalanced = np.mean(found, 0)
        self.assertGreater(min(common, rare), 0.6)
        self.assertGreater(rare, unbalanced + 0.05)


class ManyClasses(ProgramTest):
    def test_memory_does_not_grow_as_classes_times_images(self):
        classes = 8000  # A score of each for each test map would take 244 MiB.
        maps = self.random.standard_normal((2 * classes, 4)).astype("f")
        np.save(self.folder / "maps.npy", maps)
        np.save(self.folder / "half.npy", maps[:classes])
        (self.folder / "labels.txt").write_text("\n".join(str(i // 2) for i in range(2 * classes)))
        cap = {"preexec_fn": memory_cap(200)}
        command = "grassmann_classify --data maps.npy --labels labels.txt --head fc --steps 1"
        self.assertEqual(self.report(f"{command} --out run", **cap)["test_images"], classes)
        found = self.report("predict run/model.safetensors half.npy --top 2", **cap)
        self.assertEqual(len(found["predictions"]), classes)
