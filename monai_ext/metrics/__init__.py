"""`Surfaces` against a reference."""

from monai_ext.metrics.scores import SCORE_COLUMNS, Comparison, compare, flat_scores, summarise

__all__ = ["SCORE_COLUMNS", "Comparison", "compare", "flat_scores", "summarise"]
