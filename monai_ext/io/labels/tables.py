"""Boundary tables as labels: a CSV with a column per boundary, or with one row per point."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from monai_ext.anatomy import BOUNDARIES
from monai_ext.errors import InputError
from monai_ext.io.format import check_size
from monai_ext.io.tables import Line, is_missing, is_number, split_table
from monai_ext.scan import Surfaces

TABLE_SUFFIXES = (".csv", ".tsv")

_ROLES = {
    "bscan": ("bscan", "bscanindex", "slice", "frame"),
    "ascan": ("ascan", "ascanindex", "x", "column", "col"),
    "boundary": ("boundary", "surface", "layer", "name"),
    "row": ("row", "y"),
}
_NOT_BOUNDARIES = ("", "reliable", "umperrow", "index", "id", "unnamed0")
_THOUSANDS = re.compile(r"\d(,\d{3}\.\d+|\.\d{3},\d+|\s\d{3}([.,]\d+)?)")


def plain_name(name: str) -> str:
    """A name without case, spaces, punctuation or a unit of pixels: `RNFL/gcl (px)` is `RNFL-GCL`."""
    return re.sub(r"[\W_]", "", re.sub(r"[\W_](px|pixels?)\W*$", "", name.casefold()))


def read_table(path: Path, shape: tuple[int, ...] | None, names: Sequence[str], first_index: int) -> Surfaces:
    """Read the boundaries of a (B-scans, rows, A-scans) scan. Empty cells, and rows of 0 or less, are unlabelled.

    Args:
        path: UTF-8 text with commas, semicolons or tabs.
        shape: the scan's; None takes it from the table's last B-scan and A-scan.
        names: the boundaries to read; if empty, all that the file has.
        first_index: 0 or 1, the number of the first B-scan, A-scan and row.
    """
    spelling = {plain_name(name): name for name in (*BOUNDARIES, *names)}
    header, lines, delimiter = _split(path, {*spelling, *_ROLES["ascan"]})
    keys = [plain_name(cell) for cell in header]
    if twice := [cell for cell, key in zip(header, keys, strict=True) if key and keys.count(key) > 1]:
        raise InputError(f"has two columns named {twice[0]}; rename or remove one")
    found = {role: [keys.index(key) for key in aliases if key in keys] for role, aliases in _ROLES.items()}
    roles = {role: columns[0] for role, columns in found.items() if columns}

    def numbers(column: int, among: Sequence[Line]) -> np.ndarray:
        return np.array([_number(cells[column], line, header[column], delimiter) for line, cells in among])

    def extent(role: str) -> int:
        last = np.nanmax(numbers(roles[role], lines), initial=0) if role in roles else first_index
        return int(last) + 1 - first_index

    count, _, width = shape or (extent("bscan"), 1, extent("ascan") if "ascan" in roles else len(lines))
    check_size(count, width)

    def places(among: Sequence[Line]) -> np.ndarray:
        """Each line's position in the flattened (B-scans, A-scans)."""
        if "ascan" not in roles and len(among) == count * width:
            return np.arange(len(among))
        place = np.zeros(len(among), int)
        for role, size in (("bscan", count), ("ascan", width)):
            if role not in roles and size > 1:
                raise InputError(f"does not say which {role} of the scan's {size} a line is for; add a column {role}")
            # Beside a single picture, a B-scan's number is its place in a volume that is not here.
            if size > 1:
                place = place * size + _indices(numbers(roles[role], among), among, role, size, first_index)
        return place

    series = []
    for label, column, among in _series(header, lines, roles, found):
        name = spelling.get(plain_name(label), label)
        if name in names or (not names and any(_is_number(cells[column]) for _, cells in among)):
            series.append((name, column, among))
    if not series:
        wanted = f"none of {', '.join(names)}" if names else "no boundary"
        raise InputError(f"has {wanted} (its header is {', '.join(header)[:200]}); check the boundary names")
    if not names and all(name in BOUNDARIES for name, _, _ in series):
        series.sort(key=lambda entry: BOUNDARIES.index(entry[0]))  # top down, however the columns stand
    boundaries = np.full((len(series), count * width), np.nan)
    shared = None if "boundary" in roles and "row" in roles else places(lines)
    for rows, (name, column, among) in zip(boundaries, series, strict=True):
        place, values = places(among) if shared is None else shared, numbers(column, among)
        rows[place] = values
        if len(clashes := np.flatnonzero((rows[place] != values) & np.isfinite(values))):
            raise InputError(f"line {among[clashes[0]][0]}: a later line gives {name} at this A-scan too; keep one")
    drawn = np.where(boundaries > 0, boundaries - first_index, np.nan).reshape(-1, count, width)
    return Surfaces.from_labels(drawn.swapaxes(0, 1), tuple(name for name, _, _ in series))


