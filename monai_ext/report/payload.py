"""The numbers from which the browser draws a report; scan.js decodes them. Arrays are little-endian base64."""

import base64
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageColor

from monai_ext.analysis import Analysis
from monai_ext.analysis.regions import ETDRS_RADII_UM, sides
from monai_ext.anatomy import layers
from monai_ext.raster import Grid, is_volume
from monai_ext.report import style
from monai_ext.report.render import png_url
from monai_ext.scan import Surfaces

_MAP_PIXELS = 200
_MISSING = 0xFFFF
_SIGMA_STEPS = 32
_HEIGHT_STEPS = 16
_SECTORS = 9


class BScanSurfaces(NamedTuple):
    """What is drawn on one B-scan: the arrays of `Surfaces` without their first axis."""

    boundaries: np.ndarray
    sigma: np.ndarray
    boundary_reliable: np.ndarray
    no_layers: np.ndarray
    lesions: np.ndarray | None

    @classmethod
    def of(cls, surfaces: Surfaces, index: int) -> BScanSurfaces:
        """Views of B-scan `index`."""
        return cls(
            boundaries=surfaces.boundaries[index],
            sigma=surfaces.sigma[index],
            boundary_reliable=surfaces.boundary_reliable[index],
            no_layers=surfaces.no_layers[index],
            lesions=None if surfaces.lesions is None else surfaces.lesions[index],
        )


def payload(
    surfaces: Surfaces, analysis: Analysis, shown: np.ndarray, columns: int, mask_bytes: float
) -> dict[str, Any]:
    """Everything but the B-scans' pictures.

    Args:
        shown: the B-scans that the page holds.
        columns: how many A-scans of each it holds.
        mask_bytes: the most that one B-scan's fluid may take.
    """
    count, rows, width = analysis.geometry.shape
    ascans = np.linspace(0, width - 1, columns).round().astype(int)
    chosen = np.ix_(shown, ascans)
    axial = analysis.geometry.spacing.axial
    return {
        "count": count,
        "rows": rows,
        "width": width,
        "columns": columns,
        "shown": shown.tolist(),
        "first": first_bscan(analysis),
        "fovea": analysis.fovea if analysis.fovea_origin != "centre" else None,
        "axial": axial and float(axial),
        "lateral": _lateral(analysis),
        "names": surfaces.names,
        "colours": style.boundary_colours(surfaces.names),
        "unreliableColour": style.UNRELIABLE_COLOUR,
        "noLayersColour": style.NO_LAYERS_COLOUR,
        "ramps": style.RAMPS,
        "retinaRange": style.RETINA_RANGE_UM,
        "missing": _MISSING,
        "rowSteps": _row_steps(rows),
        "sigmaSteps": _SIGMA_STEPS,
        "heightSteps": _HEIGHT_STEPS,
        "bscans": [
            coded_bscan(BScanSurfaces.of(surfaces, index), surfaces.lesion_names, rows, ascans, mask_bytes)
            for index in shown
        ],
        "layers": list(_layers(surfaces, analysis, chosen)),
        "lesions": {
            name: {
                "colour": colour,
                "ramp": style.lesion_ramp(colour),
                "onBm": name in style.ELEVATION_COLOURS,
                "heights": _heights(analysis.lesion_maps[name][chosen]),
            }
            for name, colour in lesion_colours(surfaces, analysis).items()
        },
        "map": _map(analysis, shown, columns) if is_volume(analysis.geometry) and analysis.maps else None,
    }


def first_bscan(analysis: Analysis) -> int:
    """The B-scan on which the report opens."""
    return round(analysis.fovea[0]) if analysis.fovea else analysis.geometry.shape[0] // 2


def lesion_colours(surfaces: Surfaces, analysis: Analysis) -> dict[str, str]:
    """The kinds of lesion that were looked for in this scan, each with its colour."""
    colours = style.fluid_colours(surfaces.lesion_names) | style.ELEVATION_COLOURS
    return {name: colour for name, colour in colours.items() if name in analysis.lesion_maps}


