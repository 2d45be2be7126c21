"""Random batches of examples."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.transforms import Randomizable
from torch import Tensor
from torch.nn import functional as F

from monai_ext.data.examples import FLUID_SCALE, Example, LoadLabelledd, StoredExample
from monai_ext.transforms.base import BScans, send

__all__ = ["LoadLabelledd", "RandomBatches", "make_batch"]  # Bundles name `LoadLabelledd` here.


def make_batch(examples: list[Example], transform: Callable, device: torch.device) -> BScans:
    """Stack examples, padding the smaller ones, and transform them on the device. Unlabelled fluid is -1."""
    rows, width = (8 * -(-max(example.image.shape[axis] for example in examples) // 8) for axis in (0, 1))

    def stack(parts: list[Tensor], fill: float, *, full: int | None = None) -> Tensor:
        """With `full`, the parts are pixels and that value becomes 1."""
        # Rows are added at the top, as flattened scans line up at the bottom.
        pads = [(0, width - part.shape[-1], *((rows - len(part), 0) if full else ())) for part in parts]
        padded = [F.pad(part, pad, value=fill) if any(pad) else part for part, pad in zip(parts, pads, strict=True)]
        stacked = send(torch.stack(padded), device)
        return stacked.float().mul_(1 / full) if full else stacked

    masks = [torch.zeros_like(e.image, dtype=torch.int8) if e.fluid is None else e.fluid for e in examples]
    data = transform(
        {
            "image": stack([example.image for example in examples], 0, full=255),
            "boundaries": stack([example.boundaries + rows - len(example.image) for example in examples], torch.nan),
            "fluid": stack(masks, 0, full=FLUID_SCALE),
            "hidden": stack([example.hidden for example in examples], 1),
            "doubt": stack([example.doubt for example in examples], 0),
            "in_place": True,
        }
    )
    batch = BScans.of(*(data.get(key) for key in BScans._fields))
    for index, example in enumerate(examples):
        if example.fluid is None:
            batch.fluid[index :: len(examples)] = -1  # A transform may have repeated the batch.
    return batch


class RandomBatches(Randomizable):
    """An endless stream of augmented batches, drawn from `examples` with replacement.

    Args:
        weights: how often each source is drawn from, whatever its size; 1 for a source that is not named.
    """

    def __init__(
        self,
        examples: Sequence[Example | StoredExample],
        augmentation: Any,
        batch_size: int,
        device: torch.device,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        self.augmentation, self.batch_size, self.device, self.weights = augmentation, batch_size, device, weights or {}
        self.use(examples)

    def use(self, examples: Sequence[Example | StoredExample]) -> None:
        """Draw from these from now on."""
        sizes = Counter(example.source for example in examples)
        chances = np.array([self.weights.get(example.source, 1.0) / sizes[example.source] for example in examples])
        self.examples, self._chances = examples, chances / chances.sum()

    def set_random_state(self, seed: int | None = None, state: np.random.RandomState | None = None) -> RandomBatches:
        super().set_random_state(seed, state)
        self.augmentation.set_random_state(self.R.randint(2**31))
        return self

    def __iter__(self) -> Iterator[BScans]:
        while True:
            chosen = self.R.choice(len(self.examples), self.batch_size, p=self._chances)
            examples = [self.examples[index].load() for index in chosen]
            # Crops would be spent on the padding of the narrower ones.
            width = min(example.image.shape[1] for example in examples)
            yield make_batch([self._narrowed(example, width) for example in examples], self.augmentation, self.device)

    def _narrowed(self, example: Example, width: int) -> Example:
        """`width` A-scans around a random labelled one."""
        centre = self.R.choice(np.flatnonzero(example.boundaries.isfinite().any(0) | (example.hidden > 0)))
        start = int(np.clip(centre - width // 2, 0, example.image.shape[1] - width))
        return example.columns(start, start + width)
