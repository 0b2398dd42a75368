"""The rows on what trains from PyTorch: the geometry under autograd, and steps of Riemannian Adam.

A result is held to half its type's digits, which is what autograd through a decomposition keeps.
"""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from sweep.cases import Case
from sweep.geometry_peers import TorchGeometry, forms_of
from sweep.inputs import Array, epsilon
from sweep.steps import Step, timed

RATE, BETAS, ADAM_EPSILON = 0.01, (0.9, 0.999), 1e-8


class UnderAutograd(TorchGeometry):
    """With no work in place."""

    def _plus(self, a: Array, b: Array, c: Array) -> Array:
        return torch.baddbmm(a, b, c)

    def orthonormalise(self, a: Array) -> Array:
        if self.form != "qr":
            return super().orthonormalise(a)
        q, r = torch.linalg.qr(a)
        return q * r.detach().diagonal(0, -2, -1).sign()[..., None, :]


def gradients(function: Callable[..., Array], case: Case, *given: Array) -> tuple[Array, ...]:
    """The last array weighs the result. No loss depends on the angles' order or a mean's basis."""
    *arguments, weights = given
    result = function(*arguments)
    if case.is_mean:
        weights = weights[0] @ (weights[0].mT @ result.detach())
    elif result.shape != weights.shape:
        weights = result.detach()
    return tuple(torch.autograd.grad(result, arguments, weights.view_as(result)))


def gradient_step(function: Callable[..., Array], case: Case, inputs: list[Array]) -> Step:
    *arguments, weights = (torch.tensor(array) for array in inputs)
    return timed(gradients, function, case, *(one.requires_grad_() for one in arguments), weights)


def gradient_check(case: Case, inputs: list[Array]) -> Callable[[Any], float]:
    """Forms differ off the manifold, so gradients are compared after a map onto it."""
    name, exact = case.function.removesuffix("_backward"), UnderAutograd("qr")
    count = case.count if case.is_mean or case.is_pairwise else min(case.count, 5)
    *free, weights = (torch.tensor(array[-count:]).double() for array in inputs)
    arguments = [one.requires_grad_() for one in free]
    for place, word in enumerate(case.traits.inputs.split()[:-1]):
        if word == "step":
            project = getattr(exact, f"{name.partition('_')[0]}_projection")
            arguments[place] = project(arguments[0], free[place])
        elif word not in ("matrix", "vector"):
            arguments[place] = exact.orthonormalise(free[place])

    def pulled_back(found: tuple[Array, ...]) -> Array:
        given = [one[-count:].double() for one in found]
        parts = torch.autograd.grad(arguments, free, given, retain_graph=True)
        return torch.cat([part.flatten() for part in parts])

    oracle = getattr(UnderAutograd(forms_of(case)[0]), name)
    leaves = [one.detach().requires_grad_() for one in arguments]
    true = pulled_back(gradients(oracle, case, *leaves, weights))
    bound = epsilon(case) ** 0.5 * float(true.norm())
    return lambda found: float(np.nan_to_num((pulled_back(found) - true).norm() / bound, nan=1e300))


class PlainAdam(torch.optim.Optimizer):
    """ccnn's steps, as a user of PyTorch writes them."""

    def __init__(self, point: Array, manifold: str, form: str) -> None:
        super().__init__([point], {})
        geometry = TorchGeometry(form)
        self.point, self.retract = point, geometry.grassmann_qr
        self.project = getattr(geometry, f"{manifold}_projection")
        self.mean, self.squares, self.count = torch.zeros_like(point), torch.zeros_like(point), 0

    def step(self) -> None:
        with torch.no_grad():
            self.count += 1
            first, second = (1 - beta**self.count for beta in BETAS)
            gradient = self.project(self.point, self.point.grad)
            self.mean.lerp_(gradient, 1 - BETAS[0])
            self.squares.mul_(BETAS[1]).addcmul_(gradient, gradient, value=1 - BETAS[1])
            spread = (self.squares / second).sqrt_().add_(ADAM_EPSILON).mul_(-first / RATE)
            self.point.copy_(self.retract(self.point, self.project(self.point, self.mean / spread)))
            self.mean = self.project(self.point, self.mean)


def adam_step(form: str, case: Case, inputs: list[Array]) -> Step:
    """Of the optimiser alone. Two gradients take turns, so that it never comes to rest."""
    start, gradient = (torch.tensor(array) for array in inputs)
    manifold = case.function.partition("_")[0]
    if form == "ccnn":
        ccnn = importlib.import_module("ccnn")
        point = ccnn.nn.ManifoldParameter(start, manifold)
        optimiser = ccnn.optim.RiemannianAdam([point], RATE)
    elif form.startswith("geoopt"):
        # geoopt 0.5 needs this decorator, which newer versions of PyTorch have dropped.
        vars(torch.jit).setdefault("script", lambda function: function)
        geoopt = importlib.import_module("geoopt")
        point = geoopt.ManifoldParameter(start, geoopt.Stiefel(canonical="Cayley" in form))
        optimiser = geoopt.optim.RiemannianAdam([point], RATE)
    else:
        optimiser = PlainAdam(point := start.requires_grad_(), manifold, form)
    turns = [gradient, -gradient]

    def step() -> Array:
        turns.reverse()
        point.grad = turns[0]
        optimiser.step()
        return point

    return timed(step)


def adam_check(case: Case) -> Callable[[Any], float]:
    def check(point: Array) -> float:
        x = point.detach().double()
        error = (x.mT @ x - torch.eye(case.rank)).abs().max() / epsilon(case) ** 0.5
        return float(np.nan_to_num(error, nan=1e300))

    return check


def peers(case: Case) -> dict[str, Callable[[Case, list[Array]], Step]]:
    if case.subject == "gradients":
        name = case.function.removesuffix("_backward")
        return {
            f"PyTorch, {form}": partial(gradient_step, getattr(UnderAutograd(form), name))
            for form in forms_of(case)
        }
    forms = {f"PyTorch, {form}": form for form in ("qr", "cholesky")}
    if case.function.startswith("stiefel"):  # geoopt has no Grassmann manifold.
        names = ["geoopt, QR"] + ["geoopt, Cayley"] * (case.rows <= 64)  # That solves c × c.
        forms |= zip(names, names, strict=True)
    return {name: partial(adam_step, form) for name, form in forms.items()}
