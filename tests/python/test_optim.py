"""ManifoldParameter and its optimisers, against the same steps in plain PyTorch."""

import copy
import io
import math
import os
import pickle
import sys
from functools import partial

import torch
from torch import nn
from torch.testing import assert_close

from ccnn import geometry
from ccnn.nn import ManifoldParameter
from ccnn.optim import RiemannianAdam, RiemannianSGD
from programs.harness import ProgramTest
from python.test_transforms import compiled

OPTIMISERS = [partial(RiemannianSGD, lr=0.01, momentum=0.9), partial(RiemannianAdam, lr=0.05)]


def manual():
    import torch

    from ccnn.nn import ManifoldParameter
    from ccnn.optim import RiemannianAdam

    data = torch.randn(500, 10) * torch.arange(10)
    basis = ManifoldParameter(torch.randn(10, 3), geometry="grassmann")
    optimiser = RiemannianAdam([basis], lr=0.03)
    for _ in range(300):
        optimiser.zero_grad()
        (data - data @ basis @ basis.T).square().mean().backward()
        optimiser.step()
    return data, basis


def tangent_part(x, v, manifold):
    along = x.mT @ v
    return v - x @ ((along + along.mT) / 2 if manifold == "stiefel" else along)


def retracted(x, step):
    q, r = torch.linalg.qr(x + step)
    return q * r.diagonal(dim1=-2, dim2=-1).sign()[..., None, :]


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.basis, self.linear = ManifoldParameter(torch.randn(6, 3)), nn.Linear(3, 2)

    def forward(self, x):
        return self.linear(x @ self.basis).sub(1).square().mean()


def train(model, optimiser, data, steps=3):
    for _ in range(steps):
        optimiser.step(lambda: (optimiser.zero_grad(), model(data).backward()))


