"""The modules of ccnn.nn, and a head's way from PyTorch to C++."""

import copy
import os
import pickle
import sys

import numpy as np
import torch
from torch.nn.utils import parametrize, prune
from torch.testing import assert_close

import ccnn
from ccnn.nn import ClassBalance, GrassmannHead, GrassmannPool, Projection, SubspaceClassifier
from programs.harness import ProgramTest
from python.oracle import by_svd, random_maps
from python.test_transforms import compiled

NAMES = ['a "b"', "é", "3", "four"]


def manual_training():
    import torch

    from ccnn.nn import GrassmannHead

    # 32 noisy grey images of 12×12 pixels, with horizontal or vertical stripes.
    labels = torch.arange(32) % 2
    waves = torch.sin(torch.arange(12) + 7 * torch.rand(32, 1, 1, 1)).expand(-1, 1, 12, -1)
    stripes = torch.where(labels[:, None, None, None] == 1, waves, waves.mT)
    images = stripes + torch.rand(stripes.shape)

    backbone = torch.nn.Sequential(torch.nn.Conv2d(1, 16, 3), torch.nn.ReLU())
    head = GrassmannHead(in_channels=16, num_classes=2, channels=8, rank=2)
    head.start_from([(images, labels)], backbone)
    optimiser = torch.optim.Adam([*backbone.parameters(), *head.parameters()], 0.003)
    for _ in range(40):
        loss = torch.nn.functional.cross_entropy(head(backbone(images)), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    head.save("head.safetensors", ["horizontal", "vertical"])

    import ccnn

    model = ccnn.load("head.safetensors")
    print(model.predict_maps(backbone(images))[1].label)  # vertical
    return loss.item(), model.predict_maps(backbone(images))


def projectors(bases):
    return bases @ bases.mT


class Modules(ProgramTest):
    """Each of four classes has a plane of its own among 12 channels."""

    def setUp(self):
        super().setUp()
        torch.manual_seed(0)
        self.labels = torch.arange(40) % 4
        self.maps = torch.randn(4, 12, 2)[self.labels] @ torch.randn(40, 2, 15)
        self.maps += torch.randn_like(self.maps) / 3

    def head(self, **options):
        return GrassmannHead(12, 4, **{"channels": 8, "rank": 2} | options)

    def test_the_layers_are_their_formulas(self):
        maps = random_maps(2, 12, 3, 5)
        projection, classifier = Projection(12, 6).double(), SubspaceClassifier(6, 3, 4).double()
        for layer in (projection, classifier):
            layer.weight.data.normal_()
            basis = layer.orthonormal_weight()
            assert_close(projectors(basis), layer.weight @ torch.linalg.pinv(layer.weight))
            self.assertTrue(((basis * layer.weight).sum(-2) > 0).all())
        reduced = torch.einsum("nchw,cd->ndhw", maps, projection.orthonormal_weight())
        assert_close(projection(maps), reduced)
        projection.channels_last = True
        assert_close(projection(maps.movedim(1, 3)), reduced.movedim(1, 3))
        bases = GrassmannPool(3)(reduced)
        assert_close(bases, by_svd(reduced)[0])
        gaps = projectors(bases)[:, None] - projectors(classifier.orthonormal_weight())
        assert_close(classifier(bases), 32 / 3 * (3 - gaps.square().sum((2, 3)) / 2))

    def test_gradcheck_of_the_head_by_its_input_and_weights(self):
        head = GrassmannHead(5, 2, channels=4, rank=2, class_token=True).double()
        names, weights = zip(*head.named_parameters(), strict=True)

        def logits(x, *given):
            return torch.func.functional_call(head, dict(zip(names, given, strict=True)), x)

        tokens = random_maps(2, 6, 5).requires_grad_()
        self.assertTrue(torch.autograd.gradcheck(logits, (tokens, *weights)))

    def test_the_start_is_the_principal_directions_and_the_class_means(self):
        head = self.head()
        head.start_from(list(zip(self.maps.split(7), self.labels.split(7), strict=True)))
        directions = by_svd(self.maps.double().transpose(0, 1).flatten(1)[None], 8)[0][0]
        assert_close(head.projection.weight.double(), directions, rtol=0, atol=1e-4)
        bases = by_svd(directions.T @ self.maps.double(), 2)[0]
        for label, found in enumerate(head.classifier.weight.double()):
            mean = torch.linalg.eigh(projectors(bases[self.labels == label]).sum(0))[1][:, -2:]
            assert_close(projectors(found), projectors(mean), rtol=0, atol=1e-4)

    def test_the_start_leaves_the_backbones_statistics(self):
        backbone = torch.nn.BatchNorm1d(12)
        for given in (backbone, backbone.forward):
            self.head().start_from([(self.maps + 1, self.labels)], given)
            self.assertFalse(backbone.running_mean.any())

    def test_the_start_is_the_true_pca_at_any_scale_and_offset(self):
        for dtype, scale, offset in [
            *((torch.float32, 1, offset) for offset in (100, 1e4)),
            *((torch.float32, scale, 3) for scale in (1e-35, 1e35)),
            *((torch.float64, 1, offset) for offset in (1e4, 1e9)),
            *((torch.float64, scale, 3) for scale in (1e-300, 1e300)),
        ]:
            maps, head = (self.maps.to(dtype) + offset) * scale, self.head().to(dtype)
            head.start_from(list(zip(maps.split(3), self.labels.split(3), strict=True)))
            positions = (maps.double() / scale).transpose(0, 1).flatten(1).numpy()
            directions = torch.tensor(np.linalg.svd(positions, full_matrices=False)[0][:, :8])
            cosines = (directions * head.projection.weight).sum(0).abs()
            assert_close(cosines, torch.ones_like(cosines), rtol=0, atol=1e-6)

    def test_the_head_is_the_same_at_any_scale_of_its_maps_and_weights(self):
        def passes(head, x, of_maps=1.0, of_weights=1.0):
            """The logits, and each gradient in the unscaled argument's unit."""
            weights = {name: of_weights * one for name, one in head.named_parameters()}
            logits = torch.func.functional_call(head, weights, of_maps * x)
            return logits, *torch.autograd.grad(logits.sin().sum(), [x, *head.parameters()])

        for dtype, limit, tolerance in ((torch.float32, 1e33, 1e-3), (torch.float64, 1e300, 1e-9)):
            for options in ({}, {"channels": 12}, {"class_token": True}):
                head, x = self.head(**options).to(dtype), self.maps[:3].to(dtype).clone()
                x[0, :, 4] = 0
                x = (x.mT if head.channels_last else x).requires_grad_()
                expected = passes(head, x)
                for scale in (limit**power for power in (-1, -0.6, 0.6, 1)):
                    for found in (passes(head, x, scale), passes(head, x, of_weights=scale)):
                        for one, wanted in zip(found, expected, strict=True):
                            assert_close(one, wanted, rtol=0, atol=tolerance * wanted.norm().item())

    def test_a_weight_may_fill_its_types_range(self):
        layer = Projection(12, 3)
        layer.weight.data = torch.rand(12, 3) + 2
        expected = layer.orthonormal_weight()
        layer.weight.data *= 1e38
        assert_close(layer.orthonormal_weight(), expected)

    def test_processes_that_share_a_head_get_the_whole_datas_start(self):
        script = """if True:
            import os, torch
            from torch.nn.parallel import DistributedDataParallel
            from ccnn.nn import GrassmannHead

            maps, labels = torch.load("data.pt")
            rank = int(os.fork() == 0)
            torch.distributed.init_process_group(
                "gloo", store=torch.distributed.FileStore("store", 2), rank=rank, world_size=2
            )
            torch.manual_seed(rank)
            heads = [GrassmannHead(12, 4, channels=8, rank=2) for _ in range(3)]
            asked, wrapped, first = heads
            share = [(maps[rank::2], labels[rank::2])]
            asked.start_from(share, distributed=True)
            wrappers = [DistributedDataParallel(torch.nn.Sequential(wrapped))]
            wrapped.start_from(share)
            if rank == 0:
                first.start_from([(maps, labels)])
            wrappers.append(DistributedDataParallel(first))
            torch.save([head.state_dict() for head in heads], f"{rank}.pt")
            torch.distributed.barrier()
            torch.distributed.destroy_process_group()
        """
        torch.save((self.maps, self.labels), self.folder / "data.pt")
        self.shell(
            sys.executable, "-c", script, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, timeout=120
        )
        head = self.head()
        head.start_from([(self.maps, self.labels)])
        first, second = (torch.load(self.folder / f"{rank}.pt") for rank in (0, 1))
        assert_close(first, second, rtol=0, atol=0)
        assert_close(first, [head.state_dict()] * 3, rtol=0, atol=1e-3)

    def test_ordinary_optimisers_train_it_from_a_random_start(self):
        for make in (
            lambda weights: torch.optim.SGD(weights, 0.02, momentum=0.9, weight_decay=1e-3),
            lambda weights: torch.optim.AdamW(weights, 0.03),
        ):
            head = self.head()
            optimiser = make(head.parameters())
            for _ in range(30):
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(head(self.maps), self.labels).backward()
                optimiser.step()
            self.assertTrue(torch.equal(head(self.maps).argmax(1), self.labels))
            basis = head.projection.orthonormal_weight()
            assert_close(basis.T @ basis, torch.eye(8))

    def test_the_balance_leaves_classes_of_equal_size_alone(self):
        balance, logits = ClassBalance(self.labels), torch.randn(40, 4)
        self.assertEqual(balance.indices, list(range(40)))
        plain = torch.nn.functional.cross_entropy(logits, self.labels)
        self.assertEqual(balance.loss(logits, self.labels), plain)

    def test_the_balance_keeps_a_small_class_beside_a_similar_large_one(self):
        planes = torch.randn(48, 3) + 0.3 * torch.randn(2, 48, 3)

        def drawn(labels):
            own = planes[labels] + torch.randn(len(labels), 48, 3)
            return own @ torch.randn(len(labels), 3, 6)

        labels, truth = torch.tensor([0] * 40 + [1] * 3), torch.arange(200) % 2
        maps, unseen, balance = drawn(labels), drawn(truth), ClassBalance(labels)

        def recalls(indices, loss):
            head = GrassmannHead(48, 2, rank=3)
            head.start_from([(maps[indices], labels[indices])])
            optimiser = torch.optim.Adam(head.parameters(), 0.003)
            for _ in range(30):
                optimiser.zero_grad()
                loss(head(maps[indices]), labels[indices]).backward()
                optimiser.step()
            return (head(unseen).argmax(1) == truth).view(-1, 2).double().mean(0)

        plain = recalls(slice(None), torch.nn.functional.cross_entropy)
        balanced = recalls(balance.indices, balance.loss)
        self.assertGreater(balanced[1], plain[1] + 0.2)
        self.assertGreater(balanced.mean(), plain.mean())

    def test_the_manuals_program(self):
        self.enter_folder()
        loss, predictions = manual_training()
        self.assertLess(loss, 0.01)
        self.assertEqual([one.label for one in predictions], ["horizontal", "vertical"] * 16)

    def test_it_is_an_ordinary_module(self):
        head, tokens = self.head(class_token=True), self.maps.mT.bfloat16()
        expected = head(tokens.float())
        with torch.device("meta"):
            other = self.head(class_token=True)
            self.assertEqual(other(torch.empty(3, 9, 12)).shape, (3, 4))
        other.load_state_dict(head.state_dict(), assign=True)
        for same in (other, copy.deepcopy(head), pickle.loads(pickle.dumps(head)), compiled(head)):
            with torch.autocast("cpu", torch.bfloat16):
                assert_close(same(tokens), expected, rtol=1e-3, atol=1e-3)
        assert_close(head.bfloat16()(tokens), expected, rtol=0.1, atol=0.3)
        self.assertEqual(head(tokens[:0]).shape, (0, 4))

    def test_cpp_gives_a_saved_heads_scores(self):
        for options in ({}, {"channels": 12}, {"class_token": True, "scale": 3}):
            head = self.head(**options)
            for weight in head.parameters():
                weight.data.normal_()
            head.save(self.folder / "head", NAMES)
            x = self.maps.mT if head.channels_last else self.maps
            expected = head(x).softmax(1).detach()
            model = ccnn.load(self.folder / "head")
            found = model.predict_maps(x, channels_last=head.channels_last)
            self.assertEqual((model.classes, model.takes_maps), (NAMES, True))
            np.testing.assert_allclose([one.scores for one in found], expected, atol=1e-4)

            np.save(self.folder / "maps.npy", x.contiguous())
            report = self.report("predict head maps.npy" + " --channels-last" * head.channels_last)
            labels = [one["label"] for one in report["predictions"]]
            self.assertEqual(labels, [NAMES[i] for i in expected.argmax(1)])

    def test_a_saved_head_loads_and_trains_on(self):
        for options in (
            {},
            {"channels": 12},
            {"channels_last": True},
            {"class_token": True, "scale": 3},
        ):
            head = self.head(**options)
            head.save(self.folder / "head", NAMES)
            loaded = GrassmannHead.load(self.folder / "head")
            x = self.maps.mT if head.channels_last else self.maps
            self.assertEqual((loaded.class_names, repr(loaded)), (NAMES, repr(head)))
            torch.testing.assert_close(loaded(x), head(x), rtol=0, atol=1e-3)
            (before := torch.nn.functional.cross_entropy(loaded(x), self.labels)).backward()
            torch.optim.SGD(loaded.parameters(), 1e-3).step()
            self.assertLess(torch.nn.functional.cross_entropy(loaded(x), self.labels), before)

    def test_it_loads_the_programs_head_of_feature_maps(self):
        np.save(self.folder / "maps.npy", self.maps)
        (self.folder / "labels.txt").write_text("".join(f"{NAMES[i]}\n" for i in self.labels))
        self.report(
            "grassmann_classify --data maps.npy --labels labels.txt --channels 8 --rank 2 --out run"
        )
        path = self.folder / "run/model.safetensors"
        scores = [one.scores for one in ccnn.load(path).predict_maps(self.maps)]
        found = GrassmannHead.load(path)(self.maps).softmax(1).detach()
        np.testing.assert_allclose(found, scores, atol=1e-4)

    def test_a_file_holds_the_weights_that_a_changed_head_computes_with(self):
        class Named(GrassmannHead):
            def title(self):
                return "birds"

        for change in (
            lambda layer: prune.l1_unstructured(layer, "weight", 0.4),
            lambda layer: prune.ln_structured(layer, "weight", 1, n=2, dim=-1),
            lambda layer: parametrize.register_parametrization(layer, "weight", torch.nn.Tanh()),
            torch.nn.utils.parametrizations.weight_norm,
            torch.nn.utils.spectral_norm,
        ):
            head = Named(12, 4, channels=8, rank=2).eval()
            head.loss = torch.nn.CrossEntropyLoss()
            change(head.projection), change(head.classifier)
            self.assertRaisesRegex(TypeError, "prune", head.start_from, [(self.maps, self.labels)])
            for weight in head.parameters():  # As an optimiser's step, with no pass after it.
                weight.data += torch.randn_like(weight)
            state = torch.get_rng_state()
            head.save(self.folder / "head", NAMES)
            self.assertTrue(torch.equal(torch.get_rng_state(), state))
            found = [one.scores for one in ccnn.load(self.folder / "head").predict_maps(self.maps)]
            np.testing.assert_allclose(found, head(self.maps).softmax(1).detach(), atol=1e-4)

    def test_a_head_that_no_file_can_hold_is_refused_and_the_old_file_stays(self):
        def clipped(kind, method="forward"):
            """It differs only for values that no trial would have."""
            plain = getattr(kind, method)
            return type("Own", (kind,), {method: lambda self, x: plain(self, x.clamp(max=1e9))})

        def unnormalised(head):
            head.classifier.orthonormal_weight = lambda: 1.01 * head.classifier.weight

        path = self.folder / "head"
        self.head().save(path, NAMES)
        before = path.read_bytes()
        for message, change in [
            ("forward", lambda head: setattr(head, "__class__", clipped(GrassmannHead))),
            ("subspaces", lambda h: setattr(h, "__class__", clipped(GrassmannHead, "subspaces"))),
            ("__call__", lambda h: setattr(h, "__class__", clipped(GrassmannHead, "__call__"))),
            ("`pool`.*forward", lambda head: setattr(head, "pool", clipped(GrassmannPool)(2))),
            ("forward", lambda head: setattr(head.classifier, "forward", torch.tanh)),
            ("hook", lambda head: head.register_forward_hook(lambda _, x, y: -y)),
            ("`pool`.*hook", lambda head: head.pool.register_forward_pre_hook(lambda _, x: -x[0])),
            ("Conv1d", lambda head: setattr(head, "projection", torch.nn.Conv1d(12, 8, 1))),
            ("Sequential", lambda head: setattr(head, "pool", torch.nn.Sequential(head.pool))),
            ("other scores", unnormalised),
            ("bases", lambda head: setattr(head, "pool", GrassmannPool(3))),
            ("bases", lambda head: setattr(head.pool, "channels_last", True)),
        ]:
            change(head := self.head())
            self.assertRaisesRegex((TypeError, ValueError), message, head.save, path, NAMES)
        with torch.nn.modules.module.register_module_forward_hook(lambda _, x, y: -y):
            self.assertRaisesRegex(TypeError, "hook", self.head().save, path, NAMES)
        self.assertEqual((list(self.folder.iterdir()), path.read_bytes()), ([path], before))

    def test_cpp_adds_a_class_to_a_saved_head(self):
        head, known = GrassmannHead(12, 3, channels=8, rank=2), self.labels < 3
        head.start_from([(self.maps[known], self.labels[known])])
        head.save(self.folder / "head", NAMES[:3])
        np.save(self.folder / "new.npy", self.maps[~known])
        (self.folder / "labels.txt").write_text("four\n" * 10)
        self.report(
            "grassmann_classify --extend head --data new.npy --labels labels.txt --out more"
        )
        found = ccnn.load(self.folder / "more/model.safetensors").predict_maps(self.maps)
        self.assertEqual([one.label for one in found], NAMES * 10)

    def test_misuse_is_named(self):
        head, path, labels = self.head(), self.folder / "head", self.labels
        head.save(path, NAMES)
        model, spoilt = ccnn.load(path), self.maps.clone()
        spoilt[33, 0, 0] = torch.nan
        for kind, message, function, *arguments in [
            (ValueError, "12 channels.*channels_last", head, self.maps.mT),
            (ValueError, "12 channels.*channels_last", model.predict_maps, self.maps.mT),
            (ValueError, "sample 33", model.predict_maps, spoilt),
            (ValueError, "range of float32", model.predict_maps, self.maps.double() * 1e-50),
            (ValueError, "range of float32", model.predict_maps, self.maps.double() * 1e50),
            (ValueError, "predict_maps", model.predict, "photo.jpg"),
            (ValueError, "cannot reduce 12 channels to 13", Projection, 12, 13),
            (ValueError, "rank 16.*under the 12 channels", GrassmannHead, 12, 4),
            (ValueError, r"classes \[1\]", ClassBalance, [0, 2]),
            (ValueError, "whole number", ClassBalance, [0.5]),
            (ValueError, r"not \(n, 4\)", ClassBalance(labels).loss, torch.ones(40, 3), labels),
            (TypeError, "twice", head.start_from, iter([])),
            (ValueError, r"classes \[3\]", head.start_from, [(self.maps, labels % 3)]),
            (ValueError, "label 4", head.start_from, [(self.maps, labels + 1)]),
            (ValueError, "NaN", head.start_from, [(spoilt, labels)]),
            (ValueError, "3 names for 4 classes", head.save, path, NAMES[:3]),
            (ValueError, 'two classes are named "a"', head.save, path, list("abca")),
            (TypeError, "as a list", head.save, path, frozenset(NAMES)),
            (TypeError, "text or whole numbers", head.save, path, [b"a", b"b", b"c", b"d"]),
            (TypeError, "a pair of maps and labels", head.start_from, (self.maps, labels)),
            (ValueError, r"labels \(\)", head.start_from, [(self.maps[0], labels[0])]),
            (OSError, "missing", head.save, self.folder / "missing/head", NAMES),
        ]:
            self.assertRaisesRegex(kind, message, function, *arguments)
        head.save(path, labels.unique())
        head.classifier.weight.data[0, 0, 0] = torch.nan
        self.assertRaisesRegex(ValueError, "NaN", head.save, path, NAMES)
        self.assertEqual(ccnn.load(path).classes, list("0123"))
