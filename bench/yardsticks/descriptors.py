"""Descriptors of overlapping square patches, as (faces, patches, values) in bytes."""

import cv2
import numpy as np
from skimage.feature import local_binary_pattern

from yardsticks.parts import Array

PATCH = 8
UNIFORM_PATTERNS = 59


def corners(side: int, step: int) -> Array:
    """(patches, 2): the top and the left of each."""
    along = np.arange(0, side - PATCH + 1, step)
    return np.stack(np.meshgrid(along, along, indexing="ij"), -1).reshape(-1, 2)


def dense_sift(faces: Array, step: int) -> Array:
    # OpenCV's 4×4 cells are each 1.5 times a key point's size, so these reach past a patch.
    middle = (PATCH - 1) / 2
    points = [
        cv2.KeyPoint(float(left + middle), float(top + middle), size=2, angle=0)
        for top, left in corners(faces.shape[1], step)
    ]
    sift = cv2.SIFT_create(sigma=0.8)
    return np.stack([sift.compute(face, points)[1].astype(np.uint8) for face in faces])


def dense_lbp(faces: Array, step: int) -> Array:
    """Histograms of the uniform local binary patterns of 8 neighbours."""
    side = faces.shape[1]
    pixels = np.arange(side * side).reshape(side, side)
    patches = np.stack([pixels[y : y + PATCH, x : x + PATCH] for y, x in corners(side, step)])
    first_bins = UNIFORM_PATTERNS * np.arange(len(patches))[:, None, None]

    def histograms(face: Array) -> Array:
        codes = local_binary_pattern(face, 8, 1, "nri_uniform").astype(int).ravel()
        bins = (first_bins + codes[patches]).ravel()
        return np.bincount(bins, minlength=UNIFORM_PATTERNS * len(patches)).astype(np.uint8)

    return np.stack([histograms(face) for face in faces]).reshape(len(faces), len(patches), -1)


def shrunk(faces: Array, fraction: float) -> Array:
    side = round(fraction * faces.shape[1])
    return np.stack([cv2.resize(one, (side, side), interpolation=cv2.INTER_AREA) for one in faces])


def rooted(histograms: Array) -> Array:
    """The square root of each histogram at a sum of 1, which for SIFT is RootSIFT."""
    values: Array = histograms.astype(np.float32)
    values /= np.maximum(values.sum(-1, keepdims=True), 1)
    roots: Array = np.sqrt(values)
    return roots
