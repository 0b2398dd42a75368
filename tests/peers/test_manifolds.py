"""The manifold operations against pymanopt, and against SciPy where pymanopt has none."""

import numpy as np
import pymanopt
from pymanopt.manifolds import Grassmann, Stiefel
from pymanopt.optimizers import TrustRegions
from scipy.linalg import subspace_angles

from programs.harness import PROGRAMS, ProgramTest


def projector(basis):
    return basis @ basis.T


def cayley(x, u):
    half = np.eye(len(x)) - projector(x) / 2
    skew = half @ u @ x.T - x @ u.T @ half
    return np.linalg.solve(np.eye(len(x)) - skew / 2, x + skew @ x / 2)


def expected_of(manifold, x, y, v, u):
    rows, columns = x.shape
    expected = {
        "projection": manifold.projection(x, v),
        "inner_product": manifold.inner_product(x, u, manifold.projection(x, v)),
        "norm": manifold.norm(x, u),
        "transport": manifold.transport(x, y, u),
        "hessian": manifold.euclidean_to_riemannian_hessian(x, v, y, u),
        "exp": manifold.exp(x, u),
        "qr": Stiefel(rows, columns).retraction(x, u),
        "polar": Stiefel(rows, columns, retraction="polar").retraction(x, u),
        "cayley": cayley(x, u),
    }
    if isinstance(manifold, Grassmann):
        expected |= {
            "log": manifold.log(x, y),
            "pair_mean": manifold.exp(x, manifold.log(x, y) / 2),
            "dist": manifold.dist(x, y),
            "angles": np.sort(subspace_angles(x, y)),
        }
    return expected


def optimum_of(manifold, start, cost, gradient, hessian):
    wrap = pymanopt.function.numpy(manifold)
    problem = pymanopt.Problem(
        manifold, wrap(cost), euclidean_gradient=wrap(gradient), euclidean_hessian=wrap(hessian)
    )
    return TrustRegions(verbosity=0, min_gradient_norm=1e-9).run(problem, initial_point=start)


class TrustRegion(ProgramTest):
    def test_it_finds_pymanopts_optimum_on_a_dominant_subspace_and_a_procrustes_problem(self):
        for shape in ((40, 5), (7, 1), (12, 9)):
            self.check(*shape)

    def check(self, rows, columns):
        def orthonormal(count):
            return np.linalg.qr(self.random.standard_normal((rows, count)))[0]

        axes, start = orthonormal(rows), orthonormal(columns)
        a = axes * np.linspace(1, 4, rows) @ axes.T
        # A target beyond the manifold's image, so that the residual is not zero at the optimum.
        b = 3 * a @ orthonormal(columns) + self.random.standard_normal(start.shape) / 10
        for name, array in {"a": a, "b": b, "start": start}.items():
            np.save(self.folder / f"{name}.npy", array)
        self.shell(PROGRAMS / "probe", "trust_region")
        dominant = optimum_of(
            Grassmann(rows, columns),
            start,
            lambda x: -np.sum(x * (a @ x)),
            lambda x: -2 * a @ x,
            lambda x, h: -2 * a @ h,
        )
        procrustes = optimum_of(
            Stiefel(rows, columns),
            start,
            lambda x: np.sum((a @ x - b) ** 2),
            lambda x: 2 * a @ (a @ x - b),
            lambda x, h: 2 * a @ a @ h,
        )
        for curvature in ("hessian", "differences"):
            with self.subTest(rows=rows, curvature=curvature):
                self.compare(f"dominant_{curvature}", dominant, projector)
                self.compare(f"procrustes_{curvature}", procrustes, np.asarray)

    def compare(self, name, expected, what_counts):
        point = np.load(self.folder / f"{name}.npy")
        cost, gradient_norm, iterations = np.load(self.folder / f"{name}_report.npy")
        self.assertLess(expected.gradient_norm, 1e-9)
        self.assertLessEqual(gradient_norm, 1e-9)
        self.assertLessEqual(iterations, 2 * expected.iterations)
        np.testing.assert_allclose(cost, expected.cost, rtol=1e-12)
        np.testing.assert_allclose(what_counts(point), what_counts(expected.point), atol=1e-7)


class Manifolds(ProgramTest):
    def test_each_operation_matches_to_1e_10(self):
        for backend, shape in (("cpu", (3, 64, 16)), ("cpu", (2, 5, 1)), ("checking", (3, 11, 4))):
            x, y = (np.linalg.qr(self.random.standard_normal(shape))[0] for _ in range(2))
            v, w = self.random.standard_normal((2, *shape)) / 3
            manifolds = {"stiefel": Stiefel(*shape[1:]), "grassmann": Grassmann(*shape[1:])}
            arrays = {"x": x, "y": y, "v": v}
            for name, manifold in manifolds.items():
                arrays[f"{name}_u"] = np.stack(list(map(manifold.projection, x, w)))
            for name, array in arrays.items():
                np.save(self.folder / f"{name}.npy", array)
            self.shell(PROGRAMS / "probe", "manifolds", backend)
            for name, manifold in manifolds.items():
                for n in range(shape[0]):
                    self.compare(
                        name, n, expected_of(manifold, x[n], y[n], v[n], arrays[f"{name}_u"][n])
                    )

    def compare(self, name, n, results):
        for operation, expected in results.items():
            found = np.load(self.folder / f"{name}_{operation}.npy")[n]
            is_span = name == "grassmann" and operation in ("exp", "pair_mean")
            pair = map(projector, (found, expected)) if is_span else (found, expected)
            np.testing.assert_allclose(*pair, rtol=0, atol=1e-10, err_msg=f"{name} {operation}")