def _split(path: Path, known: set[str]) -> tuple[list[str], list[Line], str]:
    """The header, the numbered lines below it that hold anything, and the delimiter."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError('is not UTF-8 text; save it again as "CSV UTF-8"') from None
    if not (table := split_table(text, lambda cell: plain_name(cell) in known)):
        raise InputError("has no header that names a column ascan or a boundary; start it like bscan,ascan,ILM,BM")
    (start, header), below = table
    delimiter = max(",;\t", key=text.split("\n", start)[start - 1].count)
    while not header[-1]:
        header.pop()
    lines = [(line, cells) for line, cells in below if _is_data(cells)]
    if not lines:
        raise InputError("has no numbers below its header; export it again")
    for line, cells in lines:
        if any(cells[len(header) :]):
            raise InputError(f"line {line} has more cells than the header; name each column, and use decimal points")
        cells.extend([""] * (len(header) - len(cells)))
    return header, lines, delimiter


def _is_data(cells: list[str]) -> bool:
    """False for a comment, a line of units and a repeated header."""
    return not cells[0].startswith("# ") and any(_is_number(cell) or cell.lower() == "nan" for cell in cells)


def _series(
    header: list[str], lines: list[Line], roles: dict[str, int], found: dict[str, list[int]]
) -> Iterator[tuple[str, int, list[Line]]]:
    """What may be a boundary: its name, the column with its rows, and its lines."""
    if "boundary" in roles and "row" in roles:
        groups: dict[str, list[Line]] = {}
        for line in lines:
            groups.setdefault(plain_name(line[1][roles["boundary"]]), []).append(line)
        yield from ((among[0][1][roles["boundary"]], roles["row"], among) for among in groups.values())
        return
    for column, label in enumerate(header):
        other = plain_name(label) in _NOT_BOUNDARIES or plain_name(label).endswith("sigma")
        if not other and column not in (*found["bscan"], *found["ascan"]):
            yield label, column, lines


def _is_number(cell: str) -> bool:
    return is_number(cell) or bool(_THOUSANDS.fullmatch(cell))


def _number(cell: str, line: int, column: str, delimiter: str) -> float:
    if is_missing(cell):
        return np.nan
    if not _is_number(cell):
        raise InputError(f"line {line}: {cell[:40]!r} under {column} is not a number; correct it or leave it empty")
    if re.fullmatch(r",[1-9],\d{3}|;[1-9]\.\d{3}", delimiter + cell):
        raise InputError(f"line {line}: {cell} under {column} may be in thousands; write it without that separator")
    return float((cell[0] + cell[2:] if _THOUSANDS.fullmatch(cell) else cell).replace(",", "."))


def _indices(values: np.ndarray, lines: Sequence[Line], role: str, size: int, first_index: int) -> np.ndarray:
    indices = values - first_index
    valid = (indices >= 0) & (indices < size) & (indices == indices.round())
    if wrong := np.flatnonzero(~valid).tolist():
        counts_from_one = not first_index and values.min() >= 1 and values.max() == size
        raise InputError(
            f"line {lines[wrong[0]][0]}: {role} {values[wrong[0]]:g} is not one of the scan's, "
            f"{first_index} to {size - 1 + first_index}; "
            + ("if the table counts from 1, build the manifest with --one-based" if counts_from_one else "correct it")
        )
    return indices.astype(int)
