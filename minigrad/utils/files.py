"""Writing a file without putting the old one at risk."""

import contextlib
import os
from pathlib import Path


def write_whole(path: str | os.PathLike[str], data: bytes) -> None:
    """Write beside the file and then rename, so that it is never seen half written."""
    given, target = Path(path), Path(path).resolve()
    old = given.stat() if given.exists() else None
    # Renaming would get past the file's own protection, and so would being root.
    if old and not (old.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(f"{path} is write-protected: allow writing, or use another name")
    if old and not given.is_file():  # a pipe or a device is to be written to, not replaced
        given.write_bytes(data)
        return
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path}: make the folder {target.parent} first")
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if old:
                draft.chmod(old.st_mode)
                with contextlib.suppress(OSError, AttributeError):  # it takes root, and Unix
                    os.chown(draft, old.st_uid, old.st_gid)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
