"""Names of the retina's boundaries and of the layers between them."""

from collections.abc import Sequence
from itertools import pairwise

BOUNDARIES = ("ILM", "RNFL-GCL", "IPL-INL", "INL-OPL", "OPL-ONL", "ELM", "IS-OS", "OS-RPE", "BM")
"""The standard boundaries, top down."""

DUKE_BOUNDARIES = tuple(name for name in BOUNDARIES if name != "ELM")
"""The boundaries of the Duke DME data set, and so of the shipped bundles."""

_LAYERS = {
    ("ILM", "RNFL-GCL"): "RNFL",
    ("RNFL-GCL", "IPL-INL"): "GCIPL",
    ("IPL-INL", "INL-OPL"): "INL",
    ("INL-OPL", "OPL-ONL"): "OPL",
    ("OPL-ONL", "ELM"): "ONL",
    ("ELM", "IS-OS"): "IS",
    ("OPL-ONL", "IS-OS"): "ONL+IS",
    ("IS-OS", "OS-RPE"): "OS",
    ("OS-RPE", "BM"): "RPE",
    ("ILM", "BM"): "retina",
}


def layers(names: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Map each layer's name to the indices of its upper and lower boundary in `names`.

    Neighbouring boundaries come first, top down, then the whole `retina` if ILM and BM are present.

    >>> layers(["ILM", "RNFL-GCL", "BM"])
    {'RNFL': (0, 1), 'RNFL-GCL to BM': (1, 2), 'retina': (0, 2)}
    """
    found = {_LAYERS.get(pair, " to ".join(pair)): (i, i + 1) for i, pair in enumerate(pairwise(names))}
    if "ILM" in names and "BM" in names:
        found["retina"] = (names.index("ILM"), names.index("BM"))
    return found
