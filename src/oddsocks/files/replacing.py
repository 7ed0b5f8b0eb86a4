"""Replaces a file whole or not at all."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

NEW_FILE = 0o666  # less the umask, as for `open`
OWNER_ONLY = 0o600


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A draft that then takes the place of `path`. A crash or a full disk leaves what was there.

    Each writer has a draft of its own, so of several at once the last to finish wins.
    """
    path = Path(path).resolve()
    old = _replaceable(path)
    draft = path.with_name(f".oddsocks-{os.urandom(8).hex()}.tmp")
    mode = NEW_FILE if old is None else OWNER_ONLY
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old is not None:
            _give_permissions(draft, old)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _replaceable(path: Path) -> os.stat_result | None:
    """The status of the file, if there is one. A rename would replace anything, unasked."""
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: it must be a file in a folder that exists")
    if not path.exists():
        return None
    if not path.is_file():
        raise ValueError(f"cannot write {path}: it is a folder, a pipe or a device, not a file")
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    return path.stat()


def _give_permissions(draft: Path, old: os.stat_result) -> None:
    """Only root may give a file away, and some file systems have no owners or modes."""
    if hasattr(os, "chown"):
        for owner, group in (-1, old.st_gid), (old.st_uid, -1):
            with suppress(OSError):
                os.chown(draft, owner, group)
    with suppress(OSError):
        draft.chmod(stat.S_IMODE(old.st_mode))
