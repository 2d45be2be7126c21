"""Pages and pictures for people: the report of one scan, the cohort index and the overlay."""

from monai_ext.report.index import write_index
from monai_ext.report.overlay import draw_overlay, write_overlay
from monai_ext.report.page import write_report

__all__ = ["draw_overlay", "write_index", "write_overlay", "write_report"]
