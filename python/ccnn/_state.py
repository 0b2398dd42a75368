"""The sizes of a pooling, checked before anything is allocated. They may be symbolic."""

from collections.abc import Callable, Sequence

from ccnn._native import mathematics

MOST_SIDE: int = mathematics.most_side
STATUSES = ("ok", "tied", "rank_deficient")  # In the order of the C++ enumeration.


def state_size(
    maps: Sequence[int],
    rank: int,
    has_every_vector: bool,
    smaller: Callable[[int, int], int] = min,
) -> int:
    """The 8-byte words that hold what the backward pass needs of one map.

    It bounds packed_size() of grassmann/svd/detail/packed.hpp, against which each call is checked.
    A solver keeps either every eigenvector, or the triangle of reflections that leads to them.
    """
    _, channels, positions = maps
    if rank < 1 or rank > channels or rank > positions:
        raise ValueError(
            f"grassmann_pool: the rank {rank} must be from 1 to the smaller of the "
            f"{channels} channels and the {positions} positions"
        )
    side = smaller(channels, positions)
    if isinstance(side, int) and side > MOST_SIDE:
        raise ValueError(
            f"grassmann_pool: a map of {channels} channels and {positions} positions passes the "
            f"limit of {MOST_SIDE} on its shorter side"
        )
    summary = 32 + rank  # With the eigenvalues.
    padding = 10  # Of a reflection, with its row of the tridiagonal matrix.
    return summary + side * ((side if has_every_vector else side // 2) + padding + 2 * rank)
