"""The compiled modules, of which there is a folder for each instruction set that was built."""

import importlib
import os
import sys
from importlib.util import find_spec
from types import ModuleType


def _choose_instruction_set() -> str:
    runnable: list[str] = importlib.import_module(f"{__name__}.common.processor").instruction_sets
    usable = [name for name in runnable if find_spec(f"{__name__}.{name}")]
    if not usable:
        raise ImportError(
            "ccnn was built for instruction sets that this processor lacks; install it again "
            "without CCNN_INSTRUCTION_SETS"
        )
    wanted = os.environ.get("CCNN_INSTRUCTION_SET") or usable[-1]
    if wanted not in usable:
        raise ImportError(
            f"CCNN_INSTRUCTION_SET is {wanted!r}, but this build and processor have only "
            + ", ".join(usable)
        )
    return wanted


_CUDA = f"{__name__}.common.cuda"
_folder = f"{__name__}.{_choose_instruction_set()}"
mathematics = importlib.import_module(f"{_folder}.mathematics")
instruction_set: str = mathematics.instruction_set
version: str = mathematics.version


def models() -> ModuleType:
    """It is imported on first use, so that pooling loads none of the image libraries."""
    return importlib.import_module(f"{_folder}.models")


def has_cuda() -> bool:
    return _CUDA in sys.modules or find_spec(_CUDA) is not None


def cuda() -> ModuleType:
    if not has_cuda():
        raise RuntimeError(
            "ccnn: this build cannot reach the tensor's device; for CUDA, install it again "
            "with nvcc on the PATH"
        )
    return importlib.import_module(_CUDA)


def release_cuda_memory() -> None:
    """Gives the driver the GPU memory that ccnn keeps for its next call, and PyTorch's cache."""
    if _CUDA in sys.modules:
        cuda().release_memory()
        sys.modules["torch"].cuda.empty_cache()
