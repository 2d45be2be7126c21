"""Installing a bundle from a zoo: whole and verified, or not at all."""

import filecmp
import hashlib
import stat
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from monai_ext.errors import InputError
from monai_ext.inference.bundles import install_dir, shipped_names
from monai_ext.zoo.check import check_complete
from monai_ext.zoo.index import Release, check_name
from monai_ext.zoo.sources import fetch, list_releases

CODE_NOTICE = (
    "This bundle does not come from octlayers. A bundle's configs can run any code when it is used, "
    "so use it only if you trust its source. Installing runs none of it."
)
MAX_UNPACKED_BYTES = 2**32
MAX_FILES = 1000


def install(
    name: str,
    source: str | Path,
    *,
    version: str | None = None,
    folder: Path | None = None,
    rename: str | None = None,
    replace: bool = False,
) -> Path:
    """Download, verify and unpack a bundle, and return its folder.

    Args:
        name: the bundle's name in the zoo.
        source: as in `list_releases`.
        version: None takes the newest.
        folder: where to install; by default, where bundles are found by name.
        rename: another name to install it under.
        replace: whether a different bundle of that name may be deleted.
    """
    release = _choose(name, version, source)
    target = (folder or install_dir()) / check_name(rename or name)
    if folder is None and target.name in shipped_names():
        raise InputError(f"{target.name} is the name of a shipped bundle; install it under another with --as NAME")
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, so that one rename completes it, and hidden, so that half a bundle is never listed.
    with tempfile.TemporaryDirectory(prefix=".install-", dir=target.parent) as work:
        archive = fetch(source, release.archive, Path(work), release.size)
        _verify(archive, release)
        staged = _unpack(archive, name, Path(work) / "new")
        check_complete(staged, release.archive)
        if not target.exists():
            staged.rename(target)
        elif not _holds(target, staged):
            if not replace or not (target / "configs" / "inference.json").is_file():
                raise InputError(
                    f"{target}: exists and differs; keep both with --as NAME, or delete an older bundle with --replace"
                )
            old = target.rename(Path(work) / "old")
            try:
                staged.rename(target)
            except BaseException:
                old.rename(target)
                raise
    return target


def _choose(name: str, version: str | None, source: str | Path) -> Release:
    releases = list_releases(source)
    named = {release.version: release for release in releases if release.name == name}
    if not named:
        others = ", ".join(dict.fromkeys(release.name for release in releases))
        raise InputError(f"{source}: has no bundle named {name}; it offers {others or 'none'}")
    if version is not None and version not in named:
        raise InputError(f"{source}: has no version {version} of {name}; it offers {', '.join(named)}")
    return named[version or list(named)[-1]]


def _verify(archive: Path, release: Release) -> None:
    if (size := archive.stat().st_size) < release.size:
        raise InputError(f"{archive.name}: only {size:,} of {release.size:,} bytes arrived; try again")
    with archive.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != release.sha256.lower():
            raise InputError(
                f"{archive.name}: its SHA-256 is not the one in the index, so it was damaged or changed; "
                "try again, or tell the zoo's owner"
            )


def _unpack(archive: Path, name: str, folder: Path) -> Path:
    advice = "ask the zoo's owner to pack it again"
    try:
        with zipfile.ZipFile(archive) as content:
            members = content.infolist()
            # zipfile stops at a member's declared size, so these bound what is written.
            if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
                raise InputError(f"{archive.name}: unpacks to over {MAX_FILES} files or {MAX_UNPACKED_BYTES:,} bytes")
            for member in members:
                parts = PurePosixPath(member.filename).parts
                escapes = parts[:1] != (name,) or ".." in parts or {"\\", ":"} & set(member.filename)
                if escapes or stat.S_ISLNK(member.external_attr >> 16):
                    raise InputError(f"{archive.name}: {member.filename!r} is a link or lies outside {name}/; {advice}")
            content.extractall(folder)
    except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError:
        raise InputError(f"{archive.name}: not a readable zip archive; {advice}") from None
    return folder / name


def _holds(folder: Path, bundle: Path) -> bool:
    """Whether every file of `bundle` is in `folder` already."""
    files = [str(file.relative_to(bundle)) for file in bundle.rglob("*") if file.is_file()]
    return filecmp.cmpfiles(bundle, folder, files, shallow=False)[0] == files
