"""A synthetic macular OCT volume whose boundaries and fluid are known exactly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from monai_ext.anatomy import DUKE_BOUNDARIES
from monai_ext.errors import InputError
from monai_ext.scan import Eye, Scan, Spacing, Surfaces

_AXIAL_UM = 3.87
_FIELD_UM = 6000.0
_SMALLEST_SHAPE = (1, 32, 16)
_RNFL, _GCIPL, _INL, _OPL, _ONL, _OS, _RPE = range(7)

# Visible bands, top down, as (layer, where in the layer the band starts, grey level on a Spectralis display).
_BANDS = (
    (_RNFL, 0.0, 140),
    (_GCIPL, 0.0, 88),
    (_GCIPL, 0.5, 99),
    (_INL, 0.0, 66),
    (_OPL, 0.0, 88),
    (_ONL, 0.0, 48),
    (_OS, 0.0, 160),
    (_OS, 0.42, 104),
    (_OS, 0.75, 128),
    (_RPE, 0.0, 176),
)
_VITREOUS, _CHOROID, _FLUID, _NOISE_FLOOR = 12.0, 92.0, 27.0, 29.0


@dataclass(frozen=True)
class _Lesion:
    """An ellipsoid: `distance` is (B-scans, A-scans) from its axis in radii, `height` is in micrometres."""

    distance: np.ndarray
    height: float

    def dome(self, power: float) -> np.ndarray:
        return self.height * np.clip(1 - self.distance**2, 0, None) ** power


def make_phantom(
    *,
    shape: tuple[int, int, int] = (49, 496, 512),
    spacing: Spacing | Sequence[float | None] | None = None,
    eye: Eye = "right",
    drusen: int = 0,
    cysts: int = 0,
    seed: int = 0,
    fovea_um: tuple[float, float] = (0.0, 0.0),
    noise: float = 1.0,
) -> tuple[Scan, Surfaces]:
    """Draw a macula as a Spectralis shows it, with B-scans running from inferior to superior.

    Args:
        shape: (B-scans, rows, A-scans). A frame too shallow for a retina gets a thinner one.
        spacing: axial, lateral and B-scan spacing in micrometres. What is left out is 3.87 axially and
            spans 6 mm otherwise, as far as the shape allows.
        eye: decides the nasal side, where the RNFL thickens: the last A-scans in a right eye.
        drusen: how many drusen lift OS-RPE off an unmoved BM.
        cysts: how many cysts swell the INL and ONL.
        seed: fixes thickness, tilt, brightness, lesions and speckle.
        fovea_um: the fovea's (x, y) from the scan centre, toward the last A-scan and toward inferior.
        noise: scales speckle and background noise; 0 draws none.

    Returns:
        The uint8 scan, and its exact `DUKE_BOUNDARIES` and fluid mask.
    """
    if len(shape) != 3 or any(size < least for size, least in zip(shape, _SMALLEST_SHAPE, strict=True)):
        raise InputError(f"phantom shape {shape} must be (B-scans, rows, A-scans) of at least {_SMALLEST_SHAPE}")
    if eye not in ("left", "right"):
        raise InputError(f"phantom eye {eye!r} must be 'left' or 'right'")
    count, rows, width = shape
    axial, lateral, step = _fill_spacing(spacing, count, width)
    rng = np.random.default_rng(seed)
    across = (np.arange(width) - (width - 1) / 2) * lateral
    down = ((count - 1) / 2 - np.arange(count)) * step
    x, y = np.meshgrid(across - fovea_um[0], down - fovea_um[1])
    nasal = x if eye == "right" else -x

    thickness = _healthy_layers(nasal, y, rng)
    _add_drusen(thickness, _lesions(x, y, drusen, rng, reach=1800, radius=(110, 330), aspect=(0.16, 0.3)))
    cavities = _lesions(x, y, cysts, rng, reach=1000, radius=(80, 260), aspect=(0.4, 0.6))
    hosts = _add_oedema(thickness, cavities)
    boundaries, rows_per_um = _place_in_frame(thickness, x, y, rows, axial, rng)
    fluid = _fluid_mask(boundaries, cavities, hosts, rows, rows_per_um)

    vessels = _vessels(nasal, y, rng)
    gain = rng.uniform(0.95, 1.2)
    image = np.empty(shape, np.uint8)
    for index in range(count):
        tissue = gain * _reflectivity(boundaries[index], fluid[index], vessels[index], axial, lateral, rng)
        image[index] = _display(tissue, noise, rng)

    positions = np.stack(np.broadcast_arrays(across[[0, -1]], down[:, None]), axis=-1)
    scan = Scan(
        image,
        Spacing(axial, lateral, step if count > 1 else None, "given"),
        eye=eye,
        eye_origin="given",
        pattern="volume" if count > 1 else "line",
        positions=positions,
    )
    return scan, Surfaces.from_labels(boundaries, DUKE_BOUNDARIES, fluid)


def _fill_spacing(
    spacing: Spacing | Sequence[float | None] | None, count: int, width: int
) -> tuple[float, float, float]:
    if not isinstance(spacing, Spacing):
        axial, lateral, step, *_ = *(() if spacing is None else spacing), None, None, None
        spacing = Spacing(axial, lateral, step)
    return (
        spacing.axial or _AXIAL_UM,
        spacing.lateral or min(_FIELD_UM / (width - 1), 150.0),
        spacing.bscan or min(_FIELD_UM / max(count - 1, 1), 2000.0),
    )


def _bell(distance: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-((distance / width) ** 2))


def _healthy_layers(nasal: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Thickness in micrometres, (layers, B-scans, A-scans), from the distances to the fovea."""
    radius = np.hypot(nasal, y)
    pit = rng.uniform(0.9, 1.15)
    outside_pit = 1 - _bell(radius, 520 * pit)
    toward_disc = 62 * _bell(np.minimum(nasal - 4200, 0), 1900)
    arcades = 26 * (1 - _bell(y, 2200)) * (1 + 0.7 * np.tanh(nasal / 2500))
    layers = np.stack(
        [
            7 + outside_pit * (13 + toward_disc + arcades),
            6 + outside_pit * (48 + 44 * _bell(radius - 1050 * pit, 1150)),
            5 + outside_pit * (23 + 12 * _bell(radius - 1050 * pit, 1100)),
            7 + (1 - _bell(radius, 330 * pit)) * (19 + 6 * _bell(radius - 900, 1200)),
            70 + 22 * _bell(radius, 1900) + 32 * _bell(radius, 480),
            33 + 11 * _bell(radius, 380),
            np.full_like(radius, 27.0),
        ]
    )
    scale = rng.uniform(0.92, 1.08, (len(layers), 1, 1))
    scale[_RPE] = 1.0  # so that the RPE layer's excess is exactly the drusen
    return layers * scale


