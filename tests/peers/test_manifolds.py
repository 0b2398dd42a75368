"""The manifold operations against pymanopt, and against SciPy where pymanopt has none."""

import numpy as np
from pymanopt.manifolds import Grassmann, Stiefel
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
