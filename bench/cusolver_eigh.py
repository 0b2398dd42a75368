"""cuSOLVER's batched eigensolver on PyTorch's tensors.

torch.linalg.eigh calls it from PyTorch 2.12 on. Earlier versions loop over a batch of matrices
larger than 32×32, which would make them too easy a peer.
"""

import ctypes
from ctypes import byref, c_int64, c_size_t, c_void_p

import torch

FLOAT, WITH_VECTORS, UPPER = 0, 1, 1


class BatchedEigh:
    def __init__(self) -> None:
        torch.linalg.eigh(torch.eye(2, device="cuda"))  # Loads PyTorch's copy of the library.
        major = int(str(torch.version.cuda).split(".")[0])
        self.library = ctypes.CDLL(f"libcusolver.so.{major - 1}")
        self.is_available = hasattr(self.library, "cusolverDnXsyevBatched")  # From CUDA 12.6.2.
        self.handle, self.parameters = c_void_p(), c_void_p()
        self.call("Create", byref(self.handle))
        self.call("CreateParams", byref(self.parameters))

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.library, f"cusolverDn{name}")(*arguments):
            raise RuntimeError(f"cusolverDn{name} failed with status {status}")

    def __call__(self, matrices: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """As torch.linalg.eigh, on the default stream, but it overwrites the float32 matrices."""
        count, side, _ = matrices.shape
        values = matrices.new_empty(count, side)
        info = matrices.new_empty(count, dtype=torch.int32)
        problem = (
            *(self.handle, self.parameters, WITH_VECTORS, UPPER, c_int64(side)),
            *(FLOAT, c_void_p(matrices.data_ptr()), c_int64(side)),
            *(FLOAT, c_void_p(values.data_ptr()), FLOAT),
        )
        device_bytes, host_bytes = c_size_t(), c_size_t()
        sizes = (byref(device_bytes), byref(host_bytes))
        self.call("XsyevBatched_bufferSize", *problem, *sizes, c_int64(count))
        work = matrices.new_empty(device_bytes.value, dtype=torch.uint8)
        host_work = ctypes.create_string_buffer(host_bytes.value)
        areas = (c_void_p(work.data_ptr()), device_bytes, host_work, host_bytes)
        self.call("XsyevBatched", *problem, *areas, c_void_p(info.data_ptr()), c_int64(count))
        return values, matrices.mT
