"""The one path from a `Scan` to `Surfaces`, behind every way in."""

import copy
from collections.abc import Callable, Sequence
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


USUAL_THICKNESS = (48, 110)
"""Rows at the model's spacing between which the thinner part of nearly every retina lies."""


def _plausible(result: Surfaces, guess: float) -> bool:
    """Whether a result is mostly reliable and, if it spans the whole retina, of a usual thickness."""
    if result.reliable.mean() < 0.6:
        return False
    if "retina" not in (spans := layers(result.names)):
        return True
    top, bottom = (result.boundaries[:, index][result.reliable] for index in spans["retina"])
    return USUAL_THICKNESS[0] <= guess * np.quantile(bottom - top, 0.25) <= USUAL_THICKNESS[1]


class Segmenter:
    """A bundle's preprocessing, network, inferer and postprocessing, as one call.

    Args:
        checkpoint: weights to load; None uses the network as it is.
        axial_guesses: multiples of the model's axial spacing to try on a scan whose own is unknown, when the
            result at the model's spacing is doubtful.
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
        axial_guesses: Sequence[float] = (),
    ) -> None:
        self.preprocessing, self.inferer, self.postprocessing = preprocessing, inferer, postprocessing
        self.device, self.checkpoint = pick_device(device), checkpoint
        self.axial_guesses = axial_guesses
        if checkpoint is not None:
            load_weights(network, checkpoint)
        self.use(network)

    def use(self, network: Method) -> None:
        """Take a copy of the network, made fast for inference."""
        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        fold_norms(self.network)
        self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, scan: Scan) -> Surfaces:
        if scan.spacing.axial or not self.axial_guesses:
            return self._run(scan)
        # The scale is guessed only to resample by; it is never reported as a spacing.
        count = len(scan.image)
        probe = replace(scan, image=scan.image[np.unique(np.arange(1, 4) * count // 4)], positions=None)
        results = {1.0: self._run(probe)}
        if not _plausible(results[1.0], 1.0):
            results.update({guess: self._run(probe, axial_guess=guess) for guess in self.axial_guesses})
        candidates = [guess for guess, result in results.items() if _plausible(result, guess)] or [1.0]
        best = min(candidates, key=lambda guess: guess * np.median(results[guess].sigma.mean(1)))
        return results[best] if len(probe.image) == count else self._run(scan, axial_guess=best)

    def _run(self, scan: Scan, **hints: Any) -> Surfaces:
        with root_cause():
            data = self.preprocessing({"image": scan, **hints})
        data["pred"] = self.inferer(data.pop("image").to(self.device), self.network)
        return self.postprocessing(data)["surfaces"]
