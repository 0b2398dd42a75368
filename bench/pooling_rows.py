"""The rows on Grassmann pooling, its solvers and the manifold."""

import importlib
import importlib.util
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.linalg import subspace_angles
from threadpoolctl import threadpool_limits

import torch_pooling
from lapack_pooling import by_ssyevr
from maps import Spectrum, read_maps
from results import Section
from rows import Arrays, Inputs, Job, Peer, Ready, Result, Row, Script
from torch_pooling import RANK, Pool, Step

# (maps, channels, positions). Large maps come in small batches, which keeps the trials short.
BATCHES = [
    (32, 64, 196),
    (32, 64, 784),
    (32, 256, 49),
    (16, 256, 196),
    (8, 256, 784),
    (4, 512, 784),
]
LARGE = [(1, 512, 784), (1, 1024, 1024)]
PRODUCT_SIDE = 1024
SVDS = {"of the map": torch_pooling.by_svd, "of its transpose": torch_pooling.by_transposed_svd}

MakeStep = Callable[[torch.Tensor, torch.Tensor], Step]
MakeMaps = Callable[[], torch.Tensor]


def operations(count: int, channels: int, positions: int) -> float:
    short, long = sorted((channels, positions))
    return count * (short**2 * long + 4 * short**3 / 3 + 8 * RANK * short * long)


def with_weights(make_maps: MakeMaps) -> Arrays:
    maps = make_maps()
    return {"maps": maps, "weights": torch.randn(*maps.shape[:2], RANK)}


def subspace_step(
    pool: Pool, make_step: MakeStep, maps: torch.Tensor, weights: torch.Tensor
) -> Step:
    """The loss is ‖WᵀU‖² / 2, as in the worker."""
    return make_step(maps, weights @ (weights.mT @ pool(maps, RANK)))


def whole_batch(pool: Pool, make_step: MakeStep, inputs: Inputs) -> Ready:
    step = subspace_step(pool, make_step, **inputs.given())
    return Ready(step, step())


def divided_batch(pool: Pool, make_step: MakeStep, inputs: Inputs) -> Ready:
    """PyTorch decomposes a batch's matrices one by one, so it gains more from Python's threads."""
    threads, given = torch.get_num_threads(), inputs.given()
    torch.set_num_threads(1)
    portions = zip(given["maps"].chunk(threads), given["weights"].chunk(threads), strict=True)
    steps = [subspace_step(pool, make_step, *portion) for portion in portions]
    executor = ThreadPoolExecutor(threads, initializer=partial(torch.set_num_threads, 1))

    def step() -> list[torch.Tensor]:
        return list(executor.map(lambda portion: portion(), steps))

    return Ready(step, torch.cat(step()))


def forms(name: str, pool: Pool, make_step: MakeStep, count: int) -> Iterator[Script]:
    yield Script(name, partial(whole_batch, pool, make_step))
    if count > 1:
        divided = ", ".join(filter(None, [name, "batch divided"]))
        yield Script(divided, partial(divided_batch, pool, make_step), needs_threads=True)


def installed_operator(inputs: Inputs) -> Ready:
    pool = importlib.import_module("ccnn").grassmann_pool
    # This process was forked before any threads ran, so it can be timed as an ordinary one.
    vars(importlib.import_module("ccnn._native.threads"))["_stand_in"] = None
    # Copies are aligned in memory, as the worker's arrays are.
    aligned = {name: array.clone() for name, array in inputs.given().items()}
    step = subspace_step(pool, partial(torch_pooling.autograd_step, pool), **aligned)
    return Ready(step, step())


def large_product(_: Inputs) -> Ready:
    a, b, product = torch.randn(3, PRODUCT_SIDE, PRODUCT_SIDE)
    return Ready(partial(torch.mm, a, b, out=product), None)


def pooling_row(section: Section, shape: tuple[int, ...], make_maps: MakeMaps, of: str = "") -> Row:
    count, channels, positions = shape
    gram = forms("", torch_pooling.by_gram, torch_pooling.gram_step, count)
    svds = [
        form
        for name, pool in SVDS.items()
        for form in forms(name, pool, partial(torch_pooling.autograd_step, pool), count)
    ]
    product = Script("", large_product, units=2 * PRODUCT_SIDE**3 / operations(*shape))
    peers = [
        Peer("Gram + `eigh`", list(gram)),
        Peer("`torch.linalg.svd`", svds),
        Peer("large product", [product], "yardstick", same_result=False),
    ]
    if importlib.util.find_spec("ccnn"):
        peers.append(Peer("ccnn from PyTorch", [Script("", installed_operator)], "variant"))
    name = f"Pooling {channels}×{positions}{of}, batch {count}"
    # In float, the gradient's error is the rounding over the square of the gap at the cut.
    give = partial(with_weights, make_maps)
    return Row(section, name, Job({"job": "pooling"}), peers, give, tolerance=2e-2)


def large_enough(maps: torch.Tensor, path: Path) -> torch.Tensor:
    if min(maps.shape[1:]) <= RANK:
        raise ValueError(f"{path}: rank {RANK} needs over {RANK} channels and positions")
    return maps.clone()


