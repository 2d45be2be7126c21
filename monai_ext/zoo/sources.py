"""Fetching a zoo's files from a folder, an HTTP server or the Hugging Face Hub."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from typing import BinaryIO
from urllib.request import urlopen

from monai_ext.errors import InputError
from monai_ext.zoo.index import INDEX, Release, read_index

_HUB = "hf://"
_MAX_INDEX_BYTES = 2**24
_TIMEOUT_S = 30
_LONGEST_TIMEOUT_S = 24 * 3600


def list_releases(source: str | Path) -> list[Release]:
    """What a zoo offers, by name and then oldest first.

    Args:
        source: a folder, an http(s) address, or `hf://OWNER/REPOSITORY[@REVISION]`.
    """
    with tempfile.TemporaryDirectory() as folder:
        return read_index(fetch(source, INDEX, Path(folder), _MAX_INDEX_BYTES), f"{_base(source)}/{INDEX}")


def fetch(source: str | Path, name: str, folder: Path, limit: int) -> Path:
    """Copy the zoo's file `name` into `folder`, giving up once it is past `limit` bytes."""
    base, target = _base(source), folder / name
    opener = _open_hub if base.startswith(_HUB) else _open_url if "://" in base else _open_file
    with opener(base, name, limit) as stream, target.open("wb") as copy:
        while chunk := stream.read(2**20):
            copy.write(chunk)
            _check_size(base, name, copy.tell(), limit)
    return target


def _base(source: str | Path) -> str:
    return "." if str(source) == INDEX else str(source).removesuffix(f"/{INDEX}").rstrip("/")


def _check_size(base: str, name: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{base}/{name}: larger than the expected {limit:,} bytes; ask the zoo's owner to check it")


@contextmanager
def _open_file(base: str, name: str, limit: int) -> Iterator[BinaryIO]:
    path = Path(base) / name
    if not path.is_file():
        raise InputError(
            f"{path}: not found; give a folder that `octlayers zoo pack` wrote, "
            f"an http(s) address or {_HUB}OWNER/REPOSITORY"
        )
    with path.open("rb") as stream:
        yield stream


@contextmanager
def _open_url(base: str, name: str, limit: int) -> Iterator[BinaryIO]:
    if not base.lower().startswith(("http://", "https://")):
        raise InputError(f"{base}: unknown kind of address; give a folder, http(s)://... or {_HUB}OWNER/REPOSITORY")
    try:
        with urlopen(f"{base}/{name}", timeout=_TIMEOUT_S) as stream:
            yield stream
    except InputError:
        raise
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)
        raise InputError(f"{base}/{name}: the download failed ({cause}); check the address and try again") from None


@contextmanager
def _open_hub(base: str, name: str, limit: int) -> Iterator[BinaryIO]:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub as hub

    hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # MONAI may have imported the library before the variable was set.
    # People set a huge timeout to mean none, and from 25 days on it overflows in the Hub's HTTP library.
    timeout = hub.constants.HF_HUB_ETAG_TIMEOUT = min(hub.constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT_S)
    repository, _, revision = base.removeprefix(_HUB).partition("@")
    with tempfile.TemporaryDirectory() as cache:
        try:
            url = hub.hf_hub_url(repository, name, revision=revision or None)
            size = hub.get_hf_file_metadata(url, timeout=timeout).size
            _check_size(base, name, size or 0, limit)
            path = hub.hf_hub_download(repository, name, revision=revision or None, cache_dir=cache)
        except InputError:
            raise
        except Exception as error:  # The Hub's errors share no base with those of its HTTP library.
            raise InputError(
                f"{base}/{name}: the download failed ({type(error).__name__}); check the repository's name and "
                "the connection, and set HF_TOKEN for a private one"
            ) from None
        with Path(path).open("rb") as stream:
            yield stream
