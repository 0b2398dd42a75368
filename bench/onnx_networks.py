"""CNN_20 and the backbones as ONNX graphs, run by ONNX Runtime or OpenVINO."""

import sys
from collections.abc import Callable
from typing import Any

import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper

import torch_transformer
from torch_backbones import VGG_STAGES, Weights, resnet_blocks
from torch_tree import LEVELS, head_of

OWN_OPERATORS = "com.microsoft"  # ONNX Runtime's fused ones.


class Graph:
    """Its input is "images", and its output is that of the last node."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: str | torch.Tensor, **attributes: Any) -> str:
        names = [self.constant(one) if isinstance(one, torch.Tensor) else one for one in inputs]
        output = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, value: torch.Tensor) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value.contiguous().numpy(), name))
        return name

    def convolve(self, weights: Weights, x: str, conv: str, stride: int = 1) -> str:
        filters, bias = weights[f"{conv}.weight"], weights[f"{conv}.bias"]
        pads = [filters.shape[2] // 2] * 4
        return self.add("Conv", x, filters, bias, strides=[stride] * 2, pads=pads)

    def halve(self, x: str, window: int = 2, padding: int = 0) -> str:
        return self.add("MaxPool", x, kernel_shape=[window] * 2, strides=[2, 2], pads=[padding] * 4)

    def serialised(self, images: torch.Tensor) -> bytes:
        output = self.nodes[-1].output[0]
        graph = helper.make_graph(
            self.nodes,
            "network",
            [helper.make_tensor_value_info("images", TensorProto.FLOAT, images.shape)],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            self.constants,
        )
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(OWN_OPERATORS, 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=8)
        return bytes(model.SerializeToString())

    def step(self, images: torch.Tensor) -> Callable[[], torch.Tensor]:
        """On PyTorch's number of threads, with all optimisations, and with the input and output
        bound beforehand, which takes most of Python out of the time."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        session = onnxruntime.InferenceSession(
            self.serialised(images), options, ["CPUExecutionProvider"]
        )
        values = images.contiguous().numpy()
        result = torch.from_numpy(session.run(None, {"images": values})[0])
        binding = session.io_binding()
        binding.bind_cpu_input("images", values)
        binding.bind_ortvalue_output(
            self.nodes[-1].output[0], onnxruntime.OrtValue.ortvalue_from_numpy(result.numpy())
        )

        def run() -> torch.Tensor:
            session.run_with_iobinding(binding)
            return result

        return run

    def openvino_step(self, images: torch.Tensor) -> Callable[[], torch.Tensor]:
        """The same by OpenVINO, held to float where the processor has bfloat16."""
        # Importing its model converter sends telemetry. The runtime does without the converter.
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
        import openvino

        core = openvino.Core()
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,
        }
        model = core.compile_model(core.read_model(self.serialised(images)), "CPU", settings)
        request = model.create_infer_request()
        request.get_input_tensor().data[:] = images.numpy()
        return lambda: torch.from_numpy(request.infer(share_outputs=True)[0])


def cnn20(saved: Weights) -> Graph:
    """From the parameters of ccnn's tree of depth 1."""
    graph, x = Graph(), "images"
    for index, (*_, padding, _) in enumerate(LEVELS, 1):
        name = f"tree.level0.node0.block{index}"
        filters = saved[f"{name}.weight"].permute(0, 3, 1, 2)
        x = graph.add("Conv", x, filters, saved[f"{name}.bias"], pads=[padding] * 4)
        x = graph.halve(graph.add("Relu", x))
    hidden, logits = head_of(saved)
    x = graph.add("Relu", graph.add("Gemm", graph.add("Flatten", x), *hidden, transB=1))
    graph.add("Gemm", x, *logits, transB=1)
    return graph


def resnet(weights: Weights) -> Graph:
    graph = Graph()
    x = graph.halve(graph.add("Relu", graph.convolve(weights, "images", "conv1", 2)), 3, 1)
    depth = 3 if "layer1.0.conv3.weight" in weights else 2
    for block, stride in resnet_blocks(weights):
        branch = x
        for i in range(1, depth + 1):
            own_stride = stride if i == depth - 1 else 1
            branch = graph.convolve(weights, branch, f"{block}.conv{i}", own_stride)
            branch = graph.add("Relu", branch) if i < depth else branch
        if f"{block}.downsample.0.weight" in weights:
            x = graph.convolve(weights, x, f"{block}.downsample.0", stride)
        x = graph.add("Relu", graph.add("Add", branch, x))
    return graph


def vgg(weights: Weights) -> Graph:
    graph, x = Graph(), "images"
    for start, count, _ in VGG_STAGES:
        x = graph.halve(x) if start > 0 else x
        for index in range(start, start + 2 * count, 2):
            x = graph.add("Relu", graph.convolve(weights, x, f"features.{index}"))
    return graph


def transformer(weights: Weights, images: torch.Tensor) -> Graph:
    """With the positions resized beforehand, and each branch's scales folded into its weights."""
    graph = Graph()
    count, channels = len(images), weights["cls_token"].shape[2]

    def linear(x: str, name: str, scales: torch.Tensor | float = 1) -> str:
        product = graph.add("MatMul", x, weights[f"{name}.weight"].T * scales)
        return graph.add("Add", product, weights[f"{name}.bias"] * scales)

    def norm(x: str, name: str) -> str:
        affine = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return graph.add("LayerNormalization", x, *affine, epsilon=1e-6)

    patch = torch_transformer.PATCH
    filters = weights["patch_embed.proj.weight"], weights["patch_embed.proj.bias"]
    x = graph.add("Conv", "images", *filters, strides=[patch] * 2)
    x = graph.add("Reshape", x, torch.tensor([count, channels, -1]))
    x = graph.add("Transpose", x, perm=[0, 2, 1])
    x = graph.add("Concat", weights["cls_token"].expand(count, -1, -1), x, axis=1)
    grid = (side // patch for side in images.shape[2:])
    x = graph.add("Add", x, torch_transformer.positions(weights, *grid))
    for block in torch_transformer.block_names(weights):
        mixed = graph.add(
            "Attention",
            norm(x, f"{block}.norm1"),
            weights[f"{block}.attn.qkv.weight"].T,
            weights[f"{block}.attn.qkv.bias"],
            num_heads=channels // torch_transformer.HEAD_CHANNELS,
            domain=OWN_OPERATORS,
        )
        x = graph.add("Add", x, linear(mixed, f"{block}.attn.proj", weights[f"{block}.ls1.gamma"]))
        hidden = linear(norm(x, f"{block}.norm2"), f"{block}.mlp.fc1")
        hidden = graph.add("Gelu", hidden, domain=OWN_OPERATORS)
        x = graph.add("Add", x, linear(hidden, f"{block}.mlp.fc2", weights[f"{block}.ls2.gamma"]))
    x = graph.add("Transpose", norm(x, "norm"), perm=[0, 2, 1])
    graph.add("Unsqueeze", x, torch.tensor([2]))
    return graph


def backbone(weights: Weights, images: torch.Tensor) -> Graph:
    """From folded weights."""
    if "cls_token" in weights:
        return transformer(weights, images)
    return (vgg if "features.0.weight" in weights else resnet)(weights)
