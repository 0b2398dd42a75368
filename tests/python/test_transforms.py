"""The operators under PyTorch's transforms, against torch.linalg.svd under the same ones."""

import io
import os
import subprocess
import sys
import unittest
import warnings
from functools import partial

import torch
from torch import func
from torch.autograd import forward_ad
from torch.autograd.functional import jacobian
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import ccnn.nn
from python.oracle import by_svd, gradient_of, loss_of, random_maps

THOROUGH = bool(os.environ.get("CCNN_TEST_THOROUGH"))
COMPILER = "inductor" if THOROUGH else "aot_eager"


def ours(maps):
    return ccnn.grassmann_pool_with_values(maps, 3)


class AsModule(torch.nn.Module):
    def __init__(self, pool):
        super().__init__()
        self.pool = pool

    def forward(self, maps):
        return self.pool(maps)


def as_loss(pool):
    return lambda maps: loss_of(*pool(maps))


def compiled(function, **options):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend=COMPILER, **options)


def under_autocast(pool, maps):
    def mixed(x):
        with torch.autocast("cpu", torch.bfloat16):
            return pool(x)

    return gradient_of(mixed, maps.float())


def exported(pool, maps):
    """For any batch and any number of rows, and through a file."""
    any_size = {0: torch.export.Dim.DYNAMIC, 2: torch.export.Dim.DYNAMIC}
    program = torch.export.export(
        AsModule(pool), (random_maps(4, *maps.shape[1:]),), dynamic_shapes=[any_size]
    )
    file = io.BytesIO()
    torch.export.save(program, file)
    file.seek(0)
    return gradient_of(torch.export.load(file).module(), torch.cat([maps, maps.cos()], 2))


def traced(pool, maps):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That tracing is deprecated.
        return gradient_of(torch.jit.trace(AsModule(pool), torch.rand_like(maps)), maps)


def stack_of(maps):
    return torch.stack([maps, maps.cos(), maps.exp()], 2)


TRANSFORMS = {
    "autocast": under_autocast,
    "grad": lambda pool, x: func.grad(as_loss(pool))(x),
    "jacrev": lambda pool, x: func.jacrev(pool)(x),
    "vmap": lambda pool, x: func.vmap(pool, 2)(stack_of(x)),
    "backward of vmap": lambda pool, x: gradient_of(
        lambda y: [one.sum(0) for one in func.vmap(pool, 2)(stack_of(y))], x
    ),
    "vmap of grad": lambda pool, x: func.vmap(func.grad(as_loss(pool)), 2)(stack_of(x)),
    "grad of vmap": lambda pool, x: func.grad(lambda y: func.vmap(as_loss(pool), 2)(y).sum())(
        stack_of(x)
    ),
    "vectorised jacobian": lambda pool, x: jacobian(pool, x, vectorize=True),
    "checkpoint": lambda pool, x: gradient_of(partial(checkpoint, pool, use_reentrant=False), x),
    "reentrant checkpoint": lambda pool, x: (
        loss_of(
            *checkpoint(pool, leaf := x.clone().requires_grad_(), use_reentrant=True)
        ).backward()
        or leaf.grad
    ),
    "make_fx": lambda pool, x: make_fx(partial(gradient_of, pool))(torch.rand_like(x))(x),
    "compile": lambda pool, x: gradient_of(compiled(pool), x),
    "export": exported,
}
if hasattr(torch.jit, "trace"):
    TRANSFORMS["trace"] = traced
SLOW_TRANSFORMS = {
    "compile for any size": lambda pool, x: gradient_of(compiled(pool, dynamic=True), x),
    "compile of grad": lambda pool, x: compiled(func.grad(as_loss(pool)))(x),
    "compile of vmap": lambda pool, x: compiled(func.vmap(pool, 2))(stack_of(x)),
    "compile of vmap of grad": lambda pool, x: compiled(func.vmap(func.grad(as_loss(pool)), 2))(
        stack_of(x)
    ),
    "compile of checkpoint": lambda pool, x: gradient_of(
        compiled(lambda y: checkpoint(pool, y, use_reentrant=False)), x
    ),
}


