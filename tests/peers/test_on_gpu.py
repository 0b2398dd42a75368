"""The PyTorch operator on CUDA tensors, and the backbones against cuDNN. For ./run gpu-check."""

import importlib.util
import sys
from functools import partial

import numpy as np
import torch
from safetensors.numpy import save_file

from peers.test_backbones import backbone_error
from programs.harness import REPOSITORY, ProgramTest
from programs.weights import resnet_weights, vgg_weights


class OnGpu(ProgramTest):
    def test_backbones_match_cudnn(self):
        for name, weights in {
            "resnet18": resnet_weights(),
            "resnet50": resnet_weights((3, 4, 6, 3), bottleneck=True),
            "vgg16": vgg_weights(),
        }.items():
            path = self.folder / name
            save_file(weights, path)
            self.assertLess(backbone_error(self, path, "cuda", (3, 224, 197, 3)), 1e-4)
            self.assertLess(backbone_error(self, path, "tf32", (3, 224, 197, 3)), 2e-2)

    def install_operator(self):
        """With the build tools that this Python has, if it has them, since it may be offline."""
        has_tools = all(map(importlib.util.find_spec, ("nanobind", "scikit_build_core")))
        self.shell(
            *(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site"),
            *["--no-build-isolation"] * has_tools,
            "--config-settings=cmake.define.CCNN_INSTRUCTION_SETS=baseline",
            REPOSITORY,
        )
        sys.path.insert(0, str(self.folder / "site"))
        return __import__("ccnn")

    def check_geometry_against_the_cpu(self, ccnn):
        from python.test_gradients import LOSSES, gradients

        a, b = torch.randn(2, 5, 9, 3, dtype=torch.float64)
        for name, loss in LOSSES.items():
            found = gradients(loss, a.cuda(), b.cuda())
            torch.testing.assert_close(found, gradients(loss, a, b), check_device=False, msg=name)
        for make in (ccnn.optim.RiemannianSGD, ccnn.optim.RiemannianAdam):
            points = [ccnn.nn.ManifoldParameter(a.to(device)) for device in ("cpu", "cuda")]
            for point in points:
                point.grad = b.to(point.device)
            make(points, 0.1).step()
            torch.testing.assert_close(*points, check_device=False)

    def test_the_operator_matches_pytorch_on_a_stream_of_its_own(self):
        ccnn = self.install_operator()
        torch.manual_seed(0)
        for shape in ((2, 5, 3, 3), (2, 7, 2, 2)):
            maps = torch.randn(shape, dtype=torch.float64, device="cuda", requires_grad=True)
            for solver in ("auto", "top_k", "gram_eigen", "jacobi"):
                pool = partial(ccnn.grassmann_pool_with_values, rank=3, solver=solver)
                self.assertTrue(torch.autograd.gradcheck(pool, maps))
            if hasattr(torch.library, "register_autocast"):
                head = ccnn.nn.GrassmannHead(shape[1], 2, channels=4, rank=2).double()
                torch.library.opcheck(torch.ops.ccnn.pool, (maps, 3, "auto", 0))
                expected = head(maps.cpu())
                torch.testing.assert_close(head.cuda()(maps).cpu(), expected)

        def gradient(pool, maps, weights):
            bases = pool(maps.requires_grad_())
            return torch.autograd.grad((bases @ bases.mT * weights).sum(), maps)[0]

        for channels, side in ((64, 14), (256, 7), (256, 28), (512, 28)):
            for layout in (torch.contiguous_format, torch.channels_last):
                with torch.cuda.stream(torch.cuda.Stream()):
                    maps = torch.randn(4, channels, side, side, device="cuda").relu()
                    maps = maps.contiguous(memory_format=layout)
                    weights = torch.randn(channels, channels, device="cuda")
                    found = gradient(lambda x: ccnn.grassmann_pool(x, 16), maps, weights)
                    exact = gradient(
                        lambda x: torch.linalg.svd(x.flatten(2), full_matrices=False)[0][..., :16],
                        maps.detach().double(),
                        weights.double(),
                    )
                    error = ((found - exact).norm() / exact.norm()).item()
                np.testing.assert_array_less(error, 5e-3, f"{channels}×{side}×{side}")

        if hasattr(torch.library, "register_autocast"):
            self.check_geometry_against_the_cpu(ccnn)
        before = torch.cuda.mem_get_info()[0]
        ccnn.release_cuda_memory()
        self.assertGreater(torch.cuda.mem_get_info()[0], before)
