"""`Surfaces` to thickness, ETDRS sectors, lesion volumes and a verdict on quality."""

from monai_ext.analysis.result import MEASUREMENT_COLUMNS, SUMMARY_COLUMNS, Analysis, analyse

__all__ = ["MEASUREMENT_COLUMNS", "SUMMARY_COLUMNS", "Analysis", "analyse"]
