"""Lists of arrays or tensors whose shapes may differ, as one batch for each shape."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ccnn._arguments import is_tensor


def by_shape(operation: str, name: str, items: Sequence[Any]) -> list[list[int]]:
    """The places of the items of each shape."""
    if not items:
        raise ValueError(f"{operation}: the list {name} is empty")
    groups: dict[tuple[int, ...], list[int]] = {}
    for place, item in enumerate(items):
        if not (is_tensor(item) if is_tensor(items[0]) else isinstance(item, np.ndarray)):
            raise ValueError(
                f"{operation}: the list {name} must hold only arrays or only tensors, "
                f"but its item {place} is a {type(item).__name__}"
            )
        groups.setdefault(tuple(item.shape), []).append(place)
    return list(groups.values())


def differ_in_shape(given: Any) -> bool:
    return isinstance(given, list | tuple) and len({getattr(one, "shape", 0) for one in given}) > 1


def _library(array: Any) -> Any:
    return sys.modules["torch"] if is_tensor(array) else np


def stacked(items: Sequence[Any], places: list[int]) -> Any:
    return _library(items[0]).stack([items[place] for place in places])


def in_order(results: list[Any], groups: list[list[int]]) -> Any:
    """The results of the groups, joined along their first axis in the order of the list."""
    places = [place for group in groups for place in group]
    order = sorted(range(len(places)), key=places.__getitem__)
    return _library(results[0]).concatenate(results)[order] if len(groups) > 1 else results[0]
