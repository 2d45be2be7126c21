"""A bundle's fast model: graphs that were exported from its torch modules, run by ONNX Runtime on a CPU."""

import hashlib
import json
import threading
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from monai_ext.inference.band import find_band, is_clear_of_cuts
from monai_ext.inference.mapping import Estimate, GridMapping, ModelGrid
from monai_ext.inference.padding import remove_padding, unit_range
from monai_ext.inference.windows import in_windows
from monai_ext.io.files import atomic_write
from monai_ext.scan import Scan, Surfaces

FORMAT_VERSION = 1
DESCRIPTION = "fast.json"
NORMALISER, NETWORK = "fast_normaliser.onnx", "fast_network.onnx"
FILES = (NORMALISER, NETWORK, DESCRIPTION)
"""A fast model's files, which lie beside the weights."""


class Graph:
    """An ONNX graph with the one input `image`. It starts on first use, and each call runs on its caller's thread."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._session: Any = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Graph, (self.content,)  # A worker process starts a session of its own.

    def __call__(self, image: np.ndarray) -> dict[str, np.ndarray]:
        with self._lock:
            self._session = self._session or self._start()
        values = self._session.run(None, {"image": image})
        return {output.name: value for output, value in zip(self._session.get_outputs(), values, strict=True)}

    def _start(self) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # For Windows' own tracing, which ORT_DISABLE_TELEMETRY leaves on.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # A B-scan on each core is faster than all cores on one.
        options.enable_mem_pattern = False  # It would keep a plan for every size of band.
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self.content, options, providers=["CPUExecutionProvider"])


@dataclass(eq=False)
class FastModel:
    """A `Backend` that needs no torch.

    Attributes:
        normaliser: from a (1, rows, A-scans) B-scan on the model's grid to the `normalised` one.
        network: from a normalised B-scan, or any part of one, to its calibrated `Estimate`.
        crops: whether the network is given only the rows that hold signal.
    """

    normaliser: Graph
    network: Graph
    grid: ModelGrid
    names: tuple[str, ...]
    lesion_names: tuple[str, ...]
    crops: bool
    part_pixels: int = field(default=1, init=False)

    @classmethod
    def load(cls, folder: Path, digest: str) -> Self | None:
        """The fast model in a bundle's `models` folder, if it is whole and was made from the model with `digest`."""
        try:
            about = json.loads((folder / DESCRIPTION).read_bytes())
            if about["format_version"] != FORMAT_VERSION or about["model_digest"] != digest:
                return None
            graphs = {name: (folder / name).read_bytes() for name in (NORMALISER, NETWORK)}
            if about["sha256"] != _hashes(graphs):
                return None
            return cls(
                normaliser=Graph(graphs[NORMALISER]),
                network=Graph(graphs[NETWORK]),
                grid=ModelGrid(tuple(about["grid"]["spacing"]), about["grid"]["tolerance"]),
                names=tuple(about["names"]),
                lesion_names=tuple(about["lesion_names"]),
                crops=about["crops"],
            )
        except OSError, ValueError, KeyError, TypeError:
            return None

    def save(self, folder: Path, digest: str, notes: Mapping[str, Any]) -> None:
        """Write the fast model of the model with `digest`. `notes` are kept in its description, for people."""
        graphs = {NORMALISER: self.normaliser.content, NETWORK: self.network.content}
        about = {
            "format_version": FORMAT_VERSION,
            "model_digest": digest,
            "sha256": _hashes(graphs),
            "grid": asdict(self.grid),
            "names": self.names,
            "lesion_names": self.lesion_names,
            "crops": self.crops,
            **notes,
        }
        for name, content in {**graphs, DESCRIPTION: f"{json.dumps(about, indent=2)}\n".encode()}.items():
            with atomic_write(folder / name) as temporary:
                temporary.write_bytes(content)

    def normalised(self, scan: Scan, axial_guess: float = 1.0) -> tuple[np.ndarray, GridMapping]:
        """A scan of one B-scan as the network takes it, and the way back."""
        mapping = self.grid.mapping(scan.geometry, axial_guess)
        image = mapping.images_to_model(remove_padding(unit_range(scan.image)))
        return self.normaliser(image)["normalised"], mapping

    def segment_part(self, scan: Scan, axial_guess: float) -> Surfaces:
        """Segment a scan of one B-scan."""
        image, mapping = self.normalised(scan, axial_guess)
        estimate = in_windows(self._on_band if self.crops else self.network, image, np.concatenate)
        return mapping.to_surfaces(estimate, self.names, self.lesion_names)

    def _on_band(self, image: np.ndarray) -> Estimate:
        rows = image.shape[1]
        band = find_band(image[0])
        estimate = self.network(image[:, band])
        estimate["boundaries"] += band.start
        if not is_clear_of_cuts(estimate["boundaries"], band, rows):
            return self.network(image)
        if "lesions" in estimate:
            estimate["lesions"] = np.pad(estimate["lesions"], ((0, 0), (band.start, rows - band.stop), (0, 0)))
        return estimate


def _hashes(graphs: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in graphs.items()}
