"""The command line of ./run bench."""

import argparse
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch

from maps import Spectrum, parse_shape

T = TypeVar("T")
Number = TypeVar("Number", int, float)


def explained(parse: Callable[[str], T]) -> Callable[[str], T]:
    """argparse would drop the reason."""

    def checked(text: str) -> T:
        try:
            return parse(text)
        except (ValueError, re.error) as error:
            raise argparse.ArgumentTypeError(error) from error

    return checked


def within(kind: Callable[[str], Number], least: float, most: float) -> Callable[[str], Number]:
    def parse(text: str) -> Number:
        if not least <= (value := kind(text)) <= most:
            limits = f"at least {least}" if most == math.inf else f"from {least} to {most}"
            raise ValueError(f"must be {limits}, not {text}")
        return value

    return explained(parse)


def add_instruction_set(parser: argparse.ArgumentParser) -> None:
    """./run acts on it too, since the peers read their limits as they load."""
    parser.add_argument(
        "--instruction-set",
        choices=["avx2"],
        help="build for x86-64-v3, in a folder that ends in -avx2, and hold the peers to it",
    )


def parse_options() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(
        "./run bench",
        description="Times ccnn and its peers in turns, prints Markdown tables and draws charts. "
        "bench/README.md gives the method. For random work, see ./run bench --sweep --help. "
        "It first installs PyTorch, ONNX Runtime, OpenVINO and the other peers into .venv, which "
        "takes several gigabytes.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("programs", type=Path, help=argparse.SUPPRESS)
    add("--only", type=explained(re.compile), metavar="REGEX", help="time the rows that match")
    add("--list", action="store_true", help="print the rows' names, and time nothing")
    add("--out", type=Path, metavar="DIR", help="for results.json and the charts (build/bench)")
    add(
        "--from",
        dest="saved",
        type=Path,
        nargs="+",
        metavar="JSON",
        help="remake the tables and charts from these results; a later file's row wins",
    )
    add(
        "--threads",
        type=within(int, 1, cores),
        default=min(cores, torch.get_num_threads()),
        metavar="N",
        help="the thread count to time beside 1 (%(default)s)",
    )
    add(
        "--seconds",
        type=within(float, 0, 3600),
        default=1.5,
        metavar="S",
        help="about how long to spend on a ratio; more narrows its interval (%(default)s)",
    )
    add_instruction_set(parser)
    add("--revision", metavar="COMMIT", help="build this git revision as one more peer")
    add("--no-compile", action="store_true", help="do not try torch.compile")
    add("--features", type=Path, nargs="+", default=[], metavar="NPY", help="real maps to pool")
    add("--photos", type=Path, metavar="DIR", help="JPEG files to read (generated)")

    add = parser.add_argument_group("solvers").add_argument
    add(
        "--shapes",
        type=explained(parse_shape),
        nargs="+",
        default=[(64, 196), (512, 49), (256, 784)],
        metavar="CxHW",
        help="channels by positions (64x196 512x49 256x784)",
    )
    add(
        "--ranks",
        type=within(int, 1, math.inf),
        nargs="+",
        default=[4, 8, 16, 32, 64],
        metavar="K",
        help="a shape takes those under its shorter side (4 8 16 32 64)",
    )
    add(
        "--spectrum",
        type=explained(Spectrum.parse),
        default="power:0.7",
        help="the i-th singular value is i^-P with power:P, and R^(i-1) with geometric:R; "
        "relu gives normal random values after ReLU (%(default)s)",
    )

    add = parser.add_argument_group("routing strategies").add_argument
    add(
        "--depths",
        type=within(int, 2, 12),
        nargs="+",
        default=[2, 3, 4, 5, 6],
        metavar="D",
        help="the tree's levels (2 3 4 5 6)",
    )
    add(
        "--imbalances",
        type=within(float, 0, 1),
        nargs="+",
        default=[0, 0.5, 0.9],
        metavar="F",
        help="the fraction of the samples that is sent to one leaf (0 0.5 0.9)",
    )
    return parser.parse_args()
