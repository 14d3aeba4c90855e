"""Packs an artifact for a download. The public gets its text files redacted, and no others."""

import io
import stat
from dataclasses import dataclass
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from village.contracts.bundles import Bundle, File
from village.core.errors import Unauthorized
from village.observatory.code_views import decode_text
from village.observatory.redaction import redact, redact_file


@dataclass(frozen=True)
class Download:
    """A file to be saved under a name."""

    name: str
    content: bytes


def pack(bundle: Bundle, is_public: bool) -> Download:
    """Returns an artifact that is one file as that file, and a folder as a ZIP archive."""
    files = _redact_files(bundle.files) if is_public else bundle.files
    if not files:
        raise Unauthorized("Only text can be searched for secrets, so only the operator may download this.")
    if bundle.files[0].path == bundle.name:
        return Download(files[0].path, files[0].content)
    packed = io.BytesIO()
    with ZipFile(packed, "w") as archive:
        for file in files:
            entry = ZipInfo(file.path)
            entry.external_attr = (stat.S_IFREG | (0o755 if file.executable else 0o644)) << 16
            archive.writestr(entry, file.content, ZIP_DEFLATED)
        for folder in bundle.empty_folders:
            archive.mkdir(_redact_path(folder) if is_public else folder, 0o755)
    return Download(f"{files[0].path.partition('/')[0]}.zip", packed.getvalue())


def _redact_files(files: list[File]) -> list[File]:
    redacted: dict[str, File] = {}
    for number, file in enumerate(files, 1):
        if decode_text(file.content) is None:
            continue
        path = _redact_path(file.path)
        if path in redacted:  # two names may differ only in what is hidden
            path = f"{path}-{number}"
        content = redact_file(file.content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        redacted[path] = file.model_copy(update={"path": path, "content": content})
    return list(redacted.values())


def _redact_path(path: str) -> str:
    return "/".join(map(redact, path.split("/")))
