"""The work of a sweep: which function, through which interface, at what size, on what data."""

import itertools
import math
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

LONGEST_SIDE = 2048
LONGEST_SMALL_SIDE = 32
LARGEST_BATCH = 10_000
DECOMPOSED_SIDES = 3, 1024  # With ranks of up to a quarter of the shorter.
FULL_RANK_SHARE = 0.08
# Work over these limits is drawn again. The seconds are a rough estimate for the fastest peer.
MOST_SECONDS = 0.1
MOST_SECONDS_TO_DECOMPOSE = 0.3
MOST_SECONDS_IN_A_BATCH = 0.03
MOST_NUMBERS_IN_A_BATCH = 2**21


@dataclass(frozen=True)
class Function:
    inputs: str  # A word for each argument; inputs.py makes them.
    interfaces: str
    weight: float = 1  # The decompositions' cost, where that of a symmetric k × k matrix is 1.


EVERY = "batched python numpy eigen"
POOLING = {
    "forward": Function("maps", f"{EVERY} range"),
    "backward": Function("maps vector", "batched python eigen"),
    "singular_values": Function("maps", "eigen"),
    "top_spectrum": Function("maps", "eigen"),
}
GEOMETRY = {
    "projection_distance": Function("point other", EVERY, 0),
    "projection_distance_gradient": Function("point other", "batched eigen", 0),
    "projection_distance_backward": Function("point other", "python", 0),
    "principal_angles": Function("point other", EVERY),
    "geodesic_distance": Function("point other", EVERY),
    "pairwise_projection_distances": Function("cluster cluster", "batched python range", 0),
    "pairwise_projection_distances_backward": Function("cluster cluster", "python", 0),
    "pairwise_geodesic_distances": Function("cluster cluster", "batched python range"),
    "orthonormalise": Function("matrix", EVERY, 0.3),
    **{
        f"{manifold}_{name}": function
        for manifold in ("grassmann", "stiefel")
        for name, function in {
            "projection": Function("point vector", EVERY, 0),
            "hessian": Function("point vector vector tangent", "batched", 0),
            "qr": Function("point step", EVERY, 0.3),
            "polar": Function("point step", EVERY),
            "cayley": Function("point step", EVERY, 0.4),
            "exp": Function("point step", EVERY, 4 if manifold == "stiefel" else 1),
        }.items()
    },
    "log": Function("point other", EVERY, 2),
    "geodesic": Function("point other", "batched eigen", 2),
    "parallel_transport": Function("point step tangent", "batched eigen"),
    "projection_mean": Function("cluster", "batched python eigen", 0),
    "karcher_mean": Function("cluster", "batched python eigen", 6),
    "inner_product": Function("vector vector", "batched", 0),
    "norm": Function("vector", "batched", 0),
}
FACTORS = {
    "svd": Function("maps", EVERY),
    "svd_backward": Function("maps cotangent", "batched python eigen"),
    "eigh": Function("symmetric", EVERY),
    "eigh_backward": Function("symmetric cotangent", "batched python eigen"),
}
SETS = {
    "k_means": Function("mixture", "batched numpy eigen"),
    "track": Function("stream", "numpy eigen"),
}
# Forward and backward. The last argument weighs the result.
GRADIENTS = {
    f"{name}_backward": Function(f"{function.inputs} vector", "python", 3 * function.weight + 0.3)
    for name, function in GEOMETRY.items()
    if "python" in function.interfaces.split()
    and not ("projection_distance" in name or name == "karcher_mean")
}
OPTIMISERS = {f"{on}_adam": Function("point vector", "python") for on in ("grassmann", "stiefel")}
FUNCTIONS = {
    "pooling": POOLING,
    "geometry": GEOMETRY,
    "factors": FACTORS,
    "sets": SETS,
    "gradients": GRADIENTS,
    "optimisers": OPTIMISERS,
}
KINDS = {
    "maps": ("flat", "steep"),
    "maps vector": ("flat", "steep"),
    "maps cotangent": ("flat", "steep"),
    "symmetric": ("indefinite", "steep"),
    "symmetric cotangent": ("indefinite", "steep"),
    "mixture": ("apart", "overlapping"),
    "point other": ("far", "close"),
    "cluster cluster": ("far", "close"),
    "cluster": ("loose", "tight"),
    "matrix": ("well", "ill"),
    "point step": ("long", "short"),
    "point step tangent": ("long", "short"),
    # Autograd has no digits left near equal subspaces, so there would be no peer and no oracle.
    "point other vector": ("loose",),
    "cluster cluster vector": ("loose",),
    "cluster vector": ("loose",),
    "matrix vector": ("well",),
    "point step vector": ("long", "short"),
}
# These functions have one more kind, which is drawn only in the group of VARIANTS.
OTHER_KINDS = {
    **dict.fromkeys(
        (
            "principal_angles",
            "geodesic_distance",
            "projection_distance",
            "pairwise_projection_distances",
        ),
        "unequal",
    ),
    **dict.fromkeys(("projection_mean", "karcher_mean"), "weighted"),
}
VARIANTS = "Ranges, unequal ranks and weights"
# The interface "python" takes PyTorch's tensors, "numpy" NumPy's arrays, and "range" a std::vector
# of Eigen matrices.
GROUPS = {
    "Pooling, C++": ("pooling", "batched eigen"),
    "Pooling, Python": ("pooling", "python numpy"),
    "Geometry, batched C++": ("geometry", "batched"),
    "Geometry, Python": ("geometry", "python"),
    "Geometry, one small matrix from Python": ("geometry", "numpy"),
    "Geometry, Eigen matrices": ("geometry", "eigen"),
    "SVD and eigenpairs, PyTorch": ("factors", "python"),
    "SVD and eigenpairs, C++ and NumPy": ("factors", "batched eigen numpy"),
    "Clusters and streams": ("sets", "batched eigen numpy"),
    VARIANTS: ("", ""),
    "Gradients of the geometry, PyTorch": ("gradients", "python"),
    "Riemannian Adam, PyTorch": ("optimisers", "python"),
}


