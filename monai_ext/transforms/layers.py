"""Random changes to normal anatomy, and the base class of every edit that works from the labels.

Sizes are in pixels and suit a spacing near 4 um axially and 11 um laterally.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from monai_ext.anatomy import DUKE_BOUNDARIES
from monai_ext.transforms.base import BScans, Draw, RandBScanTransform, dictionary_form, send
from monai_ext.transforms.warp import fill_missing, ramps, stretch


class RandAnatomyTransform(RandBScanTransform):
    """An edit guided by labelled boundaries. It does nothing to data that lacks one it `needs`.

    Args:
        names: the boundaries' names, top down.
        prob: probability of editing each B-scan.
    """

    needs: tuple[str, ...] = ()

    def __init__(self, *, names: Sequence[str] = DUKE_BOUNDARIES, prob: float = 1.0) -> None:
        super().__init__(prob=prob if len(names) > 1 and set(self.needs) <= set(names) else 0.0)
        self.names = list(names)

    def lines(self, scans: BScans) -> Tensor:
        """The boundaries, complete and in order, (N, K, A-scans)."""
        if scans.boundaries.shape[1] != len(self.names):
            raise ValueError(f"{scans.boundaries.shape[1]} boundaries for the names {self.names}; pass `names`")
        # A boundary with no label at all lies on the one above it.
        return fill_missing(scans.boundaries, 0.0).cummax(1).values

    def needed(self, scans: BScans) -> list[Tensor]:
        """Each boundary in `needs`, (N, 1, A-scans)."""
        lines = self.lines(scans)
        return [lines[:, self.names.index(name), None] for name in self.needs]


def dome(scans: BScans, draw: Draw, half_width: Tensor, power: float | Tensor = 2.0) -> Tensor:
    """A bump of height 1 at a random A-scan, (N, 1, A-scans); a larger `power` flattens its top."""
    centre = draw.uniform(0.12, 0.88) * scans.image.shape[2]
    # The clamp keeps the tails clear of denormal floats, which are very slow.
    return torch.exp(-(((scans.x - centre).abs() / half_width) ** power).clamp(max=20))


def between(y: Tensor, top: Tensor, bottom: Tensor) -> Tensor:
    """The share of each pixel that lies between two boundaries."""
    return ((y + 0.5).minimum(bottom) - (y - 0.5).maximum(top)).clamp(0, 1)


def line(y: Tensor, row: Tensor, half_width: float | Tensor) -> Tensor:
    """A soft line of height 1 along `row`."""
    return (1 - ((y - row) / half_width) ** 2).clamp(min=0) ** 2


def level(scans: BScans, top: Tensor, bottom: Tensor) -> Tensor:
    """Mean intensity between two boundaries in the labelled A-scans, (N, 1, 1)."""
    weight = between(scans.y, top, bottom) * (scans.boundaries.isfinite().any(1, keepdim=True) + 1e-3)
    return (scans.image * weight).sum((1, 2), keepdim=True) / weight.sum((1, 2), keepdim=True).clamp(min=1e-3)


class RandLayerThickness(RandAnatomyTransform):
    """Thin and thicken each layer along the scan, and sometimes sink a healthy foveal pit."""

    def edit(self, scans: BScans, draw: Draw) -> BScans:
        lines = self.lines(scans)
        thickness = lines.diff(dim=1)
        tops = self.names[:-1]
        spread = send([[{"ILM": 1.8, "IS-OS": 0.6, "OS-RPE": 0.5}.get(top, 1.0)] for top in tops], lines.device)
        factor = torch.exp(spread * (draw.signed(0.6, len(tops)) + 0.13 * draw.wave(70, len(tops))))
        if "OPL-ONL" in tops:
            outer = tops.index("OPL-ONL")
            pit = draw.chance(0.35) * draw.uniform(0.8, 1.05).clamp(max=1) * dome(scans, draw, draw.uniform(20, 55))
            factor[:, :outer] *= 1 - pit
            factor[:, outer : outer + 2] *= 1 + pit * draw.uniform(0.1, 0.7)
        extra = thickness * (factor - 1)
        # A layer grows in its middle, so that its edges stay sharp.
        inset = 0.2 * thickness * (extra > 0)
        return stretch(scans, lines[:, :-1] + inset, lines[:, 1:] - inset, extra)


class RandLayerContrast(RandAnatomyTransform):
    """Brighten and dim each layer, the vitreous and the choroid, as wavelength, focus and beam angle do."""

    def edit(self, scans: BScans, draw: Draw) -> BScans:
        lines = self.lines(scans)
        # Gains change between the layers' middles: a step at a label would give the label away.
        middles = torch.cat((lines[:, :1] - 6, (lines[:, 1:] + lines[:, :-1]) / 2, lines[:, -1:] + 8), 1)
        count = middles.shape[1]
        gain = 1 + draw.signed(0.3, count) + 0.06 * draw.wave(50, count)
        gain[:, -1:] *= draw.uniform(0.8, 1.4)
        gains = gain[:, :1] + ramps(scans.y, middles[:, :-1], middles.diff(dim=1), gain.diff(dim=1))
        return scans._replace(image=scans.image * gains)


class RandVessels(RandAnatomyTransform):
    """Add bright vessels in the inner retina and the shadows that they cast."""

    needs = ("ILM", "BM")

    def edit(self, scans: BScans, draw: Draw) -> BScans:
        ilm, bm = self.needed(scans)
        centres, widths = draw.uniform(0, scans.image.shape[2], 4), draw.log_uniform(2, 11, 4)
        vessels = (draw.chance(0.7, 4) * draw.uniform(0.3, 1, 4) * line(scans.x, centres, widths)).amax(1, keepdim=True)
        depth = ilm + (bm - ilm) * draw.uniform(0.12, 0.3)
        shadow = 1 - draw.uniform(0.3, 0.75) * vessels * ((scans.y - depth) / 20).clamp(0, 1)
        return scans._replace(image=scans.image * shadow + draw.uniform(0, 0.25) * vessels * line(scans.y, depth, 9))


RandLayerThicknessd = dictionary_form(RandLayerThickness)
RandLayerContrastd = dictionary_form(RandLayerContrast)
RandVesselsd = dictionary_form(RandVessels)