class Optimisers(ProgramTest):
    def setUp(self):
        super().setUp()
        torch.manual_seed(0)
        self.data = torch.randn(20, 6)

    def check_orthonormal(self, x, tolerance=1e-5):
        x = x.detach().double()
        self.assertLess((x.mT @ x - torch.eye(x.shape[-1])).abs().max(), tolerance)

    def test_the_manuals_program_finds_the_principal_subspace(self):
        data, basis = manual()
        true = torch.linalg.svd(data).Vh[:3].T
        self.assertLess(geometry.geodesic_distance(basis, true), 0.01)

    def test_the_steps_are_those_of_plain_pytorch(self):
        for manifold in ("stiefel", "grassmann"):
            for shape in ((7, 3), (2, 3, 5, 2)):
                for make in OPTIMISERS:
                    self.check_steps(manifold, torch.randn(shape, dtype=torch.float64), make)

    def check_steps(self, manifold, start, make):
        point = ManifoldParameter(start, manifold)
        optimiser, project = make([point]), partial(tangent_part, manifold=manifold)
        x, mean, squares = retracted(start, 0), 0, 0
        for t in range(1, 6):
            point.grad = gradient = torch.randn_like(start)
            optimiser.step()
            if make.func is RiemannianSGD:
                mean = project(x, 0.9 * mean + gradient)
                x = retracted(x, -0.01 * mean)
            else:
                gradient = project(x, gradient)
                mean, squares = 0.9 * mean + 0.1 * gradient, 0.999 * squares + 0.001 * gradient**2
                step = mean / (1 - 0.9**t) / ((squares / (1 - 0.999**t)).sqrt() + 1e-8)
                x = retracted(x, project(x, -0.05 * step))
                mean = project(x, mean)
            assert_close(point.detach(), x)

    def test_other_weights_get_torchs_step(self):
        adamw = partial(RiemannianAdam, decoupled_weight_decay=True)
        for ours, theirs in (
            (partial(RiemannianSGD, momentum=0.9), partial(torch.optim.SGD, momentum=0.9)),
            (RiemannianSGD, torch.optim.SGD),
            (RiemannianAdam, torch.optim.Adam),
            (adamw, torch.optim.AdamW),
        ):
            first = nn.Linear(6, 2)
            second = copy.deepcopy(first)
            for layer, make in ((first, ours), (second, theirs)):
                optimiser = make(layer.parameters(), lr=0.1, weight_decay=0.1)
                train(lambda x, layer=layer: layer(x).square().mean(), optimiser, self.data)
            assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)

    def test_groups_and_schedulers(self):
        for make in OPTIMISERS:
            model = Model()
            before = copy.deepcopy(model)
            optimiser = make(
                [{"params": model.basis}, {"params": model.linear.parameters(), "lr": 0}]
            )
            schedule = torch.optim.lr_scheduler.StepLR(optimiser, 1, gamma=0)
            train(model, optimiser, self.data)
            self.assertGreater((model.basis - before.basis).norm(), 0.01)
            assert_close(model.linear.weight, before.linear.weight)
            schedule.step()
            before = model.basis.clone()
            train(model, optimiser, self.data)
            assert_close(model.basis, before)
            cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.1, total_steps=5)
            train(model, optimiser, self.data)
            cycle.step()
            self.check_orthonormal(model.basis)

    def test_copies_and_checkpoints_go_on_to_the_bit(self):
        for make in OPTIMISERS:
            model = Model()
            train(model, optimiser := make(model.parameters()), self.data)
            torch.save([model.state_dict(), optimiser.state_dict()], file := io.BytesIO())
            weights, state = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
            loaded = Model()
            loaded.load_state_dict(weights)
            (its := make(loaded.parameters())).load_state_dict(state)
            both = model, optimiser
            copies = [(loaded, its), copy.deepcopy(both), pickle.loads(pickle.dumps(both))]
            train(*both, self.data)
            for other, its in copies:
                train(other, its, self.data)
                self.assertEqual(other.basis.geometry, "stiefel")
                assert_close(other.state_dict(), model.state_dict(), rtol=0, atol=0)

    def test_a_cast_or_compiled_model_stays_on_the_manifold(self):
        for dtype, tolerance in ((torch.float64, 1e-12), (torch.bfloat16, 0.02)):
            model, data = Model().to(dtype), self.data.to(dtype)
            before = model(data)
            train(compiled(model), OPTIMISERS[1](model.parameters()), data, 20)
            self.check_orthonormal(model.basis, tolerance)
            self.assertLess(model(data), before)

    def test_moments_of_a_short_type_keep_their_digits_in_a_checkpoint(self):
        point = ManifoldParameter(torch.randn(6, 3).half())
        point.grad = torch.randn(6, 3).half() * 1e-4
        first, second = RiemannianAdam([point]), RiemannianAdam([point])
        first.step()
        second.load_state_dict(first.state_dict())
        assert_close(second.state[point], first.state[point], rtol=0, atol=0)

    def test_autograd_notices_a_step(self):
        model = Model()
        loss = model(self.data.requires_grad_())
        model.basis.grad = torch.ones(6, 3)
        RiemannianSGD([model.basis]).step()
        self.assertRaisesRegex(RuntimeError, "modified by an inplace", loss.backward)

    def test_bad_input_changes_nothing(self):
        for make in OPTIMISERS:
            model = Model()
            before = copy.deepcopy(model.state_dict())
            model(self.data).backward()
            model.basis.grad[0, 0] = math.nan
            optimiser = make([{"params": model.linear.parameters()}, {"params": model.basis}])
            self.assertRaisesRegex(ValueError, r"\(6, 3\), holds NaN", optimiser.step)
            assert_close(model.state_dict(), before, rtol=0, atol=0)
            self.assertRaisesRegex(ValueError, "lr cannot be -1", make, model.parameters(), lr=-1)
            self.assertRaisesRegex(
                ValueError, "maximize", make, [{"params": model.basis, "maximize": True}]
            )
        self.assertRaisesRegex(ValueError, "transpose", ManifoldParameter, torch.ones(2, 3))
        self.assertRaisesRegex(ValueError, "stiefel", ManifoldParameter, torch.eye(2), "sphere")
        self.assertRaisesRegex(TypeError, "int64", ManifoldParameter, torch.eye(2).long())

    def test_processes_take_the_whole_batchs_steps(self):
        script = """if True:
            import os, torch
            from ccnn.optim import RiemannianAdam
            from python.test_optim import Model, train

            data, weights = torch.load("data.pt")
            rank = int(os.fork() == 0)
            torch.distributed.init_process_group(
                "gloo", store=torch.distributed.FileStore("store", 2), rank=rank, world_size=2
            )
            model = Model()
            if rank == 0:
                model.load_state_dict(weights)
            wrapper = torch.nn.parallel.DistributedDataParallel(model)
            train(wrapper, RiemannianAdam(wrapper.parameters(), 0.05), data[rank::2])
            torch.save(model.state_dict(), f"{rank}.pt")
            torch.distributed.barrier()
            torch.distributed.destroy_process_group()
        """
        model = Model()
        torch.save((self.data, model.state_dict()), self.folder / "data.pt")
        settings = {
            "GLOO_SOCKET_IFNAME": "lo",
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        }
        settings["CCNN_PROGRAMS"] = os.environ["CCNN_PROGRAMS"]
        self.shell(sys.executable, "-c", script, env=os.environ | settings, timeout=120)
        train(model, RiemannianAdam(model.parameters(), 0.05), self.data)
        first, second = (torch.load(self.folder / f"{rank}.pt") for rank in (0, 1))
        assert_close(first, second, rtol=0, atol=0)
        assert_close(first, model.state_dict())
