"""The head on timm's backbones, and the example's files under ONNX Runtime and C++."""

import shutil
import sys

import numpy as np
import onnxruntime
import timm
import torch
from PIL import Image

import ccnn
from ccnn.nn import GrassmannHead
from programs.harness import REPOSITORY, PhotoTest

EXAMPLE = REPOSITORY / "examples/pytorch/train_head.py"


def manual_backbones():
    import timm

    from ccnn.nn import GrassmannHead

    resnet = timm.create_model("resnet18")
    on_resnet = GrassmannHead(resnet.num_features, num_classes=10)

    swin = timm.create_model("swin_tiny_patch4_window7_224")
    on_swin = GrassmannHead(swin.num_features, num_classes=10, channels_last=True)

    vit = timm.create_model("vit_tiny_patch16_224")
    on_vit = GrassmannHead(vit.num_features, num_classes=10, class_token=True)
    return [(resnet, on_resnet), (swin, on_swin), (vit, on_vit)]


def manual_runtime(images):
    import numpy as np
    import onnxruntime

    backbone = onnxruntime.InferenceSession("out/backbone.onnx")
    [maps] = backbone.run(None, {"x": images})
    np.save("maps.npy", maps)


class Timm(PhotoTest):
    def test_the_head_trains_through_each_kind_of_backbone(self):
        torch.manual_seed(0)
        pairs = manual_backbones()
        for name in ("convnext_atto", "efficientnet_b0", "mobilenetv3_small_050", "vgg11"):
            backbone = timm.create_model(name)
            pairs.append((backbone, GrassmannHead(backbone.num_features, 10)))
        for backbone, head in pairs:
            maps = backbone.forward_features(torch.rand(2, 3, 224, 224))
            loss = torch.nn.functional.cross_entropy(head(maps), torch.tensor([0, 1]))
            loss.backward()
            first = next(backbone.parameters()).grad
            self.assertTrue(first.isfinite().all() and first.any(), type(backbone))

    def test_the_examples_files_give_pytorchs_labels_without_pytorch(self):
        self.assertLessEqual(len(EXAMPLE.read_text().splitlines()), 65)
        for part in ("train", "test"):
            shutil.copytree(self.folder / "photos", self.folder / "data" / part)
        printed = self.shell(sys.executable, EXAMPLE, "data", "out", "--size", "128")
        self.assertIn("Test accuracy: 100.00%", printed)

        backbone = timm.create_model("resnet18.a1_in1k", True, num_classes=0, global_pool="").eval()
        mean, spread = (np.float32(backbone.pretrained_cfg[key]) for key in ("mean", "std"))
        photos = [Image.open(self.folder / name).convert("RGB") for name in self.photos]
        pixels = np.stack([one.resize((128, 128), Image.Resampling.BILINEAR) for one in photos])
        images = ((pixels / np.float32(255) - mean) / spread).transpose(0, 3, 1, 2).copy()
        self.enter_folder()
        manual_runtime(images)
        found = self.report("predict out/head.safetensors maps.npy")["predictions"]
        expected = ccnn.load("out/head.safetensors").predict_maps(backbone(torch.tensor(images)))
        self.assertEqual([one["label"] for one in found], ["0", "1"] * 20)
        scores = [one.score for one in expected]
        np.testing.assert_allclose([one["score"] for one in found], scores, atol=1e-4)
        [logits] = onnxruntime.InferenceSession("out/model.onnx").run(None, {"x": images})
        np.testing.assert_allclose(torch.tensor(logits).softmax(1).amax(1), scores, atol=1e-3)
