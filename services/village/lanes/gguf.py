"""The little that must be known of a GGUF file before it is handed to a server."""

import mmap
import struct
from pathlib import Path

from village.core.errors import Refused

_MAGIC = b"GGUF"
# A key is followed by the type of its value, which is 8 for a string, and then by that string's length.
_TEMPLATE_KEY = b"tokenizer.chat_template" + struct.pack("<I", 8)
_LENGTH = struct.Struct("<Q")
_MOST_METADATA_BYTES = 64 * 2**20
_MOST_TEMPLATE_BYTES = 2**20


def check_gguf(path: Path, label: str | None = None) -> None:
    """Raises Refused unless the path is a file that begins as a GGUF file does. The message calls it `label`."""
    if not path.is_file():
        raise Refused(f"There is no file {path}. Name a model's .gguf file.")
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise Refused(
                f"{label or path} is not a GGUF file. Download it again, or convert the model with llama.cpp's "
                "convert_hf_to_gguf.py."
            )


def read_chat_template(path: Path) -> str:
    """Returns the model's Jinja chat template, which is empty if it has none."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        position = content.find(_TEMPLATE_KEY, 0, _MOST_METADATA_BYTES)
        if position < 0:
            return ""
        content.seek(position + len(_TEMPLATE_KEY))
        (length,) = _LENGTH.unpack(content.read(_LENGTH.size).ljust(_LENGTH.size, b"\0"))
        return content.read(min(length, _MOST_TEMPLATE_BYTES)).decode(errors="replace")
