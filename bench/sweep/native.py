"""Steps that C++ repeats and times. The structures are those of work.hpp."""

import ctypes
from pathlib import Path
from typing import Any

import numpy as np

from sweep.cases import Case
from sweep.inputs import Array
from sweep.steps import Step


class NativeArray(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        *((name, ctypes.c_ssize_t) for name in ("count", "rows", "columns")),
    ]


class Work(ctypes.Structure):
    _fields_ = [
        ("function", ctypes.c_char_p),
        ("form", ctypes.c_char_p),
        ("is_double", ctypes.c_bool),
        ("rank", ctypes.c_ssize_t),
        ("repeats", ctypes.c_ssize_t),
        ("inputs", NativeArray * 4),
        ("results", NativeArray * 3),
        ("seconds", ctypes.c_double),
    ]


def result_shapes(case: Case) -> list[tuple[int, ...]]:
    n, c, k = case.count, case.rows, case.rank
    if case.is_mean or case.is_pairwise:
        return [(1, c, k) if case.is_mean else (n, n)]
    if case.function.endswith(("distance", "inner_product", "norm")):
        return [(n,)]
    others: dict[str, list[tuple[int, ...]]] = {
        "backward": [(n, c, case.columns)],
        "singular_values": [(n, k)],
        "principal_angles": [(n, case.other_rank)],
        "svd": [(n, c, k), (n, k), (n, case.columns, k)],
        "svd_backward": [(n, c, case.columns)],
        "eigh": [(n, c, k), (n, k)],
        "eigh_backward": [(n, c, c)],
        "k_means": [(case.clusters, c, k)],
        "track": [(1, c, k)],
        "top_spectrum": [(n, c, k), (n, k)],
    }
    return others.get(case.function, [(n, c, k)])


class Library:
    def __init__(self, path: Path) -> None:
        self.code = ctypes.CDLL(str(path))
        self.code.sweep_time.restype = ctypes.c_char_p

    def instruction_set(self) -> str:
        self.code.sweep_instruction_set.restype = ctypes.c_char_p
        return str(self.code.sweep_instruction_set().decode())

    def step(self, form: str, case: Case, inputs: list[Array]) -> Step:
        results = tuple(np.full(shape, np.nan, inputs[0].dtype) for shape in result_shapes(case))

        def step(repeats: int) -> tuple[float, Any]:
            is_double = case.scalar == "double"
            rank = case.clusters if case.function == "k_means" else case.rank
            work = Work(case.function.encode(), form.encode(), is_double, rank, repeats)
            for slots, arrays in ((work.inputs, inputs), (work.results, results)):
                for i, array in enumerate(arrays):
                    slots[i] = NativeArray(array.ctypes.data, *(*array.shape, 1, 1)[:3])
            if error := self.code.sweep_time(ctypes.byref(work)):
                raise RuntimeError(error.decode())
            return work.seconds / repeats, results

        return step
