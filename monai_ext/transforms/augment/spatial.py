"""Random geometry: one resampling for crop, flip, zoom, rotation, shear, tilt and curvature."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from monai.config import KeysCollection
from monai.utils import ensure_tuple_rep
from torch.nn import functional as F

from monai_ext.transforms.base import (
    BScans,
    Draw,
    RandBScanTransform,
    RandBScanTransformd,
    dictionary_form,
    like,
    plain,
)
from monai_ext.transforms.warp import fill_missing, sample_curves, sample_lines, sampling_mode


class RandGeometry(RandBScanTransform):
    """Move B-scans and their labels together. With the defaults nothing changes.

    Args:
        size: (rows, A-scans) of a crop around a random labelled A-scan; None keeps the size.
        flip: probability of a left-right flip.
        axial_zoom, lateral_zoom: ranges of magnification, drawn most often near their geometric middle.
        rotate: largest rotation in radians.
        shear: largest sideways shift per row, in A-scans.
        tilt: largest added slope, in rows per A-scan.
        curve: largest added bend, in rows at 100 A-scans from the centre.
        ripple: size in rows of the strongest slow waves in the wall, as in a dome-shaped macula. Most are far weaker.
        jitter: largest A-scan to A-scan eye motion, in rows.
        translate: largest vertical shift in rows.
        anchor: the row that stays put: the image's `centre` or `bottom`, or the `retina`, which is centred.
        pull: the largest share of the way that a crop is drawn toward the middle of the labels. Without it, half
            of a wide crop at their edge would teach nothing.
        mode: `bilinear`, `bicubic`, or `nearest` for a mask.
        prob: probability of moving each B-scan. One that is not moved is cut or padded to `size` about its centre.
    """

    def __init__(
        self,
        *,
        size: tuple[int, int] | None = None,
        flip: float = 0.0,
        axial_zoom: tuple[float, float] = (1.0, 1.0),
        lateral_zoom: tuple[float, float] = (1.0, 1.0),
        rotate: float = 0.0,
        shear: float = 0.0,
        tilt: float = 0.0,
        curve: float = 0.0,
        ripple: float = 0.0,
        jitter: float = 0.0,
        translate: float = 0.0,
        anchor: str = "centre",
        pull: float = 0.6,
        mode: str | int = "bilinear",
        prob: float = 1.0,
    ) -> None:
        super().__init__(prob=prob)
        self.mode = sampling_mode(mode)
        if anchor not in ("centre", "bottom", "retina"):
            raise ValueError(f"anchor must be centre, bottom or retina, got {anchor!r}")
        self.size, self.flip, self.zooms, self.anchor = size, flip, (axial_zoom, lateral_zoom), anchor
        self.rotate, self.shear, self.tilt, self.curve = rotate, shear, tilt, curve
        self.ripple, self.jitter, self.translate, self.pull = ripple, jitter, translate, pull

    def edit(self, scans: BScans, draw: Draw) -> BScans:
        height, width = self.size or scans.image.shape[1:]
        axial, lateral = ((draw.log_uniform(*zoom) * draw.log_uniform(*zoom)).sqrt() for zoom in self.zooms)
        lateral = lateral * (1 - 2 * draw.chance(self.flip))
        angle = draw.signed(self.rotate)
        filled = fill_missing(scans.boundaries, (scans.image.shape[1] - 1) / 2)
        source_x = self._centre(scans, draw, width / lateral.abs())
        source_y, anchored = self._anchor(scans, filled, source_x, height)
        target_y = anchored + draw.uniform(-self.translate, self.translate)

        x = torch.arange(width, device=angle.device).view(1, 1, -1) - (width - 1) / 2
        bend = draw.signed(self.tilt) * x + draw.signed(self.curve) * (x / 100) ** 2
        for size, period in ((self.ripple, 110), (self.jitter, 12)):
            if size:
                wave = F.interpolate(draw.wave(period), width, mode="linear")
                bend = bend + size * draw.uniform(0, 1) ** 8 * wave
        # Source position of the output pixel at row target_y + y: (row_0 + row_y * y, column_0 + column_y * y).
        row_0, row_y = source_y + (angle.sin() * x - bend) / axial, angle.cos() / axial
        column_0, column_y = source_x + angle.cos() * x / lateral, (draw.signed(self.shear) - angle.sin()) / lateral

        step = torch.cat((column_y, row_y), 1)
        image, fluid = sample_lines(scans, torch.cat((column_0, row_0), 1) - target_y * step, step, height, self.mode)

        # Under rotation or shear the column that a boundary comes from depends on its row: iterate.
        columns = column_0
        for _ in range(8 if self.rotate or self.shear else 0):
            rows = sample_curves(filled, columns.clamp(0, filled.shape[2] - 1))
            columns = column_0 + column_y * (rows - row_0) / row_y
        boundaries = target_y + (sample_curves(scans.boundaries, columns) - row_0) / row_y
        hidden = sample_curves(scans.hidden[:, None], column_0)[:, 0].nan_to_num(1).round()
        return BScans.of(image, boundaries, fluid, hidden, sample_curves(scans.doubt, columns).nan_to_num(0))

    def unedited(self, scans: BScans) -> BScans:
        if self.size is None:
            return scans
        more_rows, more_ascans = (new - old for new, old in zip(self.size, scans.image.shape[1:], strict=True))
        top = more_rows if self.anchor == "bottom" else more_rows // 2
        sides = (more_ascans // 2, more_ascans - more_ascans // 2)
        image, fluid = (F.pad(pixels, (*sides, top, more_rows - top)) for pixels in (scans.image, scans.fluid))
        boundaries = F.pad(scans.boundaries + top, sides, value=torch.nan)
        return BScans.of(image, boundaries, fluid, F.pad(scans.hidden, sides, value=1), F.pad(scans.doubt, sides))

    def _centre(self, scans: BScans, draw: Draw, span: torch.Tensor) -> torch.Tensor:
        """Source column (N, 1, 1) of the output's centre, for an output that covers `span` source columns."""
        middle = (scans.image.shape[2] - 1) / 2
        if self.size is None:
            return torch.full_like(span, middle)
        known = (scans.boundaries.isfinite().any(1) + scans.hidden + 1e-6).cumsum(1)
        column = (known[:, None] < draw.uniform(0, 1) * known[:, None, -1:]).sum(2, keepdim=True)
        centre = (known[:, None] < known[:, None, -1:] / 2).sum(2, keepdim=True)
        column = torch.lerp(column.float(), centre.float(), draw.uniform(0, self.pull))
        slack = (middle + 0.5 - span / 2).clamp(min=0)
        return column.clamp(middle - slack, middle + slack)

    def _anchor(
        self, scans: BScans, filled: torch.Tensor, column: torch.Tensor, height: int
    ) -> tuple[torch.Tensor | float, float]:
        """The row that stays put, in the source and in the output."""
        last = scans.image.shape[1] - 1
        if self.anchor == "bottom":
            return last, height - 1
        if self.anchor == "retina" and filled.shape[1]:
            return sample_curves(filled[:, -1:] * 0.65 + filled[:, :1] * 0.35, column), height * 0.55
        return last / 2, (height - 1) / 2


