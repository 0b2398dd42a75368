"""grassmann_pool, with NumPy as the oracle."""

import time

import numpy as np

from peers import lapack_sweep
from programs.harness import ProgramTest, memory_cap


class Pooling(ProgramTest):
    def test_matches_numpy_for_every_kind_of_npy_file(self):
        maps = self.random.random((3, 7, 4, 5)).astype(np.float16)
        left = np.linalg.svd(maps.reshape(3, 7, 20).astype(float))[0][..., :2]
        kinds = [
            ("<f4", "C", 1),
            (">f4", "F", 2),
            ("<f2", "C", 3),
            (">f8", "C", 1),
            ("<f8", "F", 1),
        ]
        for kind, order, version in kinds:
            with (self.folder / "in.npy").open("wb") as file:
                np.lib.format.write_array(file, maps.astype(kind, order=order), (version, 0))
            self.assertEqual(
                self.report("grassmann_pool in.npy u.npy --rank 2")["status"], ["ok"] * 3
            )
            found = np.load(self.folder / "u.npy")
            self.assertEqual(found.dtype, np.float64 if "8" in kind else np.float32)
            np.testing.assert_allclose(abs(found), abs(left), atol=1e-12 if "8" in kind else 1e-5)

    def test_gradient_and_statuses(self):
        np.save(self.folder / "in.npy", [np.diag(d) for d in ([3.0, 2, 1], [2, 1, 1], [0, 0, 0])])
        gradient = np.zeros((3, 3, 2))
        gradient[:, 2, 0] = 1
        np.save(self.folder / "du.npy", gradient)
        for backend in ("cpu", "reference"):
            options = f"--rank 2 --grad du.npy --grad-out da.npy --backend {backend}"
            report = self.report(f"grassmann_pool in.npy u.npy {options}")
            self.assertEqual(report["status"], ["ok", "tied", "rank_deficient"])
            expected = [[0, 0, 1 / 8], [0, 0, 0], [3 / 8, 0, 0]]
            np.testing.assert_allclose(np.load(self.folder / "da.npy")[0], expected, atol=1e-14)

    def test_a_loss_on_the_columns_of_maps_with_a_loud_channel(self):
        maps = np.maximum(self.random.standard_normal((300, 64, 196), np.float32), 0)
        maps[:, 5] *= 20
        weights = self.random.standard_normal((300, 64, 16), np.float32)
        np.save(self.folder / "in.npy", maps)
        np.save(self.folder / "du.npy", weights)
        report = self.report("grassmann_pool in.npy u.npy --grad du.npy --grad-out da.npy")
        self.assertEqual(set(report["status"]), {"ok"})
        bases, gradients = (np.load(self.folder / name) for name in ("u.npy", "da.npy"))
        for one, of_basis, basis, found in zip(maps, weights, bases, gradients, strict=True):
            u, values, vt = np.linalg.svd(one.astype(float), full_matrices=False)
            signs = np.sign((u[:, :16] * basis).sum(0))
            exact = lapack_sweep.gradient(u, values, vt, 16, of_basis * signs, turns=True)
            self.assertLess(np.linalg.norm(found - exact), 0.1 * np.linalg.norm(exact))

    def test_a_file_of_several_portions_in_every_layout(self):
        maps = self.random.random((4200, 3, 2, 2)).astype(np.float16)
        weights = self.random.random((4200, 3, 1)).astype(np.float16)
        u, values, vt = np.linalg.svd(maps.reshape(-1, 3, 4).astype(float), full_matrices=False)
        sign = np.sign(u[-1, 0, 0])
        last = lapack_sweep.gradient(u[-1], values[-1], vt[-1], 1, sign * weights[-1], turns=True)
        for kind, order in [("<f4", "C"), (">f2", "C"), (">f8", "F"), ("<f2", "F")]:
            np.save(self.folder / "in.npy", maps.astype(kind, order=order))
            np.save(self.folder / "du.npy", weights.astype(kind, order=order))
            self.report("grassmann_pool in.npy u.npy --rank 1 --grad du.npy --grad-out da.npy")
            np.testing.assert_allclose(np.load(self.folder / "u.npy"), abs(u[..., :1]), atol=1e-5)
            found = np.load(self.folder / "da.npy")[-1]
            np.testing.assert_allclose(found, last.reshape(3, 2, 2), atol=1e-5)

    def test_a_late_failure_names_its_sample_and_leaves_nothing(self):
        maps = self.random.random((4200, 3, 4), np.float32)
        maps[4100] *= 1e-30
        np.save(self.folder / "in.npy", maps)
        np.save(self.folder / "du.npy", np.full((4200, 3, 1), 1e30, np.float32))
        maps[4150, 0, 0] = maps[4120, 2, 3] = np.nan
        np.save(self.folder / "nan.npy", np.asfortranarray(maps))
        (self.folder / "u.npy").write_text("earlier")
        before = set(self.folder.iterdir())
        pool = "grassmann_pool in.npy u.npy --rank 1"
        self.check_refused(f"{pool} --grad du.npy --grad-out da.npy", 1, "sample 4100 has a grad")
        self.check_refused("grassmann_retrieve add store nan.npy --rank 1", 1, "sample 4120 ")

        process = self.start(f"{pool} --repeat 1000000")
        while process.poll() is None and not any(self.folder.glob("*.partial")):
            time.sleep(0.01)
        process.terminate()
        self.assertIn("u.npy was not written", process.communicate()[1])
        self.assertEqual((set(self.folder.iterdir()), self.read("u.npy")), (before, b"earlier"))

    def test_a_file_may_be_larger_than_the_memory(self):
        np.lib.format.open_memmap(self.folder / "in.npy", "w+", np.float32, (300, 2, 50_000))
        for command in ("grassmann_pool in.npy u.npy", "grassmann_retrieve add store in.npy"):
            self.report(f"{command} --rank 1", preexec_fn=memory_cap(96))

    def test_a_map_past_the_limit_is_refused_from_its_header(self):
        np.lib.format.open_memmap(self.folder / "in.npy", "w+", np.float32, (1, 16385, 16385))

        for command in ("grassmann_pool in.npy u.npy", "grassmann_retrieve add store in.npy"):
            self.check_refused(command, 1, "in.npy", "limit of 16384", preexec_fn=memory_cap(512))

    def test_bad_input_is_refused_and_nothing_is_lost(self):
        maps = self.random.random((3, 4, 5), np.float32)
        np.save(self.folder / "in.npy", maps)
        np.save(self.folder / "flat.npy", maps[0])
        np.save(self.folder / "int.npy", maps.astype(int))
        maps[1, 0, 0] = np.nan
        np.save(self.folder / "nan.npy", maps)
        whole = (self.folder / "in.npy").read_bytes()
        (self.folder / "cut.npy").write_bytes(whole[:-1])
        (self.folder / "huge.npy").write_bytes(
            whole.replace(b"(3, 4, 5), }" + b" " * 11, b"(300000000000, 4, 5), }")
        )
        (self.folder / "u.npy").write_text("earlier")
        for name, cause in [
            ("absent", "No such file"),
            ("flat", "(4, 5)"),
            ("int", "float32"),
            ("nan", "sample 1"),
            ("cut", "cut short"),
            ("huge", "cut short"),
        ]:
            self.check_refused(f"grassmann_pool {name}.npy u.npy --rank 2", 1, f"{name}.npy", cause)
        pool = "grassmann_pool in.npy u.npy"
        self.check_refused(f"{pool} --rank 5", 1, "rank 5", "4 channels", "5 positions")
        self.check_refused(
            f"{pool} --rank 2 --grad in.npy --grad-out da.npy", 1, "(3, 4, 5)", "(3, 4, 2)"
        )
        self.check_refused(f"{pool} --rank 0", 2, "--rank")
        self.check_refused(f"{pool} --grad in.npy", 2, "--grad-out")
        self.check_refused(f"{pool} --rank 2 --backend cuda", 1, "CUDA")
        self.check_refused("grassmann_pool in.npy ./in.npy", 2, "overwrite")
        self.check_refused(
            "grassmann_pool in.npy absent/u.npy --rank 2", 1, "absent/u.npy", "written"
        )
        self.assertEqual((self.folder / "u.npy").read_text(), "earlier")
