"""A backbone with its head as one file, under ONNX Runtime."""

import onnx
import onnxruntime
import torch
from torch.testing import assert_close

from ccnn.nn import GrassmannHead
from programs.harness import ProgramTest


def manual(backbone, head, images):
    model = torch.nn.Sequential(backbone, head).eval()
    inputs = {"input_names": ["x"], "dynamic_shapes": [{0: "batch"}]}
    torch.onnx.export(model, (images,), "model.onnx", external_data=False, **inputs)


def logits_of(images):
    session = onnxruntime.InferenceSession("model.onnx")
    return torch.from_numpy(session.run(None, {"x": images.numpy()})[0])


class Export(ProgramTest):
    def setUp(self):
        super().setUp()
        self.enter_folder()
        torch.manual_seed(0)

    def test_it_gives_pytorchs_logits_in_standard_operators(self):
        convolution = torch.nn.Sequential(torch.nn.Conv2d(3, 24, 3), torch.nn.ReLU())
        for backbone, options, shape in (
            (convolution, {"channels": 12}, (3, 9, 9)),
            (torch.nn.Linear(5, 24), {"channels": 12, "class_token": True}, (17, 5)),
            (torch.nn.Linear(5, 24), {"channels_last": True}, (4, 4, 5)),
        ):
            head, images = GrassmannHead(24, 5, rank=3, **options), torch.randn(7, *shape)
            manual(backbone, head, images[:2])
            self.assertEqual([path.name for path in self.folder.iterdir()], ["model.onnx"])
            self.assertEqual({node.domain for node in onnx.load("model.onnx").graph.node}, {""})
            for batch in (images, images[:1]):
                assert_close(logits_of(batch), head(backbone(batch)), rtol=0, atol=2e-3)

    def test_tied_and_deficient_maps_at_any_scale(self):
        head = GrassmannHead(6, 4, rank=3)
        manual(torch.nn.Identity(), head, torch.randn(2, 6, 6))
        values = torch.tensor([[3.0, 2, 1, 1, 0, 0], [1] * 6, [2, 1, 0, 0, 0, 0], [0] * 6])
        turns = torch.linalg.qr(torch.randn(50, 1, 6, 6)).Q
        maps = torch.cat([torch.diag_embed(values), (turns * values[:, None]).flatten(0, 1)])
        logits, most = logits_of(maps), head.classifier.scale * 3
        self.assertTrue(((logits > -0.01 * most) & (logits < 1.01 * most)).all())
        plain = torch.randn(5, 6, 6)
        for scale in (1e-30, 1e30):
            assert_close(logits_of(scale * plain), head(plain), rtol=0, atol=2e-3)