def _lesions(
    x: np.ndarray,
    y: np.ndarray,
    count: int,
    rng: np.random.Generator,
    *,
    reach: float,
    radius: tuple[float, float],
    aspect: tuple[float, float],
) -> list[_Lesion]:
    """Scatter lesions near the fovea, each centred on an A-scan so that even a sparse volume shows it."""
    eccentricity = np.hypot(x, y).ravel()
    sites = np.flatnonzero(eccentricity <= eccentricity.min() + reach)
    lesions = []
    for site in rng.choice(sites, count):
        size = rng.uniform(*radius)
        lesions.append(_Lesion(np.hypot(x - x.flat[site], y - y.flat[site]) / size, size * rng.uniform(*aspect)))
    return lesions


def _add_drusen(thickness: np.ndarray, drusen: list[_Lesion]) -> None:
    if not drusen:
        return
    lift = np.max([druse.dome(1.5) for druse in drusen], axis=0)
    thickness[_RPE] += lift
    # The ONL gives way, so the inner retina rises less than the RPE.
    thickness[_ONL] -= 0.7 * thickness[_ONL] * np.tanh(lift / thickness[_ONL])


def _add_oedema(thickness: np.ndarray, cysts: list[_Lesion]) -> list[int]:
    """Swell the layers around the cysts, and return the layer that holds each: small ones lie in the INL."""
    hosts = [_INL if cyst.height < 60 else _ONL for cyst in cysts]
    squared = np.zeros_like(thickness)
    for cyst, host in zip(cysts, hosts, strict=True):
        squared[host] += (0.8 * cyst.height * _bell(cyst.distance, 3.2)) ** 2
    thickness += np.sqrt(squared)
    return hosts