@dataclass(frozen=True)
class Case:
    subject: str
    interface: str
    function: str
    rows: int
    columns: int
    rank: int  # In geometry it is the columns.
    count: int
    scalar: str
    kind: str

    @property
    def name(self) -> str:
        size = f"{self.rows}x{self.columns}" + f" k{self.rank}" * self.is_spectral
        what = f"{self.subject} {self.interface} {self.function}"
        return f"{what} {size} n{self.count} {self.scalar} {self.kind}"

    @staticmethod
    def parse(name: str) -> "Case":
        pattern = r"(\w+) (\w+) (\w+) (\d+)x(\d+)(?: k(\d+))? n(\d+) (float|double) (\w+)"
        if found := re.fullmatch(pattern, name):
            subject, interface, function, *sizes, scalar, kind = found.groups(found[5])
            rows, columns, rank, count = map(int, sizes)
            case = Case(subject, interface, function, rows, columns, rank, count, scalar, kind)
            if case.name == name and case.is_possible:
                return case
        raise ValueError(f"no row can have the name {name!r}; --list gives examples")

    @property
    def is_possible(self) -> bool:
        return (
            self.function in FUNCTIONS.get(self.subject, {})
            and self.interface in self.traits.interfaces.split()
            and self.kind in (*self.kinds, OTHER_KINDS.get(self.function))
            and (self.rows == self.columns or not self.function.startswith("eigh"))
            and (self.subject != "sets" or self.count >= self.least_count)
            and 1 <= self.rank <= self.full_rank
            and (self.count >= 1 if self.has_batch else self.count == 1)
        )

    @property
    def traits(self) -> Function:
        return FUNCTIONS[self.subject][self.function]

    @property
    def kinds(self) -> tuple[str, ...]:
        return KINDS.get(self.traits.inputs, ("random",))

    @property
    def group(self) -> str:
        if self.interface == "range" or self.kind not in self.kinds:
            return VARIANTS
        return next(
            group
            for group, (subject, interfaces) in GROUPS.items()
            if subject == self.subject and self.interface in interfaces.split()
        )

    @property
    def is_spectral(self) -> bool:
        """Whether the rank is one of the input's own, and not its columns."""
        return self.subject in ("pooling", "factors")

    @property
    def other_rank(self) -> int:
        return (self.rank + 1) // 2 if self.kind == "unequal" else self.rank

    @property
    def clusters(self) -> int:
        return min(16, max(2, math.isqrt(self.count // 8)))

    @property
    def least_count(self) -> int:
        return max(32, 2 * self.rank) if self.subject == "sets" else 1 + self.is_mean

    @property
    def is_mean(self) -> bool:
        return "mean" in self.function.split("_")

    @property
    def is_pairwise(self) -> bool:
        return self.function.startswith("pairwise")

    @property
    def is_small(self) -> bool:
        return (self.subject, self.interface) == ("geometry", "numpy")

    @property
    def has_batch(self) -> bool:
        return (
            self.is_mean
            or self.subject == "sets"
            or not (self.interface == "eigen" or self.is_small)
        )

    @property
    def full_rank(self) -> int:
        """The Grassmann manifold of a whole space is one point, with nothing to compute."""
        if self.is_spectral:
            return min(self.rows, self.columns)
        if self.subject == "gradients":  # Past it, some angles are 0, and autograd gives NaN.
            return self.rows // 2
        return self.rows - (not self.function.startswith(("stiefel", "orthonormalise")))

    def seconds(self) -> float:
        n, c, k = self.count, self.rows, self.rank
        if self.function == "k_means":
            members = n * k // self.clusters
            return 20 * self.clusters * (pooling_seconds(c, members) + 1e-10 * n * c * k * k)
        if self.function == "track":
            return n * (2e-5 + pooling_seconds(c, k + 1))
        if self.is_spectral:
            return n * pooling_seconds(c, self.columns) * (2 if self.kind == "steep" else 1)
        if self.function.startswith("pairwise_projection"):
            return n * n * k * k * (3e-9 + 5e-11 * c) * (3 if "backward" in self.function else 1)
        products = c * k * (2e-9 + 8e-11 * k) * max(1, self.traits.weight)
        each = products + self.traits.weight * eigh_seconds(k)
        return (
            n * n * each
            if self.is_pairwise
            else n * each + self.is_mean * pooling_seconds(c, n * k)
        )


def eigh_seconds(side: int) -> float:
    return 3e-6 + 5e-8 * side**2 + 5e-11 * side**3


def pooling_seconds(rows: int, columns: int) -> float:
    side = min(rows, columns)
    return eigh_seconds(side) + rows * columns * (3e-9 + 3e-11 * side)


def log_uniform(dice: random.Random, least: int, most: int) -> int:
    return int(least * math.exp(dice.random() * math.log((most + 1) / least)))


def with_sides_to_decompose(case: Case, dice: random.Random) -> Case:
    while True:
        rows = log_uniform(dice, *DECOMPOSED_SIDES)
        columns = rows if "eigh" in case.function else log_uniform(dice, *DECOMPOSED_SIDES)
        case = replace(case, rows=rows, columns=columns)
        case = replace(case, rank=log_uniform(dice, 1, max(1, case.full_rank // 4)))
        if case.seconds() <= MOST_SECONDS_TO_DECOMPOSE:
            return case


def with_shape(case: Case, dice: random.Random) -> Case:
    if case.subject == "factors":
        return with_sides_to_decompose(case, dice)
    longest = LONGEST_SMALL_SIDE if case.is_small else LONGEST_SIDE
    while True:
        case = replace(case, rows=log_uniform(dice, 2, longest))
        case = replace(case, columns=log_uniform(dice, 2, longest))
        is_full = dice.random() < FULL_RANK_SHARE
        rank = case.full_rank if is_full else log_uniform(dice, 1, case.full_rank)
        case = replace(case, rank=rank, columns=case.columns if case.subject == "pooling" else rank)
        case = replace(case, count=case.least_count)
        if case.seconds() <= MOST_SECONDS and (case.kind != "unequal" or rank > 1):
            return case


def with_batch(case: Case, dice: random.Random) -> Case:
    while case.has_batch:
        batch = replace(case, count=log_uniform(dice, case.count, LARGEST_BATCH))
        fits = batch.count * case.rows * case.columns <= MOST_NUMBERS_IN_A_BATCH
        most = MOST_SECONDS if case.subject == "sets" else MOST_SECONDS_IN_A_BATCH
        if batch == case or (fits and batch.seconds() <= most):
            return batch
    return case


def turns_of(group: str) -> list[tuple[str, str, str, str | None]]:
    """The subject, interface, function and, unless it is to be drawn, the kind of each."""
    every = [
        (subject, interface, name)
        for subject, functions in FUNCTIONS.items()
        for name, function in functions.items()
        for interface in (GROUPS[group][1] or function.interfaces).split()
        if interface in function.interfaces.split()
    ]
    if group != VARIANTS:
        return [(*turn, None) for turn in every if turn[0] == GROUPS[group][0]]
    ranges: list[tuple[str, str, str, str | None]] = [
        (*turn, None) for turn in every if turn[1] == "range"
    ]
    batches = [
        turn for turn in every if turn[1] in ("batched", "python") and turn[2] in OTHER_KINDS
    ]
    return ranges + [(*turn, OTHER_KINDS[turn[2]]) for turn in batches]


def cases_of(group: str, seed: int) -> Iterator[Case]:
    """Without end. Every function of the group has its turn before any has another."""
    dice = random.Random(f"{seed} {group}")
    turns = turns_of(group)
    while True:
        for subject, interface, name, kind in dice.sample(turns, len(turns)):
            case = Case(subject, interface, name, 0, 0, 0, 1, dice.choice(["float", "double"]), "")
            case = replace(case, kind=kind or dice.choice(case.kinds))
            yield with_batch(with_shape(case, dice), dice)


def draw(seed: int, rows: int) -> list[Case]:
    """The groups take turns, so a longer sweep starts with the rows of a shorter one."""
    rounds = zip(*(cases_of(group, seed) for group in GROUPS), strict=True)
    return list(itertools.islice(itertools.chain.from_iterable(rounds), rows))
