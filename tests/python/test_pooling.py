"""The functions that pool, on arrays and in eager PyTorch."""

import gc
import subprocess
import sys
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version

import numpy as np
import torch
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import ccnn
from ccnn import grassmann_pool, grassmann_pool_with_values
from python.oracle import by_svd, gradient_of, loss_of, random_maps

SOLVERS = ("auto", "top_k", "gram_eigen", "jacobi")


def manual():
    import torch

    from ccnn import grassmann_pool

    maps = torch.randn(8, 64, 14, 14).relu().requires_grad_()
    bases = grassmann_pool(maps, rank=16)  # (8, 64, 16)
    (bases @ bases.mT)[:, 0, 1].sum().backward()
    return maps.grad


def manual_statuses():
    import torch

    from ccnn import grassmann_pool_with_status

    singular_values = torch.tensor([[3.0, 2, 1], [3, 2, 2], [3, 0, 0]])
    bases, statuses = grassmann_pool_with_status(torch.diag_embed(singular_values), rank=2)
    print(statuses)  # ['ok', 'tied', 'rank_deficient']
    return bases, statuses


class Pooling(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def test_gradcheck_of_bases_and_values_with_each_solver_shape_and_layout(self):
        for solver in SOLVERS:
            pool = partial(grassmann_pool_with_values, rank=3, solver=solver)
            for shape in ((2, 5, 3, 3), (2, 7, 2, 2)):
                for layout in (torch.contiguous_format, torch.channels_last):
                    maps = random_maps(*shape).contiguous(memory_format=layout).requires_grad_()
                    self.assertTrue(torch.autograd.gradcheck(pool, maps, check_batched_grad=True))
        self.assertTrue(manual().isfinite().all())

    def test_the_kernels_have_the_version_that_pip_knows(self):
        self.assertEqual(ccnn.__version__, version("ccnn-grassmann"))

    def test_every_small_shape_and_rank_matches_the_svd(self):
        for side in range(1, 14):
            for rank in {1, (side + 1) // 2, side}:
                for maps in (random_maps(2, side, side + 2), random_maps(2, side + 2, side)):
                    expected = gradient_of(partial(by_svd, rank=rank), maps)
                    for solver in SOLVERS:
                        pool = partial(grassmann_pool_with_values, rank=rank, solver=solver)
                        assert_close(pool(maps), by_svd(maps, rank))
                        assert_close(gradient_of(pool, maps), expected)

    def test_the_values_have_the_right_gradient_at_any_scale(self):
        for scale in (1e-25, 1e25):
            for maps in (random_maps(2, 6, 9) * scale, random_maps(2, 9, 6) * scale):
                u, _, v = torch.linalg.svd(maps, full_matrices=False)
                single = maps.float().requires_grad_()
                grassmann_pool_with_values(single, 2)[1].sum().backward()
                assert_close(single.grad, (u[..., :2] @ v[:, :2]).float())

    def test_ties_on_either_side_of_the_cut_are_harmless(self):
        maps = torch.diag(torch.tensor([2.0, 2, 1, 0, 0]))[None].requires_grad_()
        bases, status = ccnn.grassmann_pool_with_status(maps, 2)
        (bases @ bases.mT)[0, 0, 2].backward()
        self.assertEqual(status, ["ok"])
        assert_close(maps.grad[0, [0, 2], [2, 0]], torch.tensor([1 / 3, 2 / 3]))

    def test_every_status_comes_with_an_orthonormal_basis_and_a_finite_gradient(self):
        bases, statuses = manual_statuses()
        self.assertEqual(statuses, ["ok", "tied", "rank_deficient"])
        assert_close(bases.mT @ bases, torch.eye(2).expand(3, 2, 2))
        for maps in (torch.ones(1, 4, 5), torch.zeros(1, 5, 4), torch.ones(0, 4, 5)):
            gradient = gradient_of(partial(grassmann_pool_with_values, rank=2), maps)
            self.assertTrue(gradient.isfinite().all())

    def test_tokens_are_pooled_over_their_last_axis(self):
        maps = random_maps(2, 5, 3, 4)
        pool = partial(grassmann_pool_with_values, rank=3, channels_last=True)
        expected = gradient_of(by_svd, maps).permute(0, 2, 3, 1)
        grid = maps.permute(0, 2, 3, 1).contiguous()
        assert_close(gradient_of(pool, grid), expected)
        assert_close(gradient_of(pool, grid.flatten(1, 2)), expected.flatten(1, 2))
        np.testing.assert_allclose(pool(grid.numpy())[0], by_svd(maps)[0], atol=1e-12)

    def test_half_precision_is_pooled_in_float(self):
        pool = partial(grassmann_pool_with_values, rank=3)
        for dtype in (torch.float16, torch.bfloat16):
            maps = random_maps(2, 6, 9).to(dtype)
            assert_close(pool(maps), pool(maps.float()), rtol=0, atol=0)
            assert_close(gradient_of(pool, maps), gradient_of(by_svd, maps.float()).to(dtype))
        self.assertEqual(grassmann_pool(np.ones((1, 2, 2), np.float16), 1).dtype, np.float32)

    def test_the_threads_do_not_change_a_bit(self):
        maps = random_maps(7, 20, 30).float()
        one, three = (partial(grassmann_pool_with_values, rank=3, threads=n) for n in (1, 3))
        self.assertTrue(torch.equal(gradient_of(one, maps), gradient_of(three, maps)))

    def test_arrays_of_any_strides_and_byte_order_from_many_threads(self):
        maps = np.random.default_rng(0).random((4, 12, 20))[::-1, ::2, ::-1]
        maps.flags.writeable = False
        with ThreadPoolExecutor(4) as threads:
            for found in threads.map(grassmann_pool, [maps, maps.astype(">f8")] * 20, [2] * 40):
                np.testing.assert_allclose(
                    abs(found), abs(np.linalg.svd(maps)[0][..., :2]), atol=1e-12
                )

    def test_a_checkpointed_result_may_be_changed_in_place(self):
        def tripled(pool, maps):
            bases = checkpoint(lambda x: pool(x, 3)[0], maps, use_reentrant=False).mul_(3)
            return bases, torch.ones(1, 3)

        maps = random_maps(2, 5, 9)
        assert_close(
            gradient_of(partial(tripled, grassmann_pool_with_values), maps),
            gradient_of(partial(tripled, by_svd), maps),
        )

    def test_a_loss_that_is_kept_keeps_no_map_alive(self):
        def step():
            memory = np.random.default_rng(0).random((2, 5, 9))
            maps = torch.zeros(2, 5, 9, dtype=torch.float64, requires_grad=True) + 0
            maps.data = torch.from_numpy(memory)
            loss = loss_of(*grassmann_pool_with_values(maps, 3))
            return loss, weakref.ref(memory)

        loss, memory = step()
        self.assertIsNotNone(memory())
        loss.backward()
        gc.collect()
        self.assertIsNone(memory())

    def test_forked_children_finish_and_the_exit_is_silent(self):
        script = """if True:
            import multiprocessing, sys
            import numpy as np
            import ccnn

            def pooled(_=None):
                maps = np.random.default_rng(0).random((8, 40, 50))
                return ccnn.grassmann_pool(maps, 4, threads=2)

            expected = pooled()
            assert "torch" not in sys.modules
            with multiprocessing.get_context("fork").Pool(2) as children:
                assert all((found == expected).all() for found in children.map(pooled, range(2)))

            import torch
            loader = torch.utils.data.DataLoader(
                range(2), num_workers=1, collate_fn=pooled, multiprocessing_context="fork"
            )
            assert all((found == expected).all() for found in loader)
            alive = ccnn.grassmann_pool(torch.rand(2, 4, 5, requires_grad=True), 2)
        """
        self.check_silent(script)

    def test_a_child_may_be_the_first_to_import_it(self):
        self.check_silent("""if True:
            import os, signal, numpy, torch

            torch.set_num_threads(2)
            torch.randn(2000, 2000).relu().sum()
            if os.fork() == 0:
                import ccnn

                signal.alarm(60)
                ccnn.grassmann_pool(numpy.random.rand(4, 20, 30), 4, threads=2)
            else:
                assert os.wait()[1] == 0
        """)

    def check_silent(self, script):
        done = subprocess.run(
            [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script],
            capture_output=True,
            text=True,
            timeout=120,
        )
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_misuse_is_named(self):
        for maps in (torch.rand(3, 4, 5), np.ones((3, 4, 5))):
            pool = partial(grassmann_pool, maps)
            self.assertRaisesRegex(ValueError, "rank 5.*4 channels", pool, 5)
            self.assertRaisesRegex(ValueError, "solver.*top_k.*'svd'", pool, 2, solver="svd")
            self.assertRaisesRegex(ValueError, "threads.*not 0", pool, 2, threads=0)
            self.assertRaisesRegex(ValueError, r"not \(4, 5\)", grassmann_pool, maps[0], 2)
            self.assertRaisesRegex(TypeError, "bool", grassmann_pool, maps > 0, 2)
        huge = torch.zeros(()).expand(1000, 16385, 16385)
        self.assertRaisesRegex(ValueError, "limit of 16384", grassmann_pool, huge, 2)

        maps = torch.rand(3, 4, 5, requires_grad=True)
        bases = grassmann_pool(maps, 2)
        maps.detach()[1, 0, 0] = torch.nan
        self.assertRaisesRegex(RuntimeError, "inplace", bases.sum().backward)
        self.assertRaisesRegex(ValueError, "sample 1", grassmann_pool, maps, 2)
