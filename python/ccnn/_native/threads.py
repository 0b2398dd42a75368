"""Calls into the compiled code on several threads, also in a forked process.

OpenMP keeps a team of threads for each thread that calls it. After a fork, the one thread that is
left would wait for ever for a team that is gone, so a new thread makes its calls for it.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ccnn._native import mathematics

_stand_in: ThreadPoolExecutor | None = None
_forked_thread: int | None = None


def on_threads(function: Callable[..., Any], threads: int, *arguments: Any) -> Any:
    """function(threads, *arguments), where 0 stands for OpenMP's number."""
    if _stand_in is not None and threading.get_ident() == _forked_thread:
        threads = threads or mathematics.default_threads()
        if threads > 1:
            return _stand_in.submit(function, threads, *arguments).result()
    return function(threads, *arguments)


def _note_fork() -> None:
    global _stand_in, _forked_thread
    _stand_in, _forked_thread = ThreadPoolExecutor(1), threading.main_thread().ident


def _was_forked() -> bool:
    """Before this import, and perhaps after PyTorch had started a team. Linux keeps a flag."""
    stat, forked_without_exec = Path("/proc/self/stat"), 0x40
    if not stat.exists():
        return False
    flags = stat.read_bytes().rpartition(b")")[2].split()[6]
    return bool(int(flags) & forked_without_exec)


os.register_at_fork(after_in_child=_note_fork)
if _was_forked():
    _note_fork()
