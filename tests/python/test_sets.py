"""Unequal ranks, lists, weights, clusters and streams, against SciPy and closed forms."""

import copy
import pickle
import unittest
from functools import partial

import numpy as np
import torch
from scipy.linalg import subspace_angles
from torch.autograd import gradcheck
from torch.testing import assert_close

import ccnn
from ccnn import geometry

agree = partial(np.testing.assert_allclose, rtol=0, atol=1e-10)


class Sets(unittest.TestCase):
    def setUp(self):
        self.random = np.random.default_rng(0)

    def points(self, *shape):
        return np.linalg.qr(self.random.standard_normal(shape))[0]

    def test_unequal_ranks_agree_with_scipy(self):
        a, b = self.points(4, 7, 3), self.points(2, 7, 5)
        angles = np.array([[subspace_angles(x, y)[::-1] for y in b] for x in a])
        angles[angles < 1e-7] = 0  # They share a direction, and SciPy leaves half of its digits.
        for convert in (np.asarray, torch.tensor):
            x, y = convert(a), convert(b)
            agree(geometry.principal_angles(x[:, None], y), angles)
            agree(geometry.principal_angles(y[1], x), angles[:, 1])
            agree(geometry.geodesic_distance(x[0], y[0]), np.linalg.norm(angles[0, 0]))
            agree(geometry.projection_distance(x[:, None], y), (np.sin(angles) ** 2).sum(-1))
            agree(geometry.pairwise_projection_distances(x, y), (np.sin(angles) ** 2).sum(-1))
            agree(geometry.pairwise_geodesic_distances(y, x), np.linalg.norm(angles, axis=-1).T)
            mixed = [x[0], y[0], x[1]]
            expected = [[float(geometry.geodesic_distance(p, q)) for q in mixed[:2]] for p in mixed]
            agree(geometry.pairwise_geodesic_distances(mixed, mixed[:2]), expected)
            agree(
                geometry.pairwise_projection_distances(x, mixed)[:, 1],
                (np.sin(angles[:, 0]) ** 2).sum(-1),
            )

    def test_distances_of_unequal_ranks_have_gradients(self):
        for c, k, j in ((9, 2, 3), (9, 4, 3)):
            free = [torch.tensor(self.points(3, c, rank), requires_grad=True) for rank in (k, j)]
            for distance in (geometry.projection_distance, geometry.pairwise_projection_distances):
                gradcheck(
                    lambda a, b, f=distance: f(*map(geometry.orthonormalised, (a, b))),
                    free,
                    fast_mode=True,
                )

    def test_a_list_of_maps_may_differ_in_width(self):
        maps = [
            torch.tensor(self.random.standard_normal((6, width)), requires_grad=True)
            for width in (9, 4, 9, 30)
        ]
        bases, values = ccnn.grassmann_pool_with_values(maps, 2)
        for one, basis, own in zip(maps, bases, values, strict=True):
            assert_close(basis, ccnn.grassmann_pool(one[None], 2)[0])
            assert_close(own, torch.linalg.svdvals(one)[:2])
        gradcheck(lambda *x: ccnn.grassmann_pool(x, 2), maps, fast_mode=True)
        agree(ccnn.grassmann_pool([one.detach().numpy() for one in maps], 2), bases.detach())
        self.assertRaisesRegex(ValueError, r"rank 5.*items \[1\]", ccnn.grassmann_pool, maps, 5)
        self.assertRaisesRegex(ValueError, "x is empty", ccnn.grassmann_pool, [], 1)
        self.assertRaisesRegex(ValueError, "channels", ccnn.grassmann_pool, [maps[0], maps[0].T], 1)

    def test_weighted_means(self):
        bases, weights = self.points(5, 8, 2), [3, 0, 1, 0.5, 2]
        vectors = np.linalg.eigh(np.einsum("n,nik,njk->ij", weights, bases, bases))[1][:, -2:]
        agree(
            geometry.geodesic_distance(geometry.projection_mean(bases, weights=weights), vectors), 0
        )
        mean = geometry.karcher_mean(torch.tensor(bases), weights=torch.tensor(weights)).numpy()
        agree(np.einsum("n,nik->ik", weights, geometry.log_map(mean, bases)), 0)

    def test_k_means_finds_planted_clusters(self):
        labels = np.arange(40) % 3
        near = self.points(3, 12, 2)[labels] + 0.05 * self.random.standard_normal((40, 12, 2))
        bases = geometry.orthonormalised(near)
        found = geometry.k_means(bases, 3, seed=7)
        np.testing.assert_array_equal(found.labels, labels)
        agree(found.centres[2], geometry.projection_mean(bases[labels == 2]))
        of_tensors, centres = geometry.k_means(list(torch.tensor(bases).float()), 3)
        assert_close(of_tensors, torch.tensor(labels))
        self.assertEqual((centres.shape, centres.dtype), ((3, 12, 2), torch.float32))

    def test_a_tracker_follows_the_weighted_covariance(self):
        stream = self.points(10, 3) @ self.random.standard_normal((3, 50))
        u, s, _ = np.linalg.svd(stream * 0.9 ** (np.arange(49, -1, -1) / 2))
        tracker = geometry.SubspaceTracker(10, 3, forgetting=0.9)
        tracker.update(stream[:, :20])
        for resumed in (pickle.loads(pickle.dumps(tracker)), copy.deepcopy(tracker), tracker):
            for column in stream.T[20:-1]:
                resumed.update(column)
            resumed.update(stream[::-1, -1:].copy()[::-1])
            agree(abs(resumed.basis), abs(u[:, :3]))
            agree(resumed.singular_values, s[:3])
        tracker.update(torch.ones(10, 1))
        self.assertEqual(tracker.basis.dtype, torch.float32)

    def test_misuse_is_named(self):
        a, tracker = self.points(3, 6, 2), geometry.SubspaceTracker(6, 2)
        for message, function, *arguments in [
            (r"weights\[1\] is -1", geometry.projection_mean, a, [1, -1, 1]),
            ("2 weights for 3 bases", geometry.karcher_mean, a, [1, 1]),
            (r"weights must be \(n,\)", geometry.karcher_mean, a, 1),
            ("clusters is 4.*bases, 3", geometry.k_means, a, 4),
            ("matrix 0 holds NaN", geometry.k_means, a * np.nan, 2),
            ("list of bases is empty", geometry.k_means, [], 2),
            ("differ in shape", geometry.projection_mean, [a[0], a[0, :, :1]]),
            (
                r"b\[1\] are not ortho",
                geometry.pairwise_geodesic_distances,
                a,
                [a[0], 2 * a[0, :, :1]],
            ),
            ("overflow", tracker.update, np.full((6, 2), 1e308)),
            ("of one c", geometry.principal_angles, a, a[:, :5]),
            ("columns holds NaN", tracker.update, a[0] * np.nan),
            ("must have 6 rows", tracker.update, a[0].T),
            (r"must be \(channels, n\)", tracker.update, a),
            ("forgetting is 0", geometry.SubspaceTracker, 6, 2, 0),
        ]:
            self.assertRaisesRegex(ValueError, message, function, *arguments)
