"""ccnn.nn.ConditionalCnn, against differences and against the C++ Predictor."""

import copy
import math
import os
import pickle
import sys
import unittest

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import ccnn
from ccnn.nn import ConditionalCnn, GrassmannHead
from programs.harness import REPOSITORY, PhotoTest, ProgramTest

FILES = REPOSITORY / "tests/models/version1"


def manual():
    import torch

    from ccnn.nn import ConditionalCnn

    # 64 noisy grey images of 20×20 pixels, with horizontal or vertical stripes.
    labels = torch.arange(64) % 2
    waves = torch.sin(torch.arange(20) + 7 * torch.rand(64, 1, 1, 1)).expand(-1, 1, 20, -1)
    stripes = torch.where(labels[:, None, None, None] == 1, waves, waves.mT)
    images = (1 + stripes) / 4 + torch.rand(stripes.shape) / 2

    tree = ConditionalCnn(channels=1, classes=2, size=20, leaves=4)
    optimiser = torch.optim.AdamW(tree.parameters(), 0.01)
    for step in range(20):
        if step == 5:
            tree.grow(images, labels)
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(tree(images), labels).backward()
        optimiser.step()
    tree.eval()
    print(tree(images).argmax(1), tree.route(images))
    tree.save("tree.safetensors", ["horizontal", "vertical"])
    return tree, images, labels


def predictions(path, pixels):
    found = ccnn.load(path).predict(pixels.permute(0, 2, 3, 1))
    return torch.tensor(np.stack([one.scores for one in found])), [[*one.route] for one in found]


