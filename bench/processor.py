"""Names the machine that a run is on."""

import platform
import re
from pathlib import Path


def processor_name() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return model[1] if model else platform.machine()
