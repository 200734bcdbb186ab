"""Writing a file so that it is either complete or as it was."""

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Raise now what `write_atomically` would raise later."""
    with _draft_of(path) as (draft, _):
        draft.touch(exist_ok=False)


def write_atomically(path: PathLike, content: bytes | memoryview) -> None:
    """Put `content` at `path`. A file that is already there stays whole until the new one is."""
    with _draft_of(path) as (draft, target):
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


@contextlib.contextmanager
def _draft_of(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """An unused name beside the file that `path` leads to, and that file."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    draft = target.parent / f".unmix-{secrets.token_hex(8)}.tmp"
    try:
        if os.fspath(path).endswith(("/", os.sep)) or (target.exists() and not target.is_file()):
            raise OSError(errno.EINVAL, "It is a folder or a device, not a file")
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "It is read-only")
        yield draft, target
    except OSError as error:
        cause = "Its folder does not exist" if error.errno == errno.ENOENT else error.strerror
        raise type(error)(f"Cannot write {os.fspath(path)!r}. {cause}. Choose another path.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