class Trees(ProgramTest):
    def setUp(self):
        super().setUp()
        torch.manual_seed(0)
        self.images, self.labels = torch.rand(24, 3, 20, 20), torch.arange(24) % 3

    def trained(self, **options):
        tree = ConditionalCnn(3, 3, 20, 4, filters=(3, 4, 5), **options)
        tree.grow(self.images, self.labels)
        self.train(tree, torch.optim.Adam(tree.parameters(), 0.02))
        return tree

    def train(self, tree, optimiser):
        for _ in range(3):
            optimiser.zero_grad()
            cross_entropy(tree(self.images), self.labels).backward()
            optimiser.step()

    def test_the_manuals_program(self):
        self.enter_folder()
        tree, images, labels = manual()
        assert_close(tree(images).argmax(1), labels)
        self.assertGreater(len(tree.route(images).unique()), 1)
        self.assertEqual(ccnn.load("tree.safetensors").classes, ["horizontal", "vertical"])

    def test_gradients_agree_with_differences(self):
        tree = self.trained(ignore_exposure=True).double()
        names, weights = zip(*tree.named_parameters(), strict=True)
        buffers = dict(tree.named_buffers())

        def logits(images, *values):
            torch.manual_seed(1)
            state = {name: one.clone() for name, one in buffers.items()}
            state |= zip(names, values, strict=True)
            return torch.func.functional_call(tree, state, images)

        given = [one.detach().double().requires_grad_() for one in (self.images[:6], *weights)]
        for is_training in (True, False):
            tree.train(is_training)
            with torch.random.fork_rng():
                self.assertTrue(torch.autograd.gradcheck(logits, given, eps=1e-7, fast_mode=True))

    def test_growing_keeps_the_outputs(self):
        tree = ConditionalCnn(3, 3, 20, 4).eval()
        before = tree(self.images)
        self.assertEqual(len(tree.route(self.images).unique()), 1)
        tree.grow(self.images, self.labels)
        assert_close(tree(self.images), before)
        self.assertGreater(len(tree.route(self.images).unique()), 2)

    def test_its_file_gives_its_scores_and_loads_again(self):
        tree, path = self.trained().eval(), self.folder / "tree.safetensors"
        pixels = (255 * self.images).byte()
        tree.save(path, ["a", "é", 3])
        scores, routes = predictions(path, pixels)
        assert_close(scores, tree(pixels).softmax(1), rtol=0, atol=1e-4)
        self.assertEqual(routes, tree.route(pixels)[:, None].tolist())
        loaded = ConditionalCnn.load(path)
        self.assertEqual(loaded.class_names, ["a", "é", "3"])
        assert_close(loaded.eval()(pixels), tree(pixels), rtol=0, atol=1e-3)
        before = cross_entropy(loaded(self.images), self.labels)
        self.train(loaded.train(), torch.optim.Adam(loaded.parameters(), 0.003))
        self.assertLess(cross_entropy(loaded.eval()(self.images), self.labels), before)

    def test_it_opens_a_released_tree(self):
        released, again = FILES / "tree.safetensors", self.folder / "again.safetensors"
        tree = ConditionalCnn.load(released).eval()
        # The Predictor crops this model's images, which leaves an even grey as it is.
        greys = torch.arange(0, 256, 15).byte().view(-1, 1, 1, 1).expand(-1, 1, 20, 20)
        scores, routes = predictions(released, greys)
        assert_close(tree(greys).softmax(1), scores, rtol=0, atol=1e-5)
        self.assertEqual(routes, tree.route(greys)[:, None].tolist())
        tree.save(again, tree.class_names)
        (0 * tree.train()(greys)).sum().backward()  # This tree was trained with node losses.
        self.assertFalse(any(one.grad.any() for one in tree.parameters()))
        pixels = torch.randint(256, greys.shape, dtype=torch.uint8)
        assert_close(predictions(again, pixels), predictions(released, pixels))

    def test_copies_go_on_to_the_bit(self):
        tree = self.trained()
        loaded = ConditionalCnn(3, 3, 20, 4, filters=(3, 4, 5))
        loaded.load_state_dict(tree.state_dict())
        trees = [tree, loaded, copy.deepcopy(tree), pickle.loads(pickle.dumps(tree))]
        for one in trees:
            torch.manual_seed(1)
            self.train(one, torch.optim.SGD(one.parameters(), 0.1))
            assert_close(one.state_dict(), tree.state_dict(), rtol=0, atol=0)

    def test_passes_may_overlap_be_repeated_or_be_recomputed(self):
        start, (first, second) = self.trained(), self.images.split(12)

        def gradients(loss_of, times=1):
            torch.manual_seed(1)
            tree = copy.deepcopy(start)
            loss = loss_of(tree)
            for _ in range(times):
                found = torch.autograd.grad(loss, [*tree.parameters()], retain_graph=True)
            return found, tree.state_dict()

        once = gradients(lambda tree: tree(first).sum())
        assert_close(gradients(lambda tree: tree(first).sum(), 2), once)
        assert_close(
            gradients(lambda tree: checkpoint(tree, first, use_reentrant=False).sum()), once
        )
        assert_close(
            gradients(lambda tree: torch.compile(tree, backend="eager")(first).sum()), once
        )
        assert_close(gradients(lambda tree: tree(first).sum() + 0 * tree(second).sum())[0], once[0])

    def test_overlapping_passes_each_move_the_statistics(self):
        together = self.trained()
        apart, halves = copy.deepcopy(together), (self.images[:12], self.images[12:] / 4)
        sum(map(together, halves)).sum().backward()
        for half in reversed(halves):  # As autograd takes them.
            apart(half).sum().backward()
        for name in ("tree.level0.node0.block1.norm.running_mean", "tree.level0.split.batches"):
            assert_close(together.get_buffer(name), apart.get_buffer(name))

    def test_an_average_of_weights_and_buffers_grows_too(self):
        tree, swa = ConditionalCnn(3, 3, 20, 4), torch.optim.swa_utils
        average = swa.AveragedModel(
            tree, multi_avg_fn=swa.get_ema_multi_avg_fn(0.5), use_buffers=True
        )
        average.update_parameters(tree)
        tree.grow(self.images, self.labels)
        for _ in range(12):
            average.update_parameters(tree)
        self.assertGreater(len(average.module.route(self.images).unique()), 2)

    def test_an_overflow_under_autocast_spoils_only_the_step(self):
        tree, spoilt = self.trained(), self.images.clone()
        spoilt[2, 0, 0, 0] = math.inf
        with torch.autocast("cpu", torch.float16):
            logits = tree(spoilt)
        cross_entropy(logits, self.labels).backward()
        self.assertEqual(logits.isnan().any(1).nonzero().tolist(), [[2]])
        self.assertTrue(tree.head.logits.weight.grad.isnan().any())
        self.assertTrue(all(one.isfinite().all() for one in tree.buffers()))

    def test_processes_grow_the_same_tree(self):
        script = """if True:
            import os, torch
            from ccnn.nn import ConditionalCnn

            rank = int(os.fork() == 0)
            torch.distributed.init_process_group(
                "gloo", store=torch.distributed.FileStore("store", 2), rank=rank, world_size=2
            )
            torch.manual_seed(rank)
            images, labels = torch.rand(16, 1, 20, 20), torch.arange(16) % 2
            tree = ConditionalCnn(1, 2, 20, 4, filters=(3, 4, 5))
            wrapper = torch.nn.parallel.DistributedDataParallel(tree)
            optimiser = torch.optim.SGD(tree.parameters(), 0.1)
            for step in range(3):
                if step == 1:
                    tree.grow(images, labels)
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(wrapper(images), labels).backward()
                optimiser.step()
            with torch.no_grad():
                ramps = torch.linspace(0, 1, 800).view(2, 1, 20, 20)
                torch.save(wrapper.eval()(ramps), f"{rank}.pt")
            torch.distributed.barrier()
            torch.distributed.destroy_process_group()
        """
        settings = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
        self.shell(sys.executable, "-c", script, env=settings, timeout=120)
        assert_close(*(torch.load(self.folder / f"{rank}.pt") for rank in (0, 1)), rtol=0, atol=0)

    def test_errors_name_their_cause(self):
        tree, path = self.trained(), self.folder / "file.safetensors"
        GrassmannHead(8, 2, rank=2).save(path, ["", "b"])
        new, spoilt = ConditionalCnn(3, 3, 20), self.images.clone()
        spoilt[2, 0, 0, 0] = math.nan
        for message, function, *arguments in [
            (r"\(n, 3, 20, 20\), not \(24, 1", tree, self.images[:, :1]),
            ("image 2 holds NaN", tree, spoilt),
            ("more than one image", tree, self.images[:1]),
            ("from 0 to 2", new.grow, self.images, self.labels + 1),
            ("24 images", new.grow, self.images, self.labels[1:]),
            ("3 different names", tree.save, path, ["a", "a", "b"]),
            ("power of", ConditionalCnn, 3, 3, 20, 6),
            ("classes must be positive", ConditionalCnn, 3, 0),
            ("not a conditional CNN", ConditionalCnn.load, path),
            ("not a conditional CNN", ConditionalCnn.load, FILES / "gp.safetensors"),
            ("not a Grassmann head", GrassmannHead.load, FILES / "tree.safetensors"),
        ]:
            self.assertRaisesRegex(ValueError, message, function, *arguments)
        self.assertEqual(tree(self.images[:0]).shape, (0, 3))
        self.assertRaisesRegex(RuntimeError, "grown already", tree.grow, self.images, self.labels)
        self.assertRaisesRegex(RuntimeError, "exported", torch.export.export, tree, (self.images,))
        self.assertRaisesRegex(RuntimeError, "vmap", torch.vmap(tree), self.images[None])
        new.head.eval()
        self.assertRaisesRegex(RuntimeError, "not on a part", new, self.images)
        self.assertRaisesRegex(TypeError, "int64", tree, self.images.long())


@unittest.skipUnless(os.environ.get("CCNN_TEST_THOROUGH"), "it takes optimised kernels")
class Example(PhotoTest):
    def test_the_program_applies_what_it_trained(self):
        example = REPOSITORY / "examples/pytorch/train_tree.py"
        printed = self.shell(sys.executable, example, "list.csv", "tree", "--steps", "200")
        self.assertIn("Test accuracy: 100.00%", printed)
        found = self.report(f"predict tree {' '.join(self.photos[28:])}")["predictions"]
        self.assertEqual([one["label"] for one in found], ["0", "1"] * 6)
