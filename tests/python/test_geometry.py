"""ccnn.geometry against pymanopt, for arrays and for tensors."""

import unittest
from functools import partial
from unittest import mock

import numpy as np
import torch
from pymanopt.manifolds import Grassmann, Stiefel
from torch.testing import assert_close

from ccnn import geometry
from peers.test_manifolds import expected_of, projector

agree = partial(np.testing.assert_allclose, rtol=0, atol=1e-10)


def manual():
    import numpy as np

    from ccnn import geometry

    bases = geometry.orthonormalised(np.random.default_rng(0).normal(size=(5, 8, 2)))
    distances = geometry.pairwise_geodesic_distances(bases, bases)  # (5, 5)
    step = geometry.log_map(bases[0], bases[1])
    halfway = geometry.exp_map(bases[0], step / 2)
    return distances[0, 1], geometry.geodesic_distance(halfway, bases[:2])


class Geometry(unittest.TestCase):
    def setUp(self):
        self.random = np.random.default_rng(0)

    def points(self, *shape):
        return np.linalg.qr(self.random.standard_normal(shape))[0]

    def test_every_operation_agrees_with_pymanopt(self):
        for rows, columns in ((9, 1), (12, 5), (64, 16)):
            for name, kind in (("grassmann", Grassmann), ("stiefel", Stiefel)):
                for convert in (np.asarray, torch.tensor):
                    with self.subTest(rows=rows, manifold=name, convert=convert):
                        self.check(name, kind(rows, columns), convert, (3, rows, columns))

    def check(self, name, manifold, convert, shape):
        x, y, v = self.points(*shape), self.points(*shape), self.random.standard_normal(shape)
        u = np.stack(list(map(manifold.projection, x, self.random.standard_normal(shape) / 4)))
        expected = list(map(partial(expected_of, manifold), x, y, v, u))
        x, y, v, u = map(convert, (x, y, v, u))
        found = {
            "projection": geometry.project_to_tangent(x, v, name),
            "exp": geometry.exp_map(x, u, name),
            **{kind: geometry.retract(x, u, name, kind) for kind in ("qr", "polar", "cayley")},
        }
        agree(geometry.retract(x, u, name, "exp"), found["exp"])
        if name == "grassmann":
            found["log"] = geometry.log_map(x, y)
            found["dist"] = geometry.geodesic_distance(x, y)
            found["angles"] = geometry.principal_angles(x, y)
            squared_sines = [np.sum(np.sin(one["angles"]) ** 2) for one in expected]
            agree(geometry.projection_distance(x, y), squared_sines)
        for key, results in found.items():
            self.assertIs(type(results), type(x))
            read = projector if (name, key) == ("grassmann", "exp") else np.asarray
            for result, wanted in zip(np.asarray(results), expected, strict=True):
                agree(read(result), read(wanted[key]), err_msg=key)

    def test_orthonormalised_is_mapped_and_compiled_without_a_gradient_too(self):
        free = torch.tensor(self.random.standard_normal((3, 6, 2)))
        compiled = torch.compile(geometry.orthonormalised, backend="eager", fullgraph=True)
        for transformed in (torch.vmap(geometry.orthonormalised), compiled):
            with torch.no_grad():
                assert_close(transformed(free), geometry.orthonormalised(free))

    def test_all_pairs_agree_with_pymanopt_and_with_broadcasting(self):
        a, b = self.points(4, 10, 3), self.points(6, 10, 3)
        lengths = [[Grassmann(10, 3).dist(one, other) for other in b] for one in a]
        gaps = [[np.sum((projector(one) - projector(other)) ** 2) / 2 for other in b] for one in a]
        for x, y in ((a, b), (torch.tensor(a), b), (list(a), list(torch.tensor(b)))):
            agree(geometry.pairwise_geodesic_distances(x, y), lengths)
            agree(geometry.pairwise_projection_distances(x, y), gaps)
        agree(geometry.geodesic_distance(a[:, None], b), lengths)
        agree(geometry.projection_distance(torch.tensor(a)[:, None], b), gaps)
        self.assertEqual(geometry.pairwise_projection_distances(a[:0], b).shape, (0, 6))
        self.assertEqual(geometry.log_map(a[:0], b[0]).shape, (0, 10, 3))

    def test_the_means_are_where_pymanopts_gradient_vanishes(self):
        manifold, centre = Grassmann(10, 3), self.points(10, 3)
        bases = np.linalg.qr(centre + self.random.standard_normal((7, 10, 3)) / 8)[0]
        for convert in (np.asarray, torch.tensor):
            mean = np.asarray(geometry.karcher_mean(convert(bases)))
            agree(sum(manifold.log(mean, one) for one in bases), 0)
            mean = np.asarray(geometry.projection_mean(convert(bases)))
            top = np.linalg.eigh(sum(map(projector, bases)))[1][:, -3:]
            agree(projector(mean), projector(top))
        halfway = manifold.exp(bases[0], manifold.log(*bases[:2]) / 2)
        agree(projector(geometry.karcher_mean(bases[:2])), projector(halfway))
        whole, halves = manual()
        agree(halves, whole / 2)

    def test_the_projection_distances_are_differentiable(self):
        a, b = (torch.tensor(self.points(n, 6, 2), requires_grad=True) for n in (3, 4))
        for distance in (
            lambda x, y: geometry.projection_distance(x[:, None], y),
            lambda x, y: geometry.projection_distance(x, y[:3]),
            geometry.pairwise_projection_distances,
        ):
            with mock.patch("ccnn._torch.distances.MOST_COSINES", 32):
                self.assertTrue(torch.autograd.gradcheck(distance, (a, b)))
            self.assertTrue(torch.autograd.gradgradcheck(distance, (a, b)))
            assert_close(
                torch.func.jacrev(distance)(a, b),
                torch.autograd.functional.jacobian(distance, (a, b))[0],
            )
            stack = torch.stack([a, a.flip(0)])
            assert_close(torch.vmap(distance, (0, None))(stack, b)[1], distance(a.flip(0), b))
        free = torch.randn(3, 6, 2, dtype=torch.float64, requires_grad=True)
        assert_close(geometry.orthonormalised(free), geometry.orthonormalised(free.detach()))
        through_qr = [
            torch.autograd.grad(distances.sum(), free)[0]
            for distances in (
                geometry.projection_distance(b[:, None], geometry.orthonormalised(free)),
                geometry.pairwise_projection_distances(b, geometry.orthonormalised(free)),
            )
        ]
        assert_close(*through_qr)
        [at_itself] = torch.autograd.grad(geometry.projection_distance(a, a.detach()).sum(), a)
        agree(at_itself, 0)

    def test_all_pairs_have_their_gradient_by_the_projectors(self):
        a, b = (torch.tensor(self.points(n, 4, 2), requires_grad=True) for n in (3, 4))
        self.assertTrue(torch.autograd.gradcheck(geometry.pairwise_projection_distances, (a, b)))

    def test_any_layout_in_memory_gives_the_same(self):
        a, b = self.points(20, 70, 3), self.points(20, 70, 3)
        expected = np.stack(list(map(geometry.log_map, a, b)))
        misaligned = np.frombuffer(b" " + a.tobytes(), offset=1).reshape(a.shape)
        backwards = a[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1]
        spaced = np.repeat(a, 2, axis=2)[..., ::2]
        for given in (a, np.asfortranarray(a), a.astype(">f8"), misaligned, backwards, spaced):
            agree(geometry.log_map(given, b), expected)
            agree(geometry.log_map(given[3], b[3]), expected[3])

    def test_the_precision_follows_the_arguments(self):
        a = self.points(5, 2).astype(np.float32)
        self.assertIsInstance(geometry.geodesic_distance(a, a), np.float32)
        self.assertIsInstance(geometry.projection_distance(a, np.eye(5, 2)), np.float64)
        self.assertEqual(geometry.orthonormalised(torch.rand(5, 2).half()).dtype, torch.float32)
        agree(geometry.principal_angles([[1], [0]], [[0], [1]]), [np.pi / 2])

    def test_misuse_is_named(self):
        a = self.points(3, 6, 2)
        stretched = a * [[[1]], [[1]], [[2]]]
        for message, function, *arguments in [
            ("second matrix are not orthonormal.*item 2", geometry.log_map, a, stretched),
            (r"b\[2\] are not orthonormal", geometry.pairwise_projection_distances, a, stretched),
            ("not orthonormal", geometry.projection_distance, torch.tensor(stretched), a),
            ("not tangent", geometry.exp_map, a, a),
            ("NaN", geometry.orthonormalised, a * np.nan),
            (r"\(3, 6, 2\) and \(3, 6, 1\)", geometry.log_map, a, a[..., :1]),
            ("do not broadcast", geometry.geodesic_distance, a, a[:2]),
            ("no subspaces", geometry.projection_mean, a[:0]),
            ("after 1 iterations", partial(geometry.karcher_mean, iterations=1), a),
            ("grassmann, stiefel, not 'sphere'", geometry.retract, a, 0 * a, "sphere"),
        ]:
            self.assertRaisesRegex(ValueError, message, function, *arguments)
        learnt = torch.tensor(a, requires_grad=True)
        self.assertRaisesRegex(ValueError, "no more columns", geometry.orthonormalised, learnt.mT)
        self.assertRaisesRegex(RuntimeError, "no derivative", geometry.karcher_mean, learnt)
        with torch.no_grad():
            agree(geometry.geodesic_distance(a, learnt), 0)
            agree(geometry.projection_distance(torch.tensor(a), learnt), 0)
