"""What an export's file name says, for formats whose content does not."""

from pathlib import Path

from monai_ext.io.format import EYES
from monai_ext.scan import Eye


def eye_in_name(path: Path) -> Eye | None:
    """The eye of a name such as `a_OD_b.img`. Letters inside a word, as in `ROSE`, do not count."""
    sides = {"OD", "OS"} & set(path.stem.split("_"))
    return EYES[sides.pop()] if len(sides) == 1 else None
