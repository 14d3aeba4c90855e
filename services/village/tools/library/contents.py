"""Reads what a file of the Library holds."""

import asyncio
import hashlib
import json
import os
import signal
import sys
from dataclasses import replace
from pathlib import PurePosixPath
from typing import BinaryIO, Literal, NamedTuple

from village.contracts.events import short_digest
from village.core.errors import Refused, TooLarge
from village.text.plain import encodable
from village.tools.library.folder import ConfinedFolder, LibraryFolders, format_path
from village.tools.schemas.library import FORMS, Form

SETTINGS = ".obsidian/"
MAX_TEXT_BYTES = 2 * 2**20
_STOP_SIGNALS = (signal.SIGALRM, signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class DecoderStopped(Refused):
    """A decoder was stopped before it had finished, so the file may well be whole."""


class RenderedPage(NamedTuple):
    """A page of a PDF, or a picture, with the number of pages in its file."""

    content: str
    """Text, or a JPEG in Base64."""
    pages: int


def detect_form(path: str) -> Form | None:
    """Tells a file's form from its suffix, or returns None if the Library does not read such files."""
    return FORMS.get(path[path.rfind(".") :].lower())


def needs_decoder(path: str) -> bool:
    """Tells whether a file is a PDF or a picture, which are slow to read."""
    return detect_form(path) in ("pdf", "picture")


def can_link(path: str) -> bool:
    """Tells whether a file is of a form that can refer to other files."""
    return detect_form(path) in ("markdown", "canvas", "base")


def get_stem(path: str) -> str:
    return PurePosixPath(path).stem


def compute_version(raw: str) -> str:
    """Computes a text's version, which is a short digest of it."""
    return short_digest(raw)


def read_raw(folders: LibraryFolders, path: str) -> str:
    """Reads a text file as it is, with its BOM and line ends."""
    with folders.get_folder(path).open(path) as file:
        content = file.read(MAX_TEXT_BYTES + 1)
    if len(content) > MAX_TEXT_BYTES:
        raise TooLarge(f"{format_path(path)} is larger than {MAX_TEXT_BYTES // 2**20} MiB. Split it.")
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise Refused(f"{format_path(path)} is not UTF-8 text. Save it as UTF-8.") from None


def read_setting(folders: LibraryFolders, path: str) -> str:
    """Reads a file in `.obsidian/`. That folder may be a link, since vaults often share their settings."""
    settings = ConfinedFolder(folders.notes.root / SETTINGS, SETTINGS)
    return read_raw(replace(folders, notes=settings), path)


def compute_digest(folders: LibraryFolders, path: str) -> str:
    with folders.get_folder(path).open(path) as file:
        _check_size(folders, path, file)
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


async def render(
    folders: LibraryFolders, path: str, output_kind: Literal["text"] | int, page: int | None = None
) -> list[RenderedPage]:
    """Decodes every page, or only `page`, in a process of its own.

    `output_kind` is "text", or the most pixels for the longer side of an image.
    """
    arguments = [str(detect_form(path)), str(output_kind), *([] if page is None else [str(page)])]
    with folders.get_folder(path).open(path) as file:
        _check_size(folders, path, file)
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "village.tools.library.renderer", *arguments),
            stdin=file,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the village to handle
        )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if -(process.returncode or 0) in _STOP_SIGNALS:
        raise DecoderStopped("Its decoder was stopped, or took over five minutes. Try again, or split the file.")
    if process.returncode:
        raise Refused("This file is damaged: its decoder crashed. Put in a whole copy.")
    lines = [json.loads(line) for line in output.splitlines()]
    if not lines or "problem" in lines[-1]:
        raise Refused(lines[-1]["problem"] if lines else "This PDF has no pages.")
    return [RenderedPage(encodable(line["content"]), line["pages"]) for line in lines]


def _check_size(folders: LibraryFolders, path: str, file: BinaryIO) -> None:
    if os.fstat(file.fileno()).st_size > folders.max_file_bytes:
        limit_mib = folders.max_file_bytes // 2**20
        raise TooLarge(
            f"{format_path(path)} is larger than {limit_mib} MiB. Split it, or raise VILLAGE_LIBRARY_MAX_FILE_MIB."
        )
