"""What the random transforms share: a batch of labelled B-scans, random draws, and the dictionary form.

Images are (B-scans, rows, A-scans). That is channel-first to MONAI, so one B-scan, a volume and a training
batch all pass through the same code, and each B-scan gets its own random parameters.
"""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import MapTransform, Randomizable, RandomizableTransform
from monai.utils import convert_to_tensor
from torch import Tensor
from torch.nn import functional as F


class BScans(NamedTuple):
    """B-scans with their labels, all float32.

    Attributes:
        image: (N, rows, A-scans) in [0, 1].
        boundaries: (N, boundaries, A-scans) rows, NaN where unlabelled.
        fluid: (N, rows, A-scans), the share of each pixel that is fluid; negative where it is not known.
        hidden: (N, A-scans), 1 where there are no layers to find.
        doubt: like `boundaries`, the rows by which a label may be off; 0 for a line that was drawn.
        boundaries_sdf: (N, boundaries, rows, A-scans), the target that `SignedDistanced` made after the last move;
            with no boundaries if it did not run.
    """

    image: Tensor
    boundaries: Tensor
    fluid: Tensor
    hidden: Tensor
    doubt: Tensor
    boundaries_sdf: Tensor

    @classmethod
    def of(
        cls,
        image: Any,
        boundaries: Any = None,
        fluid: Any = None,
        hidden: Any = None,
        doubt: Any = None,
        boundaries_sdf: Any = None,
    ) -> Self:
        """Convert arrays to plain tensors, with empty labels for those not given."""
        image = plain(image)
        if image.ndim != 3:
            raise ValueError(f"expected an image of (B-scans, rows, A-scans), got {tuple(image.shape)}; add an axis")
        count, _, width = image.shape
        rows = image.new_empty(count, 0, width) if boundaries is None else plain(boundaries).reshape(count, -1, width)
        return cls(
            image,
            rows,
            torch.zeros_like(image) if fluid is None else plain(fluid),
            image.new_zeros(count, width) if hidden is None else plain(hidden),
            torch.zeros_like(rows) if doubt is None else plain(doubt).reshape(rows.shape),
            image.new_empty(count, 0, 1, 1) if boundaries_sdf is None else plain(boundaries_sdf),
        )

    @property
    def y(self) -> Tensor:
        """Row of each pixel, (1, rows, 1)."""
        return torch.arange(self.image.shape[1], device=self.image.device, dtype=torch.float32).view(1, -1, 1)

    @property
    def x(self) -> Tensor:
        """Column of each pixel, (1, 1, A-scans)."""
        return torch.arange(self.image.shape[2], device=self.image.device, dtype=torch.float32).view(1, 1, -1)

    def hide(self, columns: Tensor) -> Self:
        """Mark A-scans, bool (N, 1, A-scans), as having no layers, and drop their boundaries."""
        return self._replace(
            boundaries=self.boundaries.masked_fill(columns, torch.nan), hidden=self.hidden.masked_fill(columns[:, 0], 1)
        )


def plain(array: Any) -> Tensor:
    """A float32 tensor without MONAI's metadata, which would slow every operation."""
    if type(array) is Tensor:
        return array.float()
    return convert_to_tensor(array, dtype=torch.float32, track_meta=False, wrap_sequence=True)


def like(source: Any, values: Tensor) -> Tensor:
    """Plain `values` with the metadata of `source`, if that is a `MetaTensor`."""
    return MetaTensor(values).copy_meta_from(source) if isinstance(source, MetaTensor) else values


def send(values: Any, device: torch.device | str) -> Tensor:
    """Copy values from the host without making it wait for a card."""
    tensor = torch.as_tensor(values)
    return (tensor.pin_memory() if torch.device(device).type == "cuda" else tensor).to(device, non_blocking=True)


@lru_cache(4)
def _noise(bits: int, device: torch.device) -> Tensor:
    """2 ** bits Gaussian numbers. Copying a random run of them is many times quicker than drawing afresh."""
    return send(torch.randn(2**bits, generator=torch.Generator().manual_seed(0)), device)


