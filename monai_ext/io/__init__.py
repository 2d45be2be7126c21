"""Files to `Scan`, and `Surfaces` to files."""

from monai_ext.io.files import atomic_write
from monai_ext.io.matlab import read_labels, read_scan
from monai_ext.io.tables import write_table

__all__ = ["atomic_write", "read_labels", "read_scan", "write_table"]
