"""Files that appear whole or not at all."""

import os
import re
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kernelmark.tool import ToolError

STANDARD_OUTPUT = Path("-")


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`, to fill and rename. Whatever still has that name afterwards is removed."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def publish(draft: Path, path: Path) -> None:
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    draft.replace(path)


def write_whole(path: Path, content: str | bytes) -> None:
    if path == STANDARD_OUTPUT and isinstance(content, str):
        write_output(content)
        return
    data = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            path.write_bytes(data)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft_of(path.resolve()) as draft:
            draft.write_bytes(data)
            publish(draft, path.resolve())
    except OSError as error:
        raise ToolError(f"cannot write {path}: {error.strerror}") from error


def write_output(text: str) -> None:
    """A reader that has seen enough, such as `head`, does not change the verdict."""
    try:
        with suppress(BrokenPipeError):
            sys.stdout.write(text)
            sys.stdout.flush()
            return
    except OSError as error:
        raise ToolError(f"cannot write standard output: {error.strerror}") from error
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again when it exits.


def point(link: Path, target: str) -> None:
    """Makes or moves a symbolic link."""
    with draft_of(link) as draft:
        draft.symlink_to(target)
        draft.replace(link)


def slug(text: str) -> str:
    """`text` as the name of a file, with no way out of its folder."""
    return re.sub(r"[^A-Za-z0-9._]+", "-", text).strip("-.")[:120] or "unnamed"


def refuse_to_overwrite(outputs: list[Path], inputs: list[Path]) -> None:
    """Refuses an output that is an input or another output, by whatever name or link."""
    read = {_identity(path) for path in inputs if path != STANDARD_OUTPUT}
    written = set()
    for output in outputs:
        if (identity := _identity(output)) is None:
            continue
        if identity in read:
            raise ToolError(f"{output} is an input, and would be overwritten")
        if identity in written:
            raise ToolError(f"{output} is named twice, but outputs each need a file of their own")
        written.add(identity)


def _identity(path: Path) -> tuple[int, int] | str | None:
    """None for a pipe or a device, which holds nothing that could be lost."""
    try:
        status = os.fstat(sys.stdout.fileno()) if path == STANDARD_OUTPUT else path.stat()
    except OSError:
        return os.path.realpath(path)
    except ValueError:  # A result file may list any text as a path.
        return None
    if stat.S_ISREG(status.st_mode):
        return status.st_dev, status.st_ino
    return str(STANDARD_OUTPUT) if path == STANDARD_OUTPUT else None
