"""The pip package, installed from a wheel and from a git URL."""

import inspect
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from programs.harness import REPOSITORY, ProgramTest

PIP = [sys.executable, "-m", "pip"]


def manual():
    import torch

    from ccnn import grassmann_pool

    maps = torch.randn(8, 64, 14, 14).relu().requires_grad_()
    bases = grassmann_pool(maps, rank=16)  # (8, 64, 16)
    (bases @ bases.mT)[:, 0, 1].sum().backward()
    return maps.grad


def manual_training():
    import torch

    from ccnn import grassmann_pool

    # 32 noisy grey images of 12×12 pixels, with horizontal or vertical stripes.
    labels = torch.arange(32) % 2
    waves = torch.sin(torch.arange(12) + 7 * torch.rand(32, 1, 1, 1)).expand(-1, 1, 12, -1)
    stripes = torch.where(labels[:, None, None, None] == 1, waves, waves.mT)
    images = stripes + torch.rand(stripes.shape)

    convolution, linear = torch.nn.Conv2d(1, 8, 3), torch.nn.Linear(8 * 8, 2)
    optimiser = torch.optim.Adam([*convolution.parameters(), *linear.parameters()], 0.03)
    for _ in range(40):
        bases = grassmann_pool(convolution(images).relu(), rank=2)  # (32, 8, 2)
        logits = linear((bases @ bases.mT).flatten(1))
        loss = torch.nn.functional.cross_entropy(logits, labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    print(loss.item())
    return loss.item()


def manual_statuses():
    import torch

    from ccnn import grassmann_pool_with_status

    singular_values = torch.tensor([[3.0, 2, 1], [3, 2, 2], [3, 0, 0]])
    bases, statuses = grassmann_pool_with_status(torch.diag_embed(singular_values), rank=2)
    print(statuses)  # ['ok', 'tied', 'rank_deficient']
    return bases, statuses


class Operator(ProgramTest):
    def setUp(self):
        super().setUp()
        if "ccnn" not in sys.modules:
            site = Path(tempfile.mkdtemp())
            self.addClassCleanup(shutil.rmtree, site)
            self.shell(*PIP, "wheel", "--no-deps", REPOSITORY / "examples/pytorch")
            self.shell(*PIP, "install", "--no-deps", "--target", site, *self.folder.glob("*.whl"))
            sys.path.insert(0, str(site))
        self.ccnn = __import__("ccnn")
        self.pool = self.ccnn.grassmann_pool
        torch.manual_seed(0)

    def test_it_installs_from_a_git_url_and_needs_no_pytorch(self):
        url = f"git+{REPOSITORY.as_uri()}#subdirectory=examples/pytorch"
        self.shell(
            *PIP, "install", "--target", ".", "--config-settings=cmake.define.CCNN_CUDA=OFF", url
        )
        code = "import ccnn, numpy; print(*ccnn.grassmann_pool(numpy.diag([1.0, 2])[None], 1).flat)"
        found = self.shell(sys.executable, "-S", "-c", code).split()
        np.testing.assert_allclose(list(map(float, found)), [0, 1], atol=1e-12)

    def test_gradcheck_on_wide_tall_and_channels_last_maps(self):
        for device in ["cpu"] + ["cuda"] * torch.cuda.is_available():
            for shape in ((2, 5, 3, 3), (2, 7, 2, 2)):
                for layout in (torch.contiguous_format, torch.channels_last):
                    maps = torch.randn(shape, dtype=torch.float64, device=device)
                    maps = maps.contiguous(memory_format=layout).requires_grad_()
                    self.assertTrue(torch.autograd.gradcheck(self.pool, (maps, 3)))
        self.assertTrue(manual().isfinite().all())

    def test_ties_on_either_side_of_the_cut_are_harmless(self):
        maps = torch.diag(torch.tensor([2.0, 2, 1, 0, 0]))[None].requires_grad_()
        bases, status = self.ccnn.grassmann_pool_with_status(maps, 2)
        (bases @ bases.mT)[0, 0, 2].backward()
        self.assertEqual(status, ["ok"])
        torch.testing.assert_close(maps.grad[0, [0, 2], [2, 0]], torch.tensor([1 / 3, 2 / 3]))

    def test_arrays_of_any_strides_from_many_threads(self):
        maps = self.random.random((4, 12, 20))[::-1, ::2, ::-1]
        maps.flags.writeable = False
        with ThreadPoolExecutor(4) as threads:
            for found in threads.map(self.pool, [maps] * 40, [2] * 40):
                np.testing.assert_allclose(
                    abs(found), abs(np.linalg.svd(maps)[0][..., :2]), atol=1e-12
                )

    def test_a_small_model_trains(self):
        self.assertLess(manual_training(), 0.05)

    def test_a_graph_that_is_alive_at_exit_prints_nothing(self):
        script = inspect.cleandoc(inspect.getsource(manual)).splitlines()[1:-1]
        site = Path(self.ccnn.__file__).parents[1]
        done = subprocess.run(
            [sys.executable, "-c", "\n".join(script)], cwd=site, capture_output=True, text=True
        )
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_every_status_comes_with_an_orthonormal_basis(self):
        bases, statuses = manual_statuses()
        self.assertEqual(statuses, ["ok", "tied", "rank_deficient"])
        torch.testing.assert_close(bases.mT @ bases, torch.eye(2).expand(3, 2, 2))

    def test_misuse_is_named(self):
        maps = torch.rand(3, 4, 5)
        self.assertRaisesRegex(ValueError, "rank 5.*4 channels", self.pool, maps, 5)
        self.assertRaisesRegex(TypeError, "float16", self.pool, maps.half(), 2)
        bases = self.pool(maps.requires_grad_(), 2)
        maps.detach()[1, 0, 0] = torch.nan
        self.assertRaisesRegex(RuntimeError, "inplace", bases.sum().backward)
        self.assertRaisesRegex(ValueError, "sample 1", self.pool, maps, 2)