def _place_in_frame(
    thickness: np.ndarray, x: np.ndarray, y: np.ndarray, rows: int, axial: float, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Stack the layers on a curved, tilted BM. Returns (B-scans, boundaries, A-scans) rows, and rows per um."""
    height = np.concatenate([np.cumsum(thickness[::-1], axis=0)[::-1], np.zeros_like(thickness[:1])])
    rows_per_um = min(1 / axial, 0.75 * rows / height.max())
    height *= rows_per_um
    bowl = -rng.uniform(4e-6, 1.2e-5) * (x**2 + y**2) + rng.uniform(-0.02, 0.02) * x + rng.uniform(-0.01, 0.01) * y
    bowl = (bowl - bowl.min()) * rows_per_um
    room = rows - 1 - height.max()
    bowl *= min(1.0, 0.45 * room / max(bowl.max(), 1e-9))
    bm = height.max() + rng.uniform(0.3, 0.42) * (room - bowl.max()) + bowl
    return (bm - height).transpose(1, 0, 2), rows_per_um


def _fluid_mask(
    boundaries: np.ndarray, cysts: list[_Lesion], hosts: list[int], rows: int, rows_per_um: float
) -> np.ndarray:
    fluid = np.zeros((len(boundaries), rows, boundaries.shape[2]), bool)
    for cyst, host in zip(cysts, hosts, strict=True):
        bscan, ascan = np.nonzero(cyst.distance < 1)
        top, bottom = boundaries[bscan, host, ascan], boundaries[bscan, host + 1, ascan]
        half = np.minimum(cyst.dome(0.5)[bscan, ascan] * rows_per_um, 0.85 * (bottom - top)) / 2
        middle = top + half + 0.3 * (bottom - top - 2 * half)
        fluid[bscan, :, ascan] |= np.abs(np.arange(rows) - middle[:, None]) <= half[:, None]
    return fluid


def _vessels(nasal: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How much of a vessel each A-scan crosses, 0 to 1; the fovea is avascular."""
    cover = np.zeros_like(nasal)
    for start in np.arange(-4400, 4500, 800) + rng.uniform(-300, 300, 12):
        course = start + rng.uniform(-0.4, 0.4) * y + 140 * np.sin(y / rng.uniform(350, 700) + rng.uniform(0, 6))
        cover = np.maximum(cover, rng.uniform(0.4, 1) * _bell(nasal - course, rng.uniform(18, 45)))
    return cover * (1 - _bell(np.hypot(nasal, y), 1300))


def _fill_between(edges: np.ndarray, levels: np.ndarray, rows: int) -> np.ndarray:
    """Paint (rows, A-scans) with `levels[i + 1]` below `edges[i]`, weighting each pixel by its covered area."""
    width = edges.shape[1]
    position = np.clip(edges + 0.5, 0, rows)
    row = position.astype(int)
    below = position - row
    jumps = np.diff(levels, axis=0)
    steps = np.zeros((rows + 2, width), np.float32)
    steps[0] = levels[0]
    np.add.at(steps, (row, np.arange(width)), jumps * (1 - below))
    np.add.at(steps, (row + 1, np.arange(width)), jumps * below)
    return np.cumsum(steps[:rows], axis=0)


def _reflectivity(
    boundaries: np.ndarray,
    fluid: np.ndarray,
    vessels: np.ndarray,
    axial: float,
    lateral: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """One B-scan's grey levels before noise, (rows, A-scans)."""
    rows, width = fluid.shape
    span = np.diff(boundaries, axis=0)
    bm = boundaries[-1]
    bands = [(boundaries[layer] + start * span[layer], level) for layer, start, level in _BANDS]
    elm = boundaries[_OS] - np.minimum(24 / axial, 0.4 * span[_ONL])
    bands[_OS + 1 : _OS + 1] = [(elm - 4 / axial, 84), (elm + 4 / axial, 52)]
    # A lifted RPE keeps its own thickness, over duller drusen and a thin bright BM.
    under_rpe = np.minimum(boundaries[_RPE] + 27 / axial, bm)
    bands += [(under_rpe, 92), (np.maximum(bm - 7 / axial, under_rpe), 135), (bm, 0)]
    levels = np.array([_VITREOUS, *(level for _, level in bands)])[:, None] * np.ones(width)
    levels[1:4] += 35 * vessels
    tissue = _fill_between(np.array([edge for edge, _ in bands]), levels, rows)

    row = np.arange(rows, dtype=np.float32)[:, None]
    under_bm = row - bm.astype(np.float32)
    depth = np.maximum(under_bm, 0) * np.float32(axial)
    grain = (max(int(rows * axial / 24), 2), max(int(width * lateral / 70), 2))
    texture = _stretch(rng.standard_normal(grain, np.float32), rows, width)
    choroid = 14 + (_CHOROID - 14) / (1 + (depth / 150) ** 2)
    choroid *= 1 + 0.19 * texture * np.minimum(depth / 45, 1)
    tissue *= 1 + 0.055 * texture
    tissue += choroid * np.clip(under_bm + 0.5, 0, 1)
    tissue[fluid] = _FLUID
    tissue *= 1 - (0.42 * vessels).astype(np.float32) * (row > boundaries[_INL].astype(np.float32))
    return _blur(tissue)


def _stretch(coarse: np.ndarray, rows: int, width: int) -> np.ndarray:
    """Enlarge linearly, one axis at a time, which is much faster than both at once."""
    wide = ndimage.zoom(coarse, (1, width / coarse.shape[1]), order=1, mode="nearest")
    position = np.linspace(0, len(wide) - 1, rows, dtype=np.float32)
    row = np.minimum(position.astype(int), len(wide) - 2)
    return wide[row] + np.diff(wide, axis=0)[row] * (position - row.astype(np.float32))[:, None]


def _blur(image: np.ndarray) -> np.ndarray:
    """The beam's spread: a binomial kernel along each axis."""
    padded = np.pad(image, 1, mode="edge")
    axial = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    return (axial[:, :-2] + 2 * axial[:, 1:-1] + axial[:, 2:]) / 16


def _display(tissue: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Add speckle, and detector noise on the linear signal, whose fourth root a Spectralis displays."""
    white = rng.standard_normal(tissue.shape, np.float32)
    speckle = 1 + np.float32(noise) * (0.23 * _blur(white) + 0.015 * white)
    detector = white[::-1, ::-1]
    floor = _NOISE_FLOOR**4 * (0.6 + np.float32(0.5 * noise) * (detector + np.roll(detector, 1, axis=0)))
    linear = np.square(np.square(tissue * speckle, dtype=np.float32)) + floor
    return np.sqrt(np.sqrt(np.clip(linear, 0, 255.0**4))).round().astype(np.uint8)
