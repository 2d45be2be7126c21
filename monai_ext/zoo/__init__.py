"""Building, packing, listing and installing bundles."""