class RandGeometryd(RandBScanTransformd):
    """Dictionary form of `RandGeometry`, with one `mode` or one for each key.

    Where the first key holds one B-scan, the channels of the others, such as a one-hot mask's, all move as it does.
    """

    array_form = RandGeometry
    transform: RandGeometry

    def __init__(
        self, keys: KeysCollection = "image", *, mode: str | int | Sequence[str | int] = "bilinear", **options: Any
    ) -> None:
        super().__init__(keys, **options)
        self.modes = dict(zip(self.keys, map(sampling_mode, ensure_tuple_rep(mode, len(self.keys))), strict=True))

    def apply(self, data: Mapping[Hashable, Any], key: Hashable, seed: int, in_place: bool) -> BScans:
        self.transform.mode, move = self.modes[key], super().apply
        count = len(data[self.first_key(dict(data))])
        if len(data[key]) == count:
            return move(data, key, seed, in_place)
        if count != 1:
            raise ValueError(f"{key!r} has {len(data[key])} B-scans and the first key {count}; give each as many")
        channels = [move({**data, key: channel}, key, seed, in_place) for channel in plain(data[key]).split(1)]
        return channels[0]._replace(image=like(data[key], torch.cat([moved.image for moved in channels])))


class AddMirrored(RandBScanTransform):
    """Follow a batch by its left-right mirror images, so that costly edits serve twice under different noise."""

    def __init__(self) -> None:
        super().__init__()

    def edit(self, scans: BScans, draw: Draw) -> BScans:
        return BScans(*(torch.cat((part, part.flip(-1))) for part in scans))


AddMirroredd = dictionary_form(AddMirrored)
