"""The one path from a `Scan` to `Surfaces`, behind every way in."""

import math
import os
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from typing import Any, Protocol

import numpy as np

from monai_ext.inference.identity import Identity
from monai_ext.inference.mapping import ModelGrid
from monai_ext.inference.scale import guess_axial_scale
from monai_ext.scan import Scan, Surfaces

PIXELS_AT_ONCE = 2**25
"""The most pixels of a scan that are worked on at one time, on the larger of its own grid and the model's."""


class Backend(Protocol):
    """A model that segments a few B-scans. It may be called from several threads.

    Attributes:
        part_pixels: how many pixels it likes to be given in one call; it gets one B-scan at least.
    """

    grid: ModelGrid
    part_pixels: int

    def segment_part(self, scan: Scan, axial_guess: float) -> Surfaces: ...


def cores() -> int:
    """The cores that this process may use; the processes of torchrun share a machine's."""
    count = os.process_cpu_count() or 1
    return max(1, count // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One pool for all callers, so that they do not crowd the cores. A forked process needs its own."""
    return ThreadPoolExecutor(threads, "segment")


class Segmenter:
    """A thread-safe call from `Scan` to `Surfaces`, which spreads a scan's B-scans over `threads`.

    Args:
        guess_scale: where the axial spacing is unknown, resample a scan whose retina comes out unusually thick or thin.
    """

    def __init__(self, backend: Backend, identity: Identity, *, guess_scale: bool = False) -> None:
        self.backend, self.identity, self.guess_scale = backend, identity, guess_scale
        self.threads = cores()

    def __call__(self, scan: Scan) -> Surfaces:
        if scan.spacing.axial or not self.guess_scale:
            return self._run(scan)
        # The scale is guessed only to resample by; it is never reported as a spacing.
        count = len(scan.image)
        probe = self._run(replace(scan, image=scan.image[np.unique(np.arange(1, 4) * count // 4)]))
        guess = guess_axial_scale(probe)
        return probe if guess == 1 and len(probe.reliable) == count else self._run(scan, guess)

    def _run(self, scan: Scan, axial_guess: float = 1.0) -> Surfaces:
        count = len(scan.image)
        pixels = count * self.backend.grid.mapping(scan.geometry, axial_guess).pixels
        parts = np.array_split(scan.image, min(count, math.ceil(pixels / self.backend.part_pixels)))
        at_once = min(self.threads, len(parts), max(1, PIXELS_AT_ONCE * len(parts) // pixels))
        room = threading.Semaphore(at_once)

        def segment(image: np.ndarray) -> Surfaces:
            with room:
                return self.backend.segment_part(replace(scan, image=image), axial_guess)

        if len(parts) == 1:
            return segment(scan.image)
        each: Any = map if at_once == 1 else _pool(self.threads, os.getpid()).map
        return _stacked(each(segment, parts), count)


def _stacked(parts: Iterable[Surfaces], count: int) -> Surfaces:
    """The `count` B-scans of all parts, each of which is let go as soon as it is copied."""
    whole: dict[str, Any] = {}
    start = 0
    for part in parts:
        stop = start + len(part.boundaries)
        for name, values in vars(part).items():
            if not isinstance(values, np.ndarray):
                whole[name] = values
                continue
            if name not in whole:
                whole[name] = np.zeros((count, *values.shape[1:]), values.dtype)
            if values.any():  # Zeros that are never written take no memory.
                whole[name][start:stop] = values
        start = stop
    return Surfaces(**whole)