def pooling(features: list[Path]) -> Iterator[Row]:
    rectified = Spectrum("relu").maps
    for shape in BATCHES:
        yield pooling_row("pooling", shape, partial(rectified, *shape))
    for path in features:
        maps = read_maps(path)
        checked = partial(large_enough, maps, path)
        yield pooling_row("pooling", maps.shape, checked, f", real features of {path.name}")
    for shape in LARGE:
        yield pooling_row("large", shape, partial(rectified, *shape))


def growth() -> Iterator[Row]:
    def give(large: tuple[int, int, int]) -> Arrays:
        small, larger = (
            with_weights(partial(Spectrum("relu").maps, *shape)) for shape in ((4, 256, 784), large)
        )
        return small | {f"large {name}": array for name, array in larger.items()}

    job = Job({"job": "pooling", "prefix": "large "})
    tenfold = Peer("ten times the work", [job], "variant", same_result=False)
    for name, large in [
        ("Pooling 256×784, batch 4 to 40", (40, 256, 784)),
        ("Pooling 256×784 to 256×7,840", (4, 256, 7840)),
    ]:
        ours = Job({"job": "pooling"})
        yield Row("growth", name, ours, [tenfold], partial(give, large), threaded=False)


def forward_alone(pool: Pool, rank: int, inputs: Inputs) -> Ready:
    threadpool_limits(1)
    step = partial(pool, inputs.given()["maps"], rank)
    return Ready(step, step())


def subspace_error(rank: int, given: Arrays) -> Callable[[Result], float]:
    """The sine of the largest angle to the subspace that an SVD in double gives, at its worst."""
    exact = torch_pooling.by_svd(given["maps"].double(), rank).numpy()

    def error(found: Result) -> float:
        if not np.isfinite(found).all():
            return 1
        pairs = zip(found.astype(np.float64), exact, strict=True)
        return float(np.sin(max(subspace_angles(*pair).max() for pair in pairs)))

    return error


def solver_row(title: str, make_maps: MakeMaps, count: int, rank: int) -> Row:
    def ours(solver: str) -> Job:
        return Job({"job": "pooling", "solver": solver, "rank": rank}, count)

    def theirs(pool: Pool, name: str = "") -> Script:
        return Script(name, partial(forward_alone, pool, rank), count)

    peers = [
        Peer("`GramEigen`", [ours("gram_eigen")], "variant"),
        Peer("`Jacobi`", [ours("jacobi")], "variant"),
        Peer("Eigen", [ours("eigen")]),
        Peer("LAPACK `ssyevr`", [theirs(by_ssyevr)]),
        Peer("`torch.linalg.svd`", [theirs(pool, name) for name, pool in SVDS.items()]),
        Peer("`torch.svd_lowrank`", [theirs(torch_pooling.by_random_projection)]),
    ]
    return Row(
        "solvers",
        f"Forward alone {title}, rank {rank}",
        ours("top_k"),
        peers,
        lambda: {"maps": make_maps()},
        threaded=False,
        patience=0.2,
        judge=partial(subspace_error, rank),
        axes={"maps": title, "rank": rank},
    )


def solvers(
    shapes: list[tuple[int, int]], ranks: list[int], spectrum: Spectrum, features: list[Path]
) -> Iterator[Row]:
    cases: list[tuple[str, tuple[int, ...], MakeMaps]] = []
    for channels, positions in shapes:
        # Enough small maps to hide the cost of a call from Python.
        shape = (16 if min(channels, positions) <= 64 else 1, channels, positions)
        cases.append((f"{channels}×{positions}, {spectrum}", shape, partial(spectrum.maps, *shape)))
    for path in features:
        maps = read_maps(path)[:4]
        title = f"{maps.shape[1]}×{maps.shape[2]}, real features of {path.name}"
        cases.append((title, maps.shape, maps.clone))
    for title, (count, *sides), make_maps in cases:
        if min(ranks) >= min(sides):
            raise ValueError(f"--ranks: none is less than the shorter side of {title}")
        for rank in ranks:
            if rank < min(sides):
                yield solver_row(title, make_maps, count, rank)


def retraction(inputs: Inputs) -> Ready:
    record = inputs.record()

    def step() -> torch.Tensor:
        q, r = torch.linalg.qr(record["points"] + record["tangents"])
        return q * r.diagonal(dim1=1, dim2=2).sign()[:, None]

    return Ready(step, step())


def all_pairs(inputs: Inputs) -> Ready:
    record = inputs.record()
    points, others = record["points"], record["others"]
    count, _, rank = points.shape

    def step() -> torch.Tensor:
        cosines = points.mT.flatten(0, 1) @ others.mT.flatten(0, 1).T
        return rank - cosines.square_().view(count, rank, -1).sum(1).view(count, -1, rank).sum(2)

    return Ready(step, step())


def manifolds() -> Iterator[Row]:
    for name, operation, script in [
        ("Retraction", "retraction", Script("QR", retraction)),
        ("All-pairs distance", "pairs", Script("one large product", all_pairs)),
    ]:
        ours = Job({"job": "manifold", "operation": operation})
        yield Row("manifolds", name, ours, [Peer("PyTorch", [script])])
