"""The geometry's gradients against differences, and its operators under PyTorch's transforms."""

import math
import unittest
from functools import partial
from typing import get_args

import torch
from torch.autograd import gradcheck
from torch.testing import assert_close

import ccnn.nn
from ccnn import geometry
from python.test_transforms import compiled

MANIFOLDS, KINDS = get_args(geometry.Manifold), get_args(geometry.Retraction)
OF_POINTS = [
    geometry.principal_angles,
    geometry.geodesic_distance,
    geometry.pairwise_geodesic_distances,
    geometry.log_map,
]


def free(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def points(*shape):
    return torch.linalg.qr(free(*shape).detach()).Q.contiguous().requires_grad_()


def step(function, manifold, x, v):
    x = geometry.orthonormalised(x)
    return function(x, geometry.project_to_tangent(x, v, manifold), manifold)


def of_spans(function, a, b):
    return function(geometry.orthonormalised(a), geometry.orthonormalised(b))


def mean_projector(a, b):
    mean = geometry.projection_mean(geometry.orthonormalised(a), b[:, 0, 0].exp())
    return mean @ mean.mT


# Each takes two free batches (n, c, k).
LOSSES = {
    **{function.__name__: partial(of_spans, function) for function in OF_POINTS},
    **{f"{m} exp_map": partial(step, geometry.exp_map, m) for m in MANIFOLDS},
    **{
        f"{m} {kind}": partial(step, partial(geometry.retract, kind=kind), m)
        for m in MANIFOLDS
        for kind in KINDS
    },
    "projection_mean": mean_projector,
}


def gradients(function, *arguments):
    leaves = [one.detach().requires_grad_() for one in arguments]
    result = function(*leaves)
    weights = torch.arange(result.numel(), dtype=result.dtype).sin().reshape(result.shape)
    return torch.autograd.grad(result, leaves, weights)


def manual():
    import torch

    from ccnn import geometry

    targets = geometry.orthonormalised(torch.randn(5, 8, 2))
    weight = torch.randn(8, 2, requires_grad=True)
    distances = geometry.geodesic_distance(geometry.orthonormalised(weight), targets)
    distances.square().mean().backward()
    return weight, targets


def readme():
    import torch

    from ccnn import geometry, grassmann_pool

    maps = torch.randn(8, 64, 14, 14, requires_grad=True)
    bases = grassmann_pool(maps, rank=4)  # (8, 64, 4), with orthonormal columns
    loss = geometry.geodesic_distance(bases, bases[0]).square().mean()
    loss.backward()  # Finite, although the first distance is 0.
    return maps


class Gradients(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def test_the_manual(self):
        weight, targets = manual()
        other = weight.detach().double().requires_grad_()
        cosines = torch.linalg.svdvals(torch.linalg.qr(other).Q.mT @ targets.double())
        cosines.acos().square().sum(1).mean().backward()
        assert_close(weight.grad, other.grad.float(), rtol=1e-4, atol=1e-5)

    def test_the_readme(self):
        maps = readme()
        other = maps.detach().double().requires_grad_()
        bases = torch.linalg.svd(other.flatten(2), full_matrices=False).U[..., :4]
        (torch.linalg.svdvals(bases[1:].mT @ bases[0]).acos().square().sum() / 8).backward()
        assert_close(maps.grad, other.grad.float(), rtol=1e-2, atol=1e-3 * other.grad.abs().max())

    def test_each_agrees_with_differences(self):
        for name, loss in LOSSES.items():
            for shape in ((2, 7, 3), (3, 4, 1), (2, 5, 3)):
                with self.subTest(name, shape=shape):
                    self.assertTrue(gradcheck(loss, (free(*shape), free(*shape))))

    def test_points_need_no_qr_before_a_check(self):
        for function in OF_POINTS:
            self.assertTrue(gradcheck(function, (points(2, 7, 3), points(2, 7, 3))))
        for function in OF_POINTS[:3]:
            self.assertTrue(gradcheck(function, (points(2, 7, 2), points(2, 7, 3))))
            self.assertTrue(gradcheck(function, (points(3, 7, 3), points(1, 7, 2))))
        x = points(7, 3)
        for manifold in MANIFOLDS:
            tangent_part = partial(geometry.project_to_tangent, manifold=manifold)
            self.assertTrue(gradcheck(tangent_part, (x, free(7, 3))))
            h = tangent_part(x, free(7, 3)).detach().requires_grad_()
            for kind in KINDS:
                retract = partial(geometry.retract, manifold=manifold, kind=kind)
                self.assertTrue(gradcheck(retract, (x, h)), (manifold, kind))

    def test_float_agrees_with_double(self):
        a, b = free(9, 40, 6).float(), free(9, 40, 6).float()
        for name, loss in LOSSES.items():
            for found, true in zip(
                gradients(loss, a, a + b / 4),
                gradients(loss, a.double(), (a + b / 4).double()),
                strict=True,
            ):
                self.assertLess((found - true).norm(), 1e-3 * true.norm() + 1e-5, name)

    def test_high_ranks_agree_with_differences(self):
        """Their products skip triangles."""
        given, directions = ([free(1, 110, 50) / 8 for _ in "ab"] for _ in "ab")
        for name, loss in LOSSES.items():
            if name != "projection_mean":  # One basis is its own mean.
                weights = torch.randn_like(loss(*given))
                found = torch.autograd.grad(loss(*given), given, weights)
                slope = sum((one * its).sum() for one, its in zip(found, directions, strict=True))
                ahead, behind = (
                    loss(*(x + t * d for x, d in zip(given, directions, strict=True)))
                    for t in (1e-7, -1e-7)
                )
                assert_close(
                    slope, (weights * (ahead - behind)).sum() / 2e-7, rtol=1e-5, atol=0, msg=name
                )

    def test_equal_subspaces_are_a_minimum(self):
        for dtype in (torch.float32, torch.float64):
            a = points(3, 9, 4).to(dtype)
            for b in (a, a @ points(4, 4).to(dtype)):
                for function in OF_POINTS[:2]:
                    for found in gradients(function, a, b):
                        assert_close(found, torch.zeros_like(found))
                for function in OF_POINTS[2:]:
                    self.assertTrue(torch.stack(gradients(function, a, b)).isfinite().all())

    def test_repeated_angles_and_steps_of_no_length_have_their_gradient(self):
        frame = points(8, 6).detach()
        a, across = frame[:, :3].clone(), frame[:, 3:].clone()
        b = math.cos(0.7) * a + math.sin(0.7) * across
        for name, loss in LOSSES.items():
            if name == "principal_angles":
                cases = [(lambda x, y, angles=loss: angles(x, y).sin().sum(), b)]
            elif name == "projection_mean":
                continue
            else:
                cases = (
                    [(loss, b)] + [(loss, 0 * a)] * (" " in name) + [(loss, a)] * ("log" in name)
                )
            for function, second in cases:
                given = [one[None].clone().requires_grad_() for one in (a, second)]
                self.assertTrue(gradcheck(function, given), name)

    def test_a_dependent_column_gets_no_gradient_by_any_way(self):
        x = free(6, 3).detach()
        x[:, 2] = x[:, 0]

        def loss(matrix):
            return geometry.orthonormalised(matrix).sin().sum()

        [plain] = torch.autograd.grad(loss(x.requires_grad_()), x)
        self.assertTrue(plain[:, :2].all() and not plain[:, 2].any())
        assert_close(torch.func.grad(loss)(x), plain)
        assert_close(torch.autograd.grad(loss(x), x, create_graph=True)[0], plain)
        x = free(5, 2)
        assert_close(torch.func.jacrev(torch.func.grad(loss))(x), torch.func.hessian(loss)(x))

    def test_a_weight_of_zero_has_a_gradient(self):
        bases, start = points(3, 6, 2).detach(), torch.tensor([1.0, 2, 0], dtype=torch.float64)

        def entry(weights):
            mean = geometry.projection_mean(bases, weights)
            return (mean @ mean.mT)[0, 1]

        slope = (entry(start + torch.tensor([0, 0, 1e-7])) - entry(start)) / 1e-7
        assert_close(torch.func.grad(entry)(start)[2], slope, rtol=1e-4, atol=0)

    def test_transforms_give_the_same(self):
        a, b = free(2, 3, 6, 2), free(2, 3, 6, 2)
        for name, loss in LOSSES.items():
            with self.subTest(name):
                expected = gradients(loss, a[0], b[0])
                first = partial(lambda f, x, y: torch.vmap(f)(x, y)[0], loss)
                assert_close([one[0] for one in gradients(first, a, b)], expected)
                summed = partial(lambda f, x, y: f(x, y).sin().sum(), loss)
                each = torch.vmap(torch.func.grad(summed, (0, 1)))(a, b)
                assert_close(
                    [one[1] for one in each],
                    torch.autograd.grad(summed(x := a[1], y := b[1]), (x, y)),
                )
                if "stiefel" not in name:
                    torch.compiler.reset()
                    assert_close(gradients(compiled(loss), a[0], b[0]), expected)

    def test_opcheck(self):
        operators, a, b = torch.ops.ccnn, points(2, 6, 2), points(2, 6, 2)
        h = geometry.project_to_tangent(a, b).detach().requires_grad_()
        x, y = a.detach(), b.detach()
        angles = geometry.principal_angles(x, y)
        for name, arguments in {
            **{function.__name__: (a, b) for function in OF_POINTS},
            "orthonormalised": (free(2, 6, 2),),
            "project_to_tangent": (a, b, 1),
            "exp_map": (a, h, 0),
            "retract": (a, h, 1, 2),
            "check_mean": (x, torch.ones(2)),
            "geometry_backward": (x, y, angles, angles, "principal_angles", [False, True], []),
        }.items():
            with self.subTest(name):
                torch.library.opcheck(getattr(operators, name), arguments)

    def test_what_cannot_be_differentiated_says_so(self):
        a, b = points(2, 6, 2), points(2, 6, 2)
        [first] = torch.autograd.grad(geometry.log_map(a, b).square().sum(), a, create_graph=True)
        self.assertRaisesRegex(RuntimeError, "log_map has no second", first.sum().backward)
        with self.assertRaisesRegex(NotImplementedError, "forward-mode"):
            torch.func.jacfwd(geometry.geodesic_distance)(a, b)
        self.assertTrue(torch.autograd.gradgradcheck(geometry.orthonormalised, free(5, 2)))
        for mean in (geometry.projection_mean, compiled(geometry.projection_mean)):
            self.assertRaisesRegex(ValueError, "orthonormal", mean, 2 * a)
        self.assertRaisesRegex(ValueError, "negative", geometry.projection_mean, a, [1, -1])


class ShortTypes(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def test_an_overflowed_sample_gives_nan_under_autocast(self):
        def symmetric(x):
            return ccnn.linalg.top_eigh(x[:, :2] + x[:, :2].mT, 1)[0]

        other = points(3, 6, 2).detach().float()
        for function in (
            partial(ccnn.grassmann_pool, rank=1),
            compiled(partial(ccnn.grassmann_pool, rank=1)),
            lambda x: ccnn.grassmann_pool_with_values(x, 1)[1],
            lambda x: ccnn.linalg.truncated_svd(x, 1)[2],
            symmetric,
            *(partial(loss, b=other) for loss in list(LOSSES.values())[:4]),
            partial(LOSSES["stiefel exp_map"], v=other),
        ):
            clean = torch.randn(3, 6, 2)
            spoilt = clean.clone()
            spoilt[1, 0, 0] = math.inf
            with torch.autocast("cpu", torch.float16):
                found = function(spoilt.requires_grad_())
            found.sum().backward()
            self.assertTrue(found[1].isnan().all() and spoilt.grad[1].isnan().any())
            assert_close(found[::2], function(clean)[::2])
            self.assertRaises(ValueError, function, spoilt)

    def test_a_scaler_skips_the_steps_that_overflow(self):
        head = ccnn.nn.GrassmannHead(8, 3, channels=6, rank=2)
        model = torch.nn.Sequential(torch.nn.Conv1d(4, 8, 1), head)
        optimiser = torch.optim.SGD(model.parameters(), 0.1)
        # The maps overflow, then the gradient does, and then nothing does.
        for size, scale, moves in ((6e4, 1.0, False), (1, 3e38, False), (1, 16.0, True)):
            scaler, before = torch.amp.GradScaler("cpu", scale), head.classifier.weight.clone()
            optimiser.zero_grad()
            with torch.autocast("cpu", torch.float16):
                logits = model(size * torch.randn(5, 4, 9))
            scaler.scale(logits.square().mean()).backward()
            scaler.step(optimiser)
            self.assertEqual(not torch.equal(head.classifier.weight, before), moves)

    def test_a_model_that_was_cast_runs(self):
        layers = [torch.nn.Conv1d(4, 8, 1), ccnn.nn.Projection(8, 6), ccnn.nn.GrassmannPool(2)]
        model = torch.nn.Sequential(*layers, torch.nn.Flatten(), torch.nn.Linear(12, 3))
        x = torch.randn(5, 4, 9).bfloat16()
        self.assertEqual(layers[2](x).dtype, torch.float32)
        model.bfloat16()(x).sum().backward()
        self.assertTrue(all(one.grad.isfinite().all() for one in model.parameters()))
        bases = model[:3](x)
        assert_close(
            geometry.geodesic_distance(bases, bases.flip(2)), torch.zeros(5), rtol=0, atol=1e-5
        )
        end = geometry.exp_map(bases[0], geometry.log_map(bases[0], bases[1]).bfloat16())
        self.assertLess(geometry.geodesic_distance(end, bases[1]), 0.02)
