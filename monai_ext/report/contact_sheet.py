"""Many labelled B-scans in one picture, to see at a glance whether labels fit their scans."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from monai_ext.io import atomic_write
from monai_ext.report.overlay import draw_overlay
from monai_ext.report.style import UNRELIABLE_COLOUR, boundary_colours, grey_levels
from monai_ext.scan import Scan, Surfaces

_WIDTH, _ROWS, _LINE, _GAP, _ACROSS = 480, 360, 20, 6, 4


def draw_tile(scan: Scan, labels: Surfaces, index: int, caption: str, *, faulty: bool = False) -> Image.Image:
    """B-scan `index` with its labels and a caption. A red bar marks the A-scans that have none."""
    _, rows, width = scan.image.shape
    # The lines are drawn after shrinking, which would otherwise fade them.
    columns, depths = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for new, old in ((_WIDTH, width), (_ROWS, rows))
    )
    image = np.asarray(Image.fromarray(grey_levels(scan.image[index])).resize((_WIDTH, _ROWS)))
    boundaries = (labels.boundaries[index][None, :, columns] + 0.5) * _ROWS / rows - 0.5
    fluid = None if labels.fluid is None else labels.fluid[index][np.ix_(depths, columns)][None]
    tile = Image.new("RGB", (_WIDTH, _ROWS + _LINE), UNRELIABLE_COLOUR if faulty else "#333333")
    tile.paste(draw_overlay(image, Surfaces.from_labels(boundaries, labels.names, fluid), 0), (0, _LINE))
    text = " ".join(caption.encode(errors="replace").decode().split())
    ImageDraw.Draw(tile).text((4, 2), text[-68:], "white", ImageFont.load_default(13))
    return tile


def write_contact_sheet(path: Path, tiles: Sequence[Image.Image], names: Sequence[str]) -> None:
    """Write tiles of `draw_tile` as a PNG, under a legend of the boundaries."""
    across = min(_ACROSS, len(tiles))
    step_x, step_y, top = _WIDTH + _GAP, _ROWS + _LINE + _GAP, _LINE * -(-len(names) // (4 * across)) + _GAP
    sheet = Image.new("RGB", (across * step_x, top + -(-len(tiles) // across) * step_y))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    for index, (name, colour) in enumerate(zip(names, boundary_colours(names), strict=True)):
        line, place = divmod(index, 4 * across)
        draw.text((4 + place * _WIDTH // 4, 2 + line * _LINE), name[:14], colour, font)
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (index % across * step_x, top + index // across * step_y))
    with atomic_write(path) as temporary:
        sheet.save(temporary, "PNG", compress_level=1)
