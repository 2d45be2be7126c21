"""The one path from a `Scan` to `Surfaces`, behind every way in."""

import copy
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer

from monai_ext.anatomy import layers
from monai_ext.engines.hardware import pick_device
from monai_ext.engines.weights import load_weights
from monai_ext.errors import root_cause
from monai_ext.methods import Method
from monai_ext.networks.blocks import fold_norms
from monai_ext.scan import Scan, Surfaces

USUAL_THICKNESS = (50, 100)
"""Rows at 3.87 um between which the thinnest tenth of nearly every macula lies."""

TYPICAL_THICKNESS = (62, 78)


def _axial_guess(result: Surfaces) -> float:
    """The factor on a scan's rows that would give its retina a typical thickness; 1 if it is usual or not found."""
    span = layers(result.names).get("retina")
    if span is None:
        return 1.0
    thickness = np.diff(result.boundaries[:, list(span)], axis=1)[:, 0]
    thickness = thickness[result.sigma[:, list(span)].max(1) < 0.08 * thickness]
    if thickness.size < 0.3 * result.reliable.size:
        return 1.0
    thin = float(np.quantile(thickness, 0.1))
    return 1.0 if USUAL_THICKNESS[0] <= thin <= USUAL_THICKNESS[1] else min(np.clip(thin, *TYPICAL_THICKNESS) / thin, 3)


class Segmenter:
    """A bundle's preprocessing, network, inferer and postprocessing, as one call.

    Args:
        checkpoint: weights to load; None uses the network as it is.
        guess_scale: where the axial spacing is unknown, resample a scan whose retina comes out unusually thick or thin.
        compile: run the network through `torch.compile`, which takes a minute to start and pays on long runs.
    """

    def __init__(
        self,
        *,
        network: Method,
        preprocessing: Callable,
        inferer: Inferer,
        postprocessing: Callable,
        checkpoint: str | Path | None = None,
        device: str | torch.device = "auto",
        guess_scale: bool = False,
        compile: bool = False,
    ) -> None:
        self.preprocessing, self.inferer, self.postprocessing = preprocessing, inferer, postprocessing
        self.device, self.checkpoint = pick_device(device), checkpoint
        self.guess_scale = guess_scale
        if checkpoint is not None:
            load_weights(network, checkpoint)
        self.use(network)
        if compile:
            self.network.compile()

    def use(self, network: Method) -> None:
        """Take a copy of the network, made fast for inference."""
        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        fold_norms(self.network)
        self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, scan: Scan) -> Surfaces:
        if scan.spacing.axial or not self.guess_scale:
            return self._run(scan)
        # The scale is guessed only to resample by; it is never reported as a spacing.
        count = len(scan.image)
        probe = self._run(replace(scan, image=scan.image[np.unique(np.arange(1, 4) * count // 4)]))
        guess = _axial_guess(probe)
        return probe if guess == 1 and len(probe.reliable) == count else self._run(scan, axial_guess=guess)

    def _run(self, scan: Scan, **hints: Any) -> Surfaces:
        with root_cause():
            data = self.preprocessing({"image": scan, "device": self.device, **hints})
        data["pred"] = self.inferer(data.pop("image"), self.network)
        return self.postprocessing(data)["surfaces"]
