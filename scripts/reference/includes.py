"""What follows from the include graph: the umbrella header and the CMake target of a header."""

import re
from collections.abc import Iterator

from reference.source import Source

UMBRELLAS = ("ccnn/ccnn.hpp", "grassmann/grassmann.hpp")

# The outside headers that call for each target of cmake/libraries.cmake.
TARGETS = {
    "images": r"stb_image\.h",
    "io": r"nlohmann/.*|zlib\.h|future",
    "cuda": r"cuda_runtime\.h",
    "mpi": r"mpi\.h",
}


def direct_includes(source: Source, nvcc: bool) -> Iterator[str]:
    """It follows the conditions on `__CUDACC__`, and takes any other to hold."""
    conditions: list[bool | None] = []
    for directive, rest in re.findall(r"^\s*#\s*(\w+) *(.*)", source.text, re.M):
        if directive.startswith("if"):
            is_negated = directive == "ifndef" or rest.startswith("!")
            conditions.append(nvcc != is_negated if "__CUDACC__" in rest else None)
        elif directive == "else" and conditions[-1] is not None:
            conditions[-1] = not conditions[-1]
        elif directive == "endif":
            conditions.pop()
        elif directive == "include" and False not in conditions:
            yield re.split(r'["<>]', rest)[1]


class Includes:
    def __init__(self, sources: dict[str, Source]) -> None:
        self.graphs = {
            nvcc: {name: list(direct_includes(source, nvcc)) for name, source in sources.items()}
            for nvcc in (False, True)
        }

    def direct(self, header: str) -> list[str]:
        return self.graphs[False][header]

    def reached(self, header: str, nvcc: bool = False) -> set[str]:
        found, waiting = set(), [header]
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self.graphs[nvcc].get(name, [])
        return found

    def umbrella(self, header: str) -> str:
        """The first umbrella header that includes this one, in Markdown."""
        for umbrella in UMBRELLAS:
            plain, nvcc = (header in self.reached(umbrella, nvcc) for nvcc in (False, True))
            if plain or nvcc:
                note = "" if plain == nvcc else ", under nvcc" if nvcc else ", not under nvcc"
                return f"`{umbrella.split('/')[1]}`{note}"
        return ""

    def targets(self, header: str) -> list[str]:
        reached = self.reached(header)
        if "/cuda/" in header:
            reached.add("cuda_runtime.h")
        needed = [t for t, by in TARGETS.items() if any(re.fullmatch(by, h) for h in reached)]
        if "images" in needed and "io" in needed:
            needed.remove("io")
        return needed or [header.split("/")[0]]
