"""Where the shipped bundles and manifests are: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path


def shipped(folder: str) -> Path:
    """The shipped `bundles` or `data_manifests` folder."""
    package = Path(__file__).resolve().parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
