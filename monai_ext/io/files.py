"""Writing files so that a reader never sees half of one, and telling whether they or their names differ."""

import os
import secrets
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import xxhash

_BLOCK_BYTES = 2**18


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path` that replaces it on success and is removed on failure.

    The temporary name is hidden and ends like `path`, as many libraries choose a format by suffix.
    """
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{secrets.token_hex(6)}{''.join(target.suffixes)}")
    try:
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def fold(name: str) -> str:
    """A name as the most forgiving file system compares it."""
    return unicodedata.normalize("NFC", name).casefold()


def digest_files(paths: Iterable[Path]) -> str:
    """A checksum of the files' contents, to tell whether they changed or moved. It is quick, and not cryptographic."""
    digest = xxhash.xxh3_128()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                digest.update(block)
    return digest.hexdigest()


def digest_values(*values: object) -> str:
    """A checksum of plain values, such as text, numbers and tuples of them."""
    return xxhash.xxh3_128_hexdigest(ascii(values).encode())


def file_stamp(path: Path) -> str | None:
    """What changes whenever a file is written, found without reading it; None if there is no such file."""
    try:
        stat = path.stat()
    except FileNotFoundError, NotADirectoryError:
        return None
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
