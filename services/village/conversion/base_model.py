"""A base model's folder: which of its files count, and whether a descendant could be made of it."""

import json
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from village.core.errors import Refused

ARCHITECTURES = ("llama", "qwen2", "qwen3", "smollm3")
"""The values of `model_type` that can be converted. GGUF has the same names for them."""
FILE_PATTERNS = (
    *("config.json", "generation_config.json", "chat_template.jinja"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"),
    *("model*.safetensors", "model.safetensors.index.json"),
)
"""The files that make a base. No code and no pickle is among them."""
_HEADER_LENGTH = struct.Struct("<Q")
_MOST_HEADER_BYTES = 100 * 2**20
_NEEDED_KEYS = (
    *("hidden_size", "intermediate_size", "max_position_embeddings", "num_attention_heads"),
    *("num_hidden_layers", "rms_norm_eps", "vocab_size"),
)
_FLOATS = ("F32", "F16", "BF16")
_GET_ANOTHER = "Download it again, or choose another model."


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        raise Refused(f"The model has no {path.name}. Name one in Hugging Face's format, with all its files.") from None
    except (ValueError, TypeError):
        raise Refused(f"The model's {path.name} is no JSON object. {_GET_ANOTHER}") from None


def _count_parameters(path: Path) -> int:
    """Reads the header of a safetensors file, and checks that the file is as long as that says."""
    try:
        with path.open("rb") as file:
            (length,) = _HEADER_LENGTH.unpack(file.read(_HEADER_LENGTH.size))
            header = json.loads(file.read(min(length, _MOST_HEADER_BYTES)))
        tensors = [tensor for name, tensor in header.items() if name != "__metadata__"]
        size = _HEADER_LENGTH.size + length + max(tensor["data_offsets"][1] for tensor in tensors)
        has_only_floats = all(tensor["dtype"] in _FLOATS for tensor in tensors)
        parameters = sum(math.prod(tensor["shape"]) for tensor in tensors)
    except (struct.error, ValueError, LookupError, TypeError, AttributeError):
        raise Refused(f"The model's {path.name} is not a safetensors file. {_GET_ANOTHER}") from None
    if size != path.stat().st_size:
        raise Refused(f"The model's {path.name} is cut short. {_GET_ANOTHER}")
    if not has_only_floats:
        raise Refused("The model is quantised, and so cannot be trained. Choose its original weights.")
    return int(parameters)


def _list_pre_tokenizers(step: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield step
    for inner in step.get("pretokenizers", ()):
        yield from _list_pre_tokenizers(inner)


@dataclass(frozen=True)
class BaseModelFolder:
    """A chat model as Hugging Face stores it."""

    folder: Path
    config: dict[str, Any]
    tokenizer: dict[str, Any]

    @classmethod
    def read(cls, folder: Path) -> "BaseModelFolder":
        return cls(folder, _read_json(folder / "config.json"), _read_json(folder / "tokenizer.json"))

    @property
    def architecture(self) -> str:
        return str(self.config.get("model_type"))

    @property
    def rope(self) -> dict[str, Any]:
        """The settings of the rotary positions, which transformers has stored in two ways."""
        stated = self.config.get("rope_parameters") or self.config.get("rope_scaling") or {}
        kind = stated.get("rope_type") or stated.get("type") or "default"
        return {"rope_theta": self.config.get("rope_theta", 10000.0)} | stated | {"rope_type": kind}

    def list_files(self) -> list[Path]:
        return sorted({path for pattern in FILE_PATTERNS for path in self.folder.glob(pattern)})

    def list_weight_files(self) -> list[Path]:
        return [path for path in self.list_files() if path.suffix == ".safetensors"]

    def count_parameters(self) -> int:
        return sum(map(_count_parameters, self.list_weight_files()))

    def name_pre_tokenizer(self) -> str:
        """Returns llama.cpp's name for the way in which this model splits a text before it looks up tokens."""
        steps = list(_list_pre_tokenizers(self.tokenizer.get("pre_tokenizer") or {}))
        kinds = {step.get("type") for step in steps}
        patterns = "".join(step["pattern"].get("Regex", "") for step in steps if step.get("type") == "Split")
        if "ByteLevel" in kinds and "Digits" in kinds and not patterns:
            return "smollm"
        if "ByteLevel" in kinds and r"\p{L}+|\p{N}{1,3}|" in patterns:
            return "smaug-bpe" if self.architecture == "smollm3" else "llama-bpe"
        if "ByteLevel" in kinds and r"\p{L}+|\p{N}|" in patterns:
            return "qwen2"
        raise Refused("The model's tokenizer cannot be converted. Choose one of the SmolLM, Qwen or Llama 3 families.")

    def check(self) -> None:
        """Raises Refused unless the model can be trained, and then converted."""
        if self.architecture not in ARCHITECTURES:
            raise Refused(f"The model's type is {self.architecture!r}. Choose one of {', '.join(ARCHITECTURES)}.")
        if self.rope["rope_type"] not in ("default", "llama3"):
            raise Refused("The model scales its positions in a way that cannot be converted. Choose another model.")
        if missing := [key for key in _NEEDED_KEYS if key not in self.config]:
            raise Refused(f"The model's config.json has no {missing[0]}. {_GET_ANOTHER}")
        self.name_pre_tokenizer()
        settings = _read_json(self.folder / "tokenizer_config.json")
        if not settings.get("chat_template") and not (self.folder / "chat_template.jinja").exists():
            raise Refused("The model has no chat template. Choose its instruct version.")
        if not self.count_parameters():
            raise Refused("The model has no model.safetensors. Other formats are never read, since they can run code.")
        index = self.folder / "model.safetensors.index.json"
        for name in set(_read_json(index).get("weight_map", {}).values()) if index.exists() else ():
            if self.folder / name not in self.list_weight_files():
                raise Refused(f"The model lacks {name!r}, which is a part of its weights. {_GET_ANOTHER}")
