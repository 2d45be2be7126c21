"""What the names and free text of an export say about a scan. None of that text is passed on."""

import re
from datetime import date, datetime
from pathlib import Path

from monai_ext.errors import InputError
from monai_ext.io.format import EYES
from monai_ext.scan import Eye, Site

_FIRST_YEAR = 1995  # Anonymisers leave dates from before there were scanners.
_MAKERS = ("Heidelberg", "Zeiss", "Topcon", "Bioptigen", "Optovue")
_DISC = {"disc", "disk", "onh", "papilla", "peripapillary", "circumpapillary", "nerve"}
_MACULA = {"macula", "macular", "fovea"}
_ANTERIOR = {"cornea", "corneal", "pachymetry", "sclera", "iris", "angle"}


def eye_in_name(path: Path) -> Eye | None:
    """The eye of a name such as `a_OD_b.img`. Letters inside a word, as in `ROSE`, do not count."""
    sides = {"OD", "OS"} & set(path.stem.split("_"))
    return EYES[sides.pop()] if len(sides) == 1 else None


def words(text: str) -> set[str]:
    return set(re.findall("[a-z]+", text.lower()))


def site_in(protocol: str) -> Site:
    """What a protocol's name says that the scan is centred on.

    Raises:
        InputError: for the front of the eye.
    """
    said = words(protocol) - ({"angle"} if "wide" in protocol.lower() else set())
    is_disc, is_macula = bool(said & _DISC), bool(said & _MACULA)
    is_anterior = said & _ANTERIOR or {"anterior", "segment"} <= said or {"anterior", "chamber"} <= said
    if is_anterior and not (is_disc or is_macula or "retina" in said):
        raise InputError("is a scan of the cornea or anterior segment, which is not supported; give a retinal scan")
    return "unknown" if is_disc == is_macula else "disc" if is_disc else "macula"


def scan_date(year: int, month: int, day: int) -> date | None:
    """The date, if a scan can have been taken on it."""
    try:
        found = date(year, month, day)
    except ValueError, OverflowError:
        return None
    return found if _FIRST_YEAR <= year <= datetime.now().year + 1 else None


def device_name(maker: str | None, model: str | None) -> str | None:
    """One spelling of a scanner for all of its formats, such as `Heidelberg Spectralis`."""
    maker = next((known for known in _MAKERS if known.lower() in (maker or "").lower()), maker or "")
    model = (model or "").strip()
    name = model if maker.lower() in model.lower() else f"{maker} {model.title() if model.isalpha() else model}"
    return "".join(filter(str.isprintable, name)).strip()[:64] or None


def whole_number(text: object) -> int | None:
    """A series' number; None for anything else."""
    found = re.fullmatch(r"\s*([0-9]{1,18})(\.[0-9]+)?\s*", str(text))
    return int(found[1]) if found else None