class Draw:
    """Random parameters for a batch, shaped (N, count, 1) to broadcast over each B-scan."""

    def __init__(self, state: np.random.RandomState, image: Tensor) -> None:
        self._count, self._rows, self._width = image.shape
        self._state, self._device = state, image.device

    def _send(self, values: np.ndarray) -> Tensor:
        return send(torch.from_numpy(values.astype(np.float32)), self._device)

    def uniform(self, low: float, high: float, count: int = 1) -> Tensor:
        return self._send(self._state.uniform(low, high, (self._count, count, 1)))

    def log_uniform(self, low: float, high: float, count: int = 1) -> Tensor:
        return self._send(np.exp(self._state.uniform(np.log(low), np.log(high), (self._count, count, 1))))

    def signed(self, limit: float, count: int = 1) -> Tensor:
        """Within +-limit, and more often small than large."""
        return self._send(limit * self._state.triangular(-1, 0, 1, (self._count, count, 1)))

    def chance(self, prob: float, count: int = 1) -> Tensor:
        """1 with probability `prob`, else 0."""
        return self._send(self._state.random_sample((self._count, count, 1)) < prob)

    def wave(self, period: float, count: int = 1) -> Tensor:
        """(N, count, A-scans) smooth noise of about unit size that changes over `period` A-scans."""
        knots = self._send(self._state.standard_normal((self._count, count, 1, int(self._width / period) + 2)))
        return F.interpolate(knots, (1, self._width), mode="bicubic")[:, :, 0]

    def grain(self) -> tuple[float, float]:
        """A size of speckle in rows and A-scans, the same for the whole batch."""
        return self._state.uniform(1, 3), self._state.uniform(1, 1.7)

    def field(self, rows: float = 1, ascans: float = 1) -> Tensor:
        """(N, rows, A-scans) Gaussian noise with grains of the given size in pixels."""
        size = (self._rows, self._width)
        coarse = (max(1, round(size[0] / rows)), max(1, round(size[1] / ascans)))
        length = coarse[0] * coarse[1]
        pool = _noise(max(21, length.bit_length() + 1), self._device)
        starts = self._state.randint(len(pool) - length, size=self._count).tolist()
        noise = torch.stack([pool[start : start + length] for start in starts]).view(-1, 1, *coarse)
        return (noise if coarse == size else F.interpolate(noise.mul_(1.4), size, mode="bilinear"))[:, 0]


class RandBScanTransform(RandomizableTransform):
    """Applies `edit` to each B-scan with probability `prob`, all chosen B-scans at once."""

    def __init__(self, *, prob: float = 1.0) -> None:
        super().__init__(prob=prob)

    def edit(self, scans: BScans, draw: Draw) -> BScans:
        raise NotImplementedError

    def unedited(self, scans: BScans) -> BScans:
        """What becomes of the B-scans that are not chosen."""
        return scans

    def __call__(
        self,
        image: Any,
        boundaries: Any = None,
        fluid: Any = None,
        hidden: Any = None,
        doubt: Any = None,
        *,
        in_place: bool = False,
    ) -> BScans:
        """The edited B-scans; a `MetaTensor` stays one. `in_place` lets the inputs be overwritten, to save a copy."""
        given = (image, boundaries, fluid, hidden, doubt, None)
        return BScans(*map(like, given, self._edit_some(BScans.of(*given), in_place), strict=True))

    def _edit_some(self, scans: BScans, in_place: bool) -> BScans:
        chosen = np.flatnonzero(self.R.random_sample(len(scans.image)) < self.prob)
        if len(chosen) == len(scans.image):
            return self.edit(scans, Draw(self.R, scans.image))
        if not len(chosen):
            return self.unedited(scans)
        index = send(chosen, scans.image.device)
        before = BScans(*(part.index_select(0, index) for part in scans))
        after = self.edit(before, Draw(self.R, before.image))
        parts = zip(self.unedited(scans), before, after, strict=True)
        put = Tensor.index_copy_ if in_place else Tensor.index_copy
        return BScans(*(whole if new is old else put(whole, 0, index, new) for whole, old, new in parts))


class RandBScanTransformd(Randomizable, MapTransform):
    """Dictionary form of a `RandBScanTransform`: every key gets the same edit, and the labels move with it.

    Data that holds `in_place: True` may be overwritten.

    Args:
        keys: the images.
        label_keys: where the boundaries, the fluid mask, the hidden A-scans and the doubt are; each may be absent.
        **options: those of the array form.
    """

    array_form: type[RandBScanTransform]

    def __init__(
        self,
        keys: KeysCollection = "image",
        *,
        label_keys: Sequence[str] = ("boundaries", "fluid", "hidden", "doubt"),
        allow_missing_keys: bool = False,
        **options: Any,
    ) -> None:
        MapTransform.__init__(self, keys, allow_missing_keys)
        self.label_keys = label_keys
        self.transform = self.array_form(**options)
        self.transform.set_random_state(0)  # A generator of its own, as MONAI's default is shared by all.

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        result = dict(data)
        seed = self.R.randint(2**31)
        in_place = data.get("in_place", False) and len(self.keys) == 1
        for key in self.key_iterator(data):
            result[key], *labels = self.apply(data, key, seed, in_place)
            for name, label in zip(self.label_keys, labels, strict=False):
                if data.get(name) is not None:
                    result[name] = label[0] if label.ndim > data[name].ndim else label
        return result

    def apply(self, data: Mapping[Hashable, Any], key: Hashable, seed: int, in_place: bool) -> BScans:
        """Edit the image under `key` and the labels, with the parameters that `seed` gives."""
        self.transform.R.seed(seed)
        return self.transform(data[key], *(data.get(name) for name in self.label_keys), in_place=in_place)


def dictionary_form(array_form: type[RandBScanTransform]) -> Any:
    """Make the `Xd` class of a random transform `X`."""
    doc = f"Dictionary form of `{array_form.__name__}`; see `RandBScanTransformd` for the keys."
    members = {"array_form": array_form, "__doc__": doc, "__module__": array_form.__module__}
    return type(f"{array_form.__name__}d", (RandBScanTransformd,), members)
