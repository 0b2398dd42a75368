"""ccnn.linalg against SciPy, finite differences and PyTorch's own decompositions."""

import itertools
import unittest
from functools import partial

import numpy as np
import scipy.linalg
import torch
from torch import func
from torch.autograd import forward_ad, gradcheck
from torch.testing import assert_close

from ccnn import linalg
from python.test_transforms import compiled

agree = partial(np.testing.assert_allclose, rtol=0)


def drawn(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def with_values(rows, columns, values, is_symmetric=False):
    left = torch.linalg.qr(drawn(rows, len(values), seed=1)).Q
    right = left if is_symmetric else torch.linalg.qr(drawn(columns, len(values), seed=2)).Q
    return left * torch.tensor(values) @ right.T


def by_svd(a, decompose=linalg.truncated_svd):
    u, s, vh = decompose(a, 2)
    return (u[..., :2] * s[..., None, :2] @ vh[..., :2, :]).sin().sum()


def by_eigh(a, decompose=linalg.top_eigh):
    values, vectors = decompose(a + a.mT, 2)
    return (vectors * values[..., None, :] @ vectors.mT).sin().sum()


LOSSES = (
    (by_svd, partial(by_svd, decompose=lambda a, _: torch.linalg.svd(a, full_matrices=False))),
    (by_eigh, partial(by_eigh, decompose=lambda a, k: [p[..., -k:] for p in torch.linalg.eigh(a)])),
)


def manual():
    import torch

    from ccnn import linalg

    a = torch.randn(32, 50, 20, requires_grad=True)
    u, s, vh = linalg.truncated_svd(a, 3)  # (32, 50, 3), (32, 3) and (32, 3, 20)
    values, vectors = linalg.top_eigh(a.mT @ a, 3)  # (32, 3) and (32, 20, 3)
    (u @ vh).abs().sum().backward()
    return s, values


class Linalg(unittest.TestCase):
    def test_the_manual(self):
        s, values = manual()
        assert_close(s**2, values, rtol=1e-4, atol=0)

    def test_both_agree_with_scipy(self):
        shapes = (3, 3, 1), (5, 30, 2), (40, 17, 4), (130, 130, 32)
        types = (np.float32, 1e-4), (np.float64, 1e-12)
        for (m, n, k), (dtype, bound), convert in itertools.product(
            shapes, types, (np.asarray, torch.tensor)
        ):
            a = drawn(2, 3, m, n).numpy().astype(dtype)
            u, s, vh = map(np.asarray, linalg.truncated_svd(convert(a), k))
            self.assertEqual((u.shape, vh.shape, s.dtype), ((2, 3, m, k), (2, 3, k, n), dtype))
            left, values, right = scipy.linalg.svd(a[1, 2].astype(float))
            agree(s[1, 2], values[:k], atol=bound)
            agree(u[1, 2] @ vh[1, 2], left[:, :k] @ right[:k], atol=bound)

            square = a[0, 0, : min(m, n), : min(m, n)]
            found, vectors = map(np.asarray, linalg.top_eigh(convert(square + square.T), k))
            values, true = scipy.linalg.eigh((square + square.T).astype(float))
            agree(found, values[: -k - 1 : -1], atol=bound)
            agree(abs(vectors), abs(true[:, : -k - 1 : -1]), atol=10 * bound)

    def test_every_output_has_its_gradient(self):
        for m, n in ((4, 6), (11, 9), (9, 9)):
            dead = drawn(m, n)
            dead[1:3] = 0
            for a in (dead, with_values(m, n, [4.0, 3, 1, 1])):
                gradcheck(lambda x: linalg.truncated_svd(x, 2), a.requires_grad_(), fast_mode=True)
                gradcheck(
                    lambda x: linalg.top_eigh(x, 2),
                    (a @ a.T).detach().requires_grad_(),
                    fast_mode=True,
                )

    def test_a_tie_among_the_kept_values_is_harmless_to_a_loss_on_their_span(self):
        def of_svd(a):
            u, s, vh = linalg.truncated_svd(a, 2)
            return u @ vh, u @ u.T, vh.T @ vh, s.sum()

        def of_eigh(a):
            values, vectors = linalg.top_eigh(a, 2)
            return vectors @ vectors.T, values.sum()

        for side in (5, 10):
            gradcheck(
                of_svd, with_values(side, 12, [2.0, 2, 1, 1]).requires_grad_(), fast_mode=True
            )
            tied = with_values(side, side, [2.0, 2, -3, -3], is_symmetric=True)
            gradcheck(of_eigh, tied.requires_grad_(), fast_mode=True)

    def test_a_tie_at_the_cut_leaves_the_separate_vectors_their_gradient(self):
        for side, function in itertools.product((6, 12), (linalg.top_eigh, linalg.truncated_svd)):
            for rest in ([], [0.5] * 3):
                a = with_values(
                    side, side, [100.0, 2, 1, *rest], is_symmetric=True
                ).requires_grad_()

                def leading(k, a=a, function=function):
                    loss = sum(f[:3, :3].sin().sum() for f in function(a, k) if f.ndim == 2)
                    return torch.autograd.grad(loss, a)[0]

                assert_close(leading(4), leading(3))

    def test_float32_keeps_the_gradient_of_whitening_at_full_rank(self):
        def gradient(covariance, decompose):
            values, vectors = decompose(covariance.requires_grad_())
            loss = (vectors * values.rsqrt() @ vectors.T * drawn(128, 128, seed=1)).sum()
            return torch.autograd.grad(loss, covariance)[0]

        covariance = drawn(128, 2000).cov()
        found = gradient(covariance.float(), partial(linalg.top_eigh, k=128))
        true = gradient(covariance, torch.linalg.eigh)
        self.assertLess((found - (true + true.T) / 2).norm() / true.norm(), 1e-3)

    def test_a_product_under_autocast_is_symmetric_enough(self):
        x, weights = drawn(40, 9).float(), drawn(40, seed=1).float()
        with torch.autocast("cpu", torch.bfloat16):
            values, _ = linalg.top_eigh(x.T * weights @ x, 2)
            self.assertRaisesRegex(ValueError, "not symmetric", linalg.top_eigh, x[:9] @ x[:9], 2)
        assert_close(values, linalg.top_eigh(x.T * weights @ x, 2)[0], rtol=0.02, atol=0)

    def test_statuses_have_the_shape_of_the_batch_and_gradients_stay_finite(self):
        rows = [[[3.0, 2, 1], [3, 1, 1]], [[3, 0, 0], [0, 0, 0]]]
        a = torch.diag_embed(torch.tensor(rows)).requires_grad_()
        *factors, status = linalg.truncated_svd_with_status(a, 2)
        self.assertEqual(status, [["ok", "tied"], ["rank_deficient"] * 2])
        *pairs, status = linalg.top_eigh_with_status(a, 2)
        self.assertEqual(status, [["ok", "tied"], ["tied"] * 2])
        sum(part.exp().sum() for part in factors + pairs).backward()
        self.assertTrue(a.grad.isfinite().all())
        self.assertEqual(linalg.top_eigh_with_status([[2, 0], [0, 1]], 1)[2], "ok")
        self.assertEqual(linalg.truncated_svd(torch.empty(0, 4, 3), 2)[2].shape, (0, 2, 3))

    def test_transforms_agree_with_pytorch(self):
        a = drawn(3, 2, 9, 9).requires_grad_()
        for ours, theirs in LOSSES:
            [expected] = torch.autograd.grad(theirs(a), a)
            for loss in (
                ours,
                compiled(ours),
                compiled(ours, dynamic=True),
                lambda x, f=ours: func.vmap(f, 1)(x).sum(),
            ):
                assert_close(torch.autograd.grad(loss(a), a)[0], expected)
            assert_close(func.vmap(func.grad(ours))(a), expected)
            one = a[0, 0].detach().requires_grad_()
            twice = torch.autograd.grad(ours(one), one, torch.ones(2), is_grads_batched=True)
            assert_close(twice[0][1], expected[0, 0])
            assert_close(func.jacrev(ours)(a[0, 0]), expected[0, 0])
            with torch.no_grad():
                assert_close(compiled(func.vmap(ours))(a).sum(), theirs(a))

    def test_the_operators_pass_opcheck(self):
        by_svd_of = drawn(2, 5, 4).requires_grad_()
        func.vmap(by_svd)(by_svd_of)  # Registers them.
        torch.library.opcheck(torch.ops.ccnn.truncated_svd, (by_svd_of, 2))
        torch.library.opcheck(
            torch.ops.ccnn.top_eigh, ((by_svd_of @ by_svd_of.mT).detach().requires_grad_(), 2)
        )

    def test_misuse_is_named(self):
        a = drawn(3, 4, 4)
        bad = a + a.mT
        bad[2, 0, 0] = torch.nan
        for message, function, *arguments in [
            ("top_eigh: sample 0 of a is not symmetric", linalg.top_eigh, a, 1),
            ("top_eigh: sample 2 of a holds NaN", linalg.top_eigh, bad.numpy(), 1),
            ("truncated_svd: sample 2 of a holds NaN", linalg.truncated_svd, bad, 1),
            (r"a must be square.*\(3, 4, 2\)", linalg.top_eigh, a[..., :2], 1),
            (r"a must be matrices.*\(4,\)", linalg.truncated_svd, a[0, 0], 1),
            ("k is 5", linalg.truncated_svd, a, 5),
        ]:
            self.assertRaisesRegex(ValueError, message, function, *arguments)
        self.assertRaisesRegex(TypeError, "complex", linalg.truncated_svd, a + 0j, 1)
        a.requires_grad_()
        [gradient] = torch.autograd.grad(by_svd(a), a, create_graph=True)
        self.assertRaisesRegex(RuntimeError, "truncated_svd has no second", gradient.sum().backward)
        with forward_ad.dual_level(), self.assertRaisesRegex(NotImplementedError, "forward-mode"):
            linalg.top_eigh(forward_ad.make_dual(torch.eye(3), torch.eye(3)), 1)