class Transforms(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def test_each_transform_gives_what_it_gives_of_the_svd(self):
        wide = random_maps(2, 5, 3, 3)
        tall = random_maps(2, 17, 2, 3).contiguous(memory_format=torch.channels_last)
        for name, transform in (TRANSFORMS | SLOW_TRANSFORMS if THOROUGH else TRANSFORMS).items():
            for maps in (wide, tall) if THOROUGH or name not in ("compile", "export") else (wide,):
                with self.subTest(name, shape=maps.shape):
                    tolerance = 1e-4 if name == "autocast" else 1e-10
                    found, expected = transform(ours, maps), transform(by_svd, maps)
                    assert_close(found, expected, rtol=tolerance, atol=tolerance)

    @unittest.skipUnless(THOROUGH, "slow")
    def test_a_process_may_first_call_it_from_compiled_code(self):
        script = """if True:
            import ccnn, torch
            def loss(x):
                bases = ccnn.grassmann_pool(x, 2)
                return ccnn.geometry.projection_distance(bases[0], bases[1])
            maps = torch.rand(2, 4, 5, dtype=torch.float64)
            found = torch.compile(torch.func.grad(loss), fullgraph=True)(maps)
            torch.testing.assert_close(found, torch.func.grad(loss)(maps))
        """
        subprocess.run([sys.executable, "-c", script], check=True)

    def test_opcheck(self):
        operators = torch.ops.ccnn
        cases = [(random_maps(2, 5, 9).float(), "auto"), (random_maps(2, 5, 9).mT, "jacobi")]
        if THOROUGH:
            cases += [(random_maps(2, 9, 5).float(), "top_k"), (random_maps(1, 5, 5), "gram_eigen")]
        for maps, solver in cases:
            bases, state, values, _ = operators.pool(maps, 3, solver, 0)
            for of_values in (None, values):
                given = maps, bases, state, bases.cos(), of_values, solver, 0
                torch.library.opcheck(operators.pool_backward, given)
            torch.library.opcheck(operators.pool, (maps.requires_grad_(), 3, solver, 0))
        a, b = (torch.linalg.qr(random_maps(4, 6, 2)).Q.requires_grad_() for _ in range(2))
        torch.library.opcheck(operators.projection_distance, (a, b))
        torch.library.opcheck(operators.pairwise_projection_distances, (a, b))

    def test_the_autocast_rule_pools_in_float(self):
        maps = random_maps(2, 5, 9).bfloat16()
        with torch.autocast("cpu", torch.bfloat16):
            found = torch.ops.ccnn.pool(maps, 3, "auto", 0)[0]
        assert_close(found, by_svd(maps.float())[0])

    def test_meta_tensors_get_shapes_and_a_wrong_rank_is_named(self):
        maps = torch.empty(4, 64, 7, 7, device="meta", requires_grad=True)
        bases = ccnn.grassmann_pool(maps, 16)
        bases.sum().backward()
        self.assertEqual((bases.shape, maps.grad.shape), ((4, 64, 16), maps.shape))
        self.assertRaisesRegex(ValueError, "rank 50.*49 positions", ccnn.grassmann_pool, maps, 50)

    def test_what_has_no_rule_is_refused(self):
        maps = random_maps(2, 5, 9).requires_grad_()
        [gradient] = torch.autograd.grad(as_loss(ours)(maps), maps, create_graph=True)
        assert_close(gradient, gradient_of(by_svd, maps))
        self.assertRaisesRegex(RuntimeError, "second derivative", gradient.sum().backward)
        twice = func.jacrev(func.grad(as_loss(ours)))
        self.assertRaisesRegex(RuntimeError, "second derivative", twice, maps)
        self.assertRaisesRegex(NotImplementedError, "forward-mode", func.jacfwd(ours), maps)
        self.assertRaises(NotImplementedError, func.hessian(as_loss(ours)), maps)
        with forward_ad.dual_level():
            dual = forward_ad.make_dual(maps.detach(), gradient.detach())
            self.assertRaisesRegex(NotImplementedError, "forward-mode", ours, dual)

    def test_onnx_export_is_an_error_and_not_a_constant(self):
        module = torch.nn.Sequential(torch.nn.Conv1d(4, 5, 1), ccnn.nn.GrassmannPool(3)).eval()
        for dynamo in (False, True) if THOROUGH else (False,):
            with warnings.catch_warnings(), self.assertRaisesRegex(Exception, "ccnn"):
                warnings.simplefilter("ignore")
                torch.onnx.export(module, (torch.rand(2, 4, 9),), io.BytesIO(), dynamo=dynamo)
