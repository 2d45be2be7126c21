"""The page that lists a cohort, worst first."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from monai_ext.report.render import number, write_page

_STATUSES = ("failed", "review", "ok")
_PAGE_ROWS = 200


def write_index(path: str | os.PathLike[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write the index of the scans.csv `rows`; it links to `<scan>/report.html` beside itself.

    A row needs `scan` and `status`; the rest of `Analysis.summary` and `source` are shown where present.
    """
    ranked = sorted(rows, key=_rank)
    counts = Counter(row["status"] for row in ranked)
    write_page(
        path,
        "index.html",
        rows=ranked,
        counts={status: counts[status] for status in _STATUSES},
        page_rows=_PAGE_ROWS,
        link=_link,
        checked=_checked,
    )


def _checked(row: Mapping[str, Any]) -> bool:
    return str(row.get("reliability_checked")) != "False"


def _rank(row: Mapping[str, Any]) -> tuple[int, bool, float]:
    return _STATUSES.index(row["status"]), _checked(row), number(row.get("reliable_fraction")) or 0.0


def _link(row: Mapping[str, Any]) -> str:
    return f"{quote(os.fsencode(row['scan']), safe='')}/report.html"
