"""The steps that compete in a row: ccnn's, and one for each form of each peer."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from sweep import factors_peers, learning, sets_peers
from sweep.accuracy import as_arrays, loss_gradient
from sweep.cases import Case
from sweep.geometry_peers import NumpyGeometry, TorchGeometry, forms_of, with_gradients
from sweep.inputs import Array
from sweep.native import Library
from sweep.pooling_peers import ByGram, BySubset, BySvd, BySvds
from sweep.steps import Step, timed

PYTHON_NAMES = {"orthonormalise": "orthonormalised", "log": "log_map"}

Maker = Callable[[Case, list[Array]], Step]


@dataclass
class Form:
    name: str
    make: Maker
    tier: int = (
        0  # A later tier is slower and more accurate, and is tried if no earlier one passes.
    )

    def step(self, case: Case, inputs: list[Array]) -> Step:
        if case.function == "backward":  # The loss's gradient belongs to this form's own basis.
            maps, weights = inputs
            [bases] = as_arrays(self.make(replace(case, function="forward"), [maps])(1)[1])
            inputs = [maps, loss_gradient(weights, bases)]
        if case.subject == "factors" and case.function.endswith("backward"):
            a, cotangent = inputs
            forward = replace(case, function=case.function.removesuffix("_backward"))
            factors = as_arrays(self.make(forward, [a])(1)[1])
            gradients = factors_peers.approximation_gradients(cotangent, *factors)
            inputs = [a, *map(np.ascontiguousarray, gradients)]
        return self.make(case, inputs)


def tensors(arrays: list[Array]) -> list[Array]:
    return [torch.from_numpy(array).clone() for array in arrays]  # Aligned as PyTorch likes them.


def geometry_step(function: Callable[..., Any], case: Case, inputs: list[Array]) -> Step:
    if case.is_small:
        return timed(function, *(array[0] for array in inputs))
    if not case.function.endswith("backward"):
        return timed(function, *tensors(inputs))
    a, b = (tensor.requires_grad_() for tensor in tensors(inputs))
    weights = torch.ones([case.count] * (1 + case.is_pairwise), dtype=a.dtype)
    return timed(with_gradients, function, a, b, weights)


def package_function(case: Case) -> Callable[..., Any]:
    geometry = importlib.import_module("ccnn.geometry")
    name = case.function.removesuffix("_backward")
    manifold, _, kind = name.partition("_")
    if manifold not in ("grassmann", "stiefel"):
        function: Callable[..., Any] = getattr(geometry, PYTHON_NAMES.get(name, name))
    elif kind in ("projection", "exp"):
        on_either = geometry.exp_map if kind == "exp" else geometry.project_to_tangent
        function = partial(on_either, manifold=manifold)
    else:
        function = partial(geometry.retract, manifold=manifold, kind=kind)
    return function


def package_pooling(case: Case, inputs: list[Array]) -> Step:
    pool = importlib.import_module("ccnn").grassmann_pool
    maps, *gradient = inputs if case.interface == "numpy" else tensors(inputs)
    if not gradient:
        return timed(pool, maps, case.rank)
    maps.requires_grad_()
    return timed(lambda: torch.autograd.grad(pool(maps, case.rank), maps, gradient))


def package_factors(case: Case, inputs: list[Array]) -> Step:
    linalg = importlib.import_module("ccnn.linalg")
    is_svd = case.function.startswith("svd")
    function = linalg.truncated_svd if is_svd else linalg.top_eigh
    a, *gradients = inputs if case.interface == "numpy" else tensors(inputs)

    def reordered(
        parts: Any,
    ) -> tuple[Array, ...]:  # Either way, between the peers' order and ccnn's.
        return (*parts[:2], parts[2].mT) if is_svd else tuple(parts[::-1])

    if gradients:
        a.requires_grad_()
        incoming = reordered(gradients)
        return timed(lambda: torch.autograd.grad(function(a, case.rank), a, incoming))
    step = timed(function, a, case.rank)

    def reordering(repeats: int) -> tuple[float, Any]:
        seconds, result = step(repeats)
        return seconds, reordered(result)

    return reordering


def package_sets(case: Case, inputs: list[Array]) -> Step:
    geometry, [given] = importlib.import_module("ccnn.geometry"), inputs
    if case.function == "k_means":
        return timed(partial(geometry.k_means, restarts=sets_peers.RESTARTS), given, case.clusters)

    def track() -> Array:
        tracker = geometry.SubspaceTracker(case.rows, case.rank, sets_peers.FORGETTING)
        tracker.update(given[: case.rank, :, 0].T)
        for column in given[case.rank :]:
            tracker.update(column)
        return tracker.basis

    return timed(track)


def ours(case: Case, libraries: dict[str, Library]) -> Form:
    if case.interface not in ("python", "numpy"):
        return Form("ccnn", partial(libraries[case.subject].step, case.interface))
    packages: dict[str, Maker] = {
        "pooling": package_pooling,
        "geometry": lambda case, inputs: geometry_step(package_function(case), case, inputs),
        "factors": package_factors,
        "sets": package_sets,
        "gradients": lambda case, inputs: learning.gradient_step(
            package_function(case), case, inputs
        ),
        "optimisers": partial(learning.adam_step, "ccnn"),
    }
    return Form("ccnn", packages[case.subject])


def pooling_step(method: Any, case: Case, inputs: list[Array]) -> Step:
    arrays = tensors(inputs) if getattr(method, "xp", np) is torch else inputs
    return timed(getattr(method, case.function), *arrays, case.rank)


def pooling_peers(case: Case, eigen: Library) -> list[Form]:
    side, forward_only = min(case.rows, case.columns), case.function != "backward"
    is_large = side > 16

    def in_all(name: str, method: Callable[[Any], Any], tier: int) -> list[Form]:
        forms = [
            Form(f"PyTorch, {name}", partial(pooling_step, method(torch)), tier),
            Form(f"NumPy, {name}", partial(pooling_step, method(np)), tier),
        ]
        if case.interface not in ("python", "numpy"):  # Python cannot call Eigen.
            forms.append(Form(f"Eigen, {name}", partial(eigen.step, name), tier))
        return forms

    def subset(name: str, dtype: Any, tier: int) -> list[Form]:
        form = Form(f"SciPy, {name}", partial(pooling_step, BySubset(dtype)), tier)
        return [form] * (forward_only and case.count <= side**2)

    forms = in_all("eigh", ByGram, 0)
    forms += subset("subset", np.float32 if case.scalar == "float" else np.float64, 0)
    if forward_only and side >= max(64, 8 * case.rank):
        forms.append(Form("SciPy, svds", partial(pooling_step, BySvds())))
    if case.scalar == "float":
        forms += in_all("eigh in double", partial(ByGram, in_double=True), is_large)
        forms += subset("subset in double", np.float64, is_large)
    return forms + in_all("svd", BySvd, 2 * is_large)


def factors_step(method: Any, case: Case, inputs: list[Array]) -> Step:
    function = method.backward if case.function.endswith("backward") else method.forward
    return timed(function, *(tensors(inputs) if method.xp is torch else inputs), case.rank)


def scipy_step(form: str, case: Case, inputs: list[Array]) -> Step:
    return timed(factors_peers.by_scipy, case.function, form, inputs[0], case.rank)


def peers_of_factors(case: Case, libraries: dict[str, Library]) -> list[Form]:
    side, is_svd = min(case.rows, case.columns), case.function.startswith("svd")
    tiers = {"eigh": 0, "svd": 2 * (side > 16)} if is_svd else {"eigh": 0}
    if is_svd and case.scalar == "float":
        tiers["eigh in double"] = side > 16
    forms = []
    for name, tier in tiers.items():
        for library, xp in (("PyTorch", torch), ("NumPy", np))[: 2 - (case.interface == "python")]:
            method = factors_peers.Svd(xp, name) if is_svd else factors_peers.Eigh(xp)
            forms.append(Form(f"{library}, {name}", partial(factors_step, method), tier))
        if case.interface in ("batched", "eigen"):
            forms.append(Form(f"Eigen, {name}", partial(libraries["eigen_peers"].step, name), tier))
    if case.interface != "python" and not case.function.endswith("backward"):
        suit = {"subset": case.count <= side**2, "iterative": side >= max(64, 8 * case.rank)}
        forms += (Form(f"SciPy, {name}", partial(scipy_step, name)) for name in suit if suit[name])
    return forms


def peers_of_sets(case: Case, libraries: dict[str, Library]) -> list[Form]:
    def in_numpy(name: str, function: Callable[[Array, int], Array], number: int) -> Form:
        return Form(f"NumPy, {name}", lambda _, inputs: timed(function, inputs[0], number))

    if case.function == "k_means":
        return [in_numpy("the same loop", sets_peers.k_means, case.clusters)]
    forms = [
        in_numpy("eigh", sets_peers.track_by_gram, case.rank),
        in_numpy("svd", sets_peers.track_by_svd, case.rank),
    ]
    if case.interface == "eigen":
        forms.append(Form("ccnn, pooling again", partial(libraries["sets"].step, "pooling again")))
        forms.append(Form("Eigen, eigh", partial(libraries["eigen_peers"].step, "eigh")))
    return forms


def peers(case: Case, libraries: dict[str, Library]) -> list[Form]:
    if case.subject == "factors":
        return peers_of_factors(case, libraries)
    if case.subject == "sets":
        return peers_of_sets(case, libraries)
    if case.subject == "pooling":
        return pooling_peers(case, libraries["eigen_peers"])
    if case.subject in ("gradients", "optimisers"):
        return [Form(name, make) for name, make in learning.peers(case).items()]
    forms = forms_of(case)
    if case.interface == "eigen":
        return [Form(f"Eigen, {f}", partial(libraries["eigen_peers"].step, f)) for f in forms]
    library, geometry = ("NumPy", NumpyGeometry) if case.is_small else ("PyTorch", TorchGeometry)
    name = case.function.removesuffix("_backward")
    return [
        Form(f"{library}, {f}", partial(geometry_step, getattr(geometry(f), name))) for f in forms
    ]
