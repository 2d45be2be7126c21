"""What the user says of a scan: in a row of the sheet, in its path, or in the options of a call."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from monai_ext import io
from monai_ext.errors import InputError
from monai_ext.io.tables import is_missing, is_number, parse_number
from monai_ext.options import parse_bscan_order, parse_eye, parse_fovea, parse_spacing
from monai_ext.scan import BscanOrder, Eye, Spacing
from monai_ext.study.dates import DateReader


@dataclass(frozen=True)
class Given:
    """The attributes are the sheet's columns; None is not given.

    Attributes:
        date: as 2024-03-05.
        own: the sheet's other columns.
    """

    patient: str | None = None
    visit: str | None = None
    date: str | None = None
    eye: Eye | None = None
    device: str | None = None
    spacing_axial_um: float | None = None
    spacing_lateral_um: float | None = None
    spacing_bscan_um: float | None = None
    bscan_order: BscanOrder | None = None
    fovea_bscan: float | None = None
    fovea_ascan: float | None = None
    own: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_options(cls, spacing: Any = None, eye: Any = None, fovea: Any = None, bscan_order: Any = None) -> Given:
        """From the options of a call, in any form that `monai_ext.options` takes."""
        steps = parse_spacing(spacing) or Spacing()
        fovea_bscan, fovea_ascan = parse_fovea(fovea) or (None, None)
        return cls(
            eye=parse_eye(eye),
            spacing_axial_um=steps.axial,
            spacing_lateral_um=steps.lateral,
            spacing_bscan_um=steps.bscan,
            bscan_order=parse_bscan_order(bscan_order),
            fovea_bscan=fovea_bscan,
            fovea_ascan=fovea_ascan,
        )

    @property
    def spacing(self) -> Spacing | None:
        steps = (self.spacing_axial_um, self.spacing_lateral_um, self.spacing_bscan_um)
        return Spacing(*steps, "given") if any(steps) else None

    @property
    def fovea(self) -> tuple[float, float] | None:
        return None if self.fovea_bscan is None or self.fovea_ascan is None else (self.fovea_bscan, self.fovea_ascan)

    def over(self, other: Given) -> Given:
        """These values, and the other's where these are not given."""
        return replace(other, **{name: value for name, value in vars(self).items() if value not in (None, {})})

    def apply(self, recorded: Any) -> Any:
        """A `Scan` or `Geometry` with these values in place of the file's, and a doubt where the two disagree."""
        return io.apply_given(recorded, spacing=self.spacing, eye=self.eye, bscan_order=self.bscan_order)


COLUMNS = tuple(part.name for part in fields(Given) if part.name != "own")


def read_cells(cells: Mapping[str, str], dates: DateReader) -> tuple[Given, list[str]]:
    """Read text under the names of `COLUMNS`. Returns what could be read, and what is wrong with the rest."""
    readers: dict[str, Callable[[str], Any]] = {"date": dates, "eye": parse_eye, "bscan_order": parse_bscan_order}
    values: dict[str, Any] = {}
    faults = []
    for column, text in cells.items():
        if not text or (is_missing(text) and column not in ("patient", "visit")):
            continue
        try:
            if column.startswith("spacing"):
                values[column] = _step(text, column.split("_")[1])
            elif column.startswith("fovea"):
                values[column] = _index(text)
            else:
                values[column] = readers.get(column, str)(text)
        except InputError as error:
            faults.append(f"{column}: {error}")
    if not faults and ("fovea_bscan" in values) != ("fovea_ascan" in values):
        faults.append("the fovea needs both fovea_bscan and fovea_ascan; give both or neither")
    return Given(**values), faults


def _step(text: str, axis: str) -> float:
    number = re.sub(r"\s*[u\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]m$", "", text)
    step = parse_number(number if is_number(number) else text)
    steps: dict[str, Any] = {axis: step}
    Spacing(**steps)  # refuses what no scanner has
    return step


def _index(text: str) -> float:
    if not 0 <= (index := parse_number(text)) < math.inf:
        raise InputError(f"{text} is not in the scan; count from 0")
    return index


def parse_exports(value: Any) -> tuple[str, ...]:
    """Names among `io.EXPORTS`, from text with commas or a list of such."""
    names = re.findall(r"[^,\s]+", (value if isinstance(value, str) else ",".join(value or ())).lower())
    if unknown := [name for name in names if name not in io.EXPORTS]:
        raise InputError(f"unknown export {unknown[0]!r}: choose from {', '.join(io.EXPORTS)}")
    return tuple(names)
