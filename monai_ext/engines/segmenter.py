"""The one path from a `Scan` to `Surfaces`, behind every way in."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from monai.inferers import Inferer

from monai_ext.engines.hardware import pick_device
from monai_ext.engines.weights import load_weights
from monai_ext.errors import root_cause
from monai_ext.methods import Method
from monai_ext.networks.blocks import fold_norms
from monai_ext.scan import Scan, Surfaces


class Segmenter:
    """A bundle's preprocessing, network, inferer and postprocessing, as one call.

    Args:
        checkpoint: weights to load; None uses the network as it is.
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
    ) -> None:
        self.preprocessing, self.inferer, self.postprocessing = preprocessing, inferer, postprocessing
        self.device, self.checkpoint = pick_device(device), checkpoint
        if checkpoint is not None:
            load_weights(network, checkpoint)
        self.use(network)

    def use(self, network: Method) -> None:
        """Take a copy of the network, made fast for inference."""
        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        fold_norms(self.network)
        self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, scan: Scan) -> Surfaces:
        return self._run(scan)

    def _run(self, scan: Scan, **hints: Any) -> Surfaces:
        with root_cause():
            data = self.preprocessing({"image": scan, **hints})
        data["pred"] = self.inferer(data.pop("image").to(self.device), self.network)
        return self.postprocessing(data)["surfaces"]