def coded_bscan(
    bscan: BScanSurfaces, lesion_names: Sequence[str], rows: int, ascans: Any = np.s_[:], mask_bytes: float = np.inf
) -> dict[str, Any]:
    """The lines at these `ascans` of a B-scan that is `rows` deep, and its fluid."""
    boundaries, sigma = bscan.boundaries[:, ascans], bscan.sigma[:, ascans]
    row_codes = (boundaries.clip(-rows, 2 * rows) + rows) * _row_steps(rows)
    # The square root keeps small sigmas fine in one byte; 0 is none.
    sigma_codes = np.where(sigma >= 0, (np.sqrt(np.abs(sigma)) * _SIGMA_STEPS).clip(1, 255), 0)
    return {
        "rows": _pack(np.where(np.isfinite(boundaries), np.rint(row_codes), _MISSING), "<u2"),
        "sigma": _pack(np.rint(sigma_codes), "u1"),
        "reliable": _bits(bscan.boundary_reliable[:, ascans]),
        "noLayers": _bits(bscan.no_layers[ascans]),
        "fluid": None if bscan.lesions is None else _fluid(bscan.lesions, lesion_names, mask_bytes),
    }


def _row_steps(rows: int) -> float:
    """A boundary may lie outside the frame, so its code spans one frame above it and one below."""
    return (_MISSING - 1) / (3 * rows)


def _fluid(lesions: np.ndarray, names: Sequence[str], budget: float) -> dict[str, Any] | None:
    """The box around a B-scan's fluid, and a picture of it in about `budget` bytes; None if there is no fluid."""
    picture = Image.fromarray(lesions)
    box = picture.getbbox()
    if box is None:
        return None
    picture = picture.crop(box)
    colours = ["black", *style.fluid_colours(names).values()]
    picture.putpalette([channel for colour in colours for channel in ImageColor.getrgb(colour)])
    place = {"left": box[0], "top": box[1], "width": picture.width, "rows": picture.height}
    while len(url := png_url(picture)) * 3 / 4 > budget and max(picture.size) > 1:
        picture = picture.resize([(side + 1) // 2 for side in picture.size])
    return {"src": url, **place}


def _layers(surfaces: Surfaces, analysis: Analysis, chosen: tuple[np.ndarray, ...]) -> Iterator[dict[str, Any]]:
    """Each layer's two boundaries, what lies between them and is not counted, and its ETDRS figures."""
    unit = "um" if analysis.geometry.spacing.axial else "px"
    for name, (top, bottom) in layers(surfaces.names).items():
        lesions = surfaces.boundaries[:, bottom] - surfaces.boundaries[:, top] - analysis.maps[name].thickness
        sectors = [row for row in analysis.measurements if row.layer == name][:_SECTORS]
        yield {
            "name": name,
            "top": top,
            "bottom": bottom,
            "lesions": _heights(lesions[chosen]),
            "sectors": {kind: [getattr(row, f"{kind}_{unit}") for row in sectors] for kind in ("thickness", "sigma")},
        }


def _lateral(analysis: Analysis) -> float | None:
    lateral = analysis.geometry.spacing.lateral if analysis.grid is None else analysis.grid.lateral().mean()
    return lateral and float(lateral)


def _map(analysis: Analysis, shown: np.ndarray, columns: int) -> dict[str, Any]:
    """Which A-scans each pixel of the square map shows. Points and lengths are shares of its side."""
    count, _, width = analysis.geometry.shape
    grid = analysis.grid or Grid.regular(count, width, (count - 1) / (width - 1), -1, "unknown")
    low, high = grid.bounds()
    centre = analysis.centre
    if centre is not None:
        low, high = np.minimum(low, centre - ETDRS_RADII_UM[-1]), np.maximum(high, centre + ETDRS_RADII_UM[-1])
    side = 1.01 * (high - low).max()
    corner = (low + high - side) / 2
    steps = (np.arange(_MAP_PIXELS) + 0.5) / _MAP_PIXELS * side
    lookup = Grid(grid.ends[shown], columns, grid.orientation).locate(*np.meshgrid(*(corner[:, None] + steps)))
    etdrs = None
    if centre is not None:
        etdrs = {"centre": ((centre - corner) / side).tolist(), "radii": (np.array(ETDRS_RADII_UM) / side).tolist()}
    return {
        "pixels": _MAP_PIXELS,
        "near": _pack(np.where(lookup.covered, lookup.near, -1), "<i4"),
        "far": _pack(lookup.far, "<i4"),
        "blend": _pack(np.rint(lookup.blend * 255), "u1"),
        "ends": ((grid.ends[shown] - corner) / side).round(4).tolist(),
        "sides": [style.in_words(name) for name in sides(grid, analysis.eye)],
        "etdrs": etdrs,
    }


def _heights(rows: np.ndarray) -> str | None:
    """None stands for no height anywhere."""
    codes = np.rint(np.fmax(rows, 0) * float(_HEIGHT_STEPS)).clip(max=0xFFFF)
    return _pack(codes, "<u2") if codes.any() else None


def _bits(flags: np.ndarray) -> str:
    return _pack(np.packbits(flags, bitorder="little"), "u1")


def _pack(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()
