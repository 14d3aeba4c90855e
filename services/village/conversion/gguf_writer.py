"""Merges a LoRA adapter into its base, and writes the result as a GGUF file, one tensor at a time."""

import json
import math
from collections.abc import Iterator
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 - it teaches NumPy bfloat16, in which most weights are stored
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from village.conversion.base_model import BaseModelFolder

Tensor = NDArray[np.float32]
_QUANTISED = gguf.GGMLQuantizationType.Q8_0
_BLOCK_VALUES = 32
_WITH_PAIRED_ROTATION = ("llama", "smollm3")


def write_merged_gguf(base: BaseModelFolder, adapter_config: Path, adapter_weights: Path, target: Path) -> None:
    """Writes the merged model to `target`, with its matrices quantised to q8_0."""
    architecture = next(kind for kind, name in gguf.MODEL_ARCH_NAMES.items() if name == base.architecture)
    gguf_names = gguf.get_tensor_name_map(architecture, base.config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, base.architecture, use_temp_file=True)
    _add_dimensions(writer, base)
    _add_vocabulary(writer, base)
    if base.rope["rope_type"] == "llama3":
        writer.add_tensor("rope_freqs.weight", _compute_rope_factors(base))
    for name, tensor in _read_merged(base, adapter_config, adapter_weights):
        if gguf_name := gguf_names.get_name(name, try_suffixes=(".weight", ".bias")):
            ordered = _reorder_rotated_rows(base, name, tensor)
            if ordered.ndim == 2 and ordered.shape[1] % _BLOCK_VALUES == 0:
                writer.add_tensor(gguf_name, gguf.quantize(ordered, _QUANTISED), raw_dtype=_QUANTISED)
            else:
                writer.add_tensor(gguf_name, ordered)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _read_merged(base: BaseModelFolder, adapter_config: Path, adapter_weights: Path) -> Iterator[tuple[str, Tensor]]:
    """Yields each tensor of the base, with the adapter's change added if it has one."""
    config = json.loads(adapter_config.read_bytes())
    scale = config["lora_alpha"] / config["r"]
    with safe_open(adapter_weights, "numpy") as adapter:
        adapted = set(adapter.offset_keys())
        for path in base.list_weight_files():
            with safe_open(path, "numpy") as weights:
                for name in weights.offset_keys():
                    tensor = weights.get_tensor(name).astype(np.float32)
                    module = f"base_model.model.{name.removesuffix('.weight')}"
                    if f"{module}.lora_A.weight" in adapted:
                        down = adapter.get_tensor(f"{module}.lora_A.weight")
                        tensor += scale * adapter.get_tensor(f"{module}.lora_B.weight") @ down
                    yield name, tensor


def _get_head_size(base: BaseModelFolder) -> int:
    return int(base.config.get("head_dim") or base.config["hidden_size"] // base.config["num_attention_heads"])


def _reorder_rotated_rows(base: BaseModelFolder, name: str, tensor: Tensor) -> Tensor:
    """transformers rotates a head's first half with its second, and llama.cpp each value with its neighbour."""
    if base.architecture not in _WITH_PAIRED_ROTATION or name.split(".")[-2] not in ("q_proj", "k_proj"):
        return tensor
    halves = tensor.reshape(-1, 2, _get_head_size(base) // 2, *tensor.shape[1:])
    return halves.swapaxes(1, 2).reshape(tensor.shape)


def _compute_rope_factors(base: BaseModelFolder) -> Tensor:
    """Returns by how much Llama 3 slows each rotation: not at all for short waves, and fully for long ones."""
    rope = base.rope
    size = _get_head_size(base)
    wavelengths = 2 * math.pi * rope["rope_theta"] ** (np.arange(0, size, 2) / size)
    waves_in_context = rope["original_max_position_embeddings"] / wavelengths
    kept_share = np.interp(waves_in_context, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
    return np.asarray(1 / (kept_share + (1 - kept_share) / rope["factor"]), np.float32)


def _add_dimensions(writer: gguf.GGUFWriter, base: BaseModelFolder) -> None:
    config = base.config
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
    writer.add_key_length(_get_head_size(base))
    writer.add_value_length(_get_head_size(base))
    writer.add_rope_dimension_count(_get_head_size(base))
    writer.add_rope_freq_base(base.rope["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _add_vocabulary(writer: gguf.GGUFWriter, base: BaseModelFolder) -> None:
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in base.tokenizer["model"]["vocab"].items()}
    for added in base.tokenizer["added_tokens"]:
        is_control = added["special"] or added["content"].startswith("<|")
        tokens[added["id"]] = (added["content"], gguf.TokenType.CONTROL if is_control else gguf.TokenType.USER_DEFINED)
    # The embeddings may have more rows than the tokenizer has tokens.
    rows = [tokens.get(row, (f"[PAD{row}]", gguf.TokenType.UNUSED)) for row in range(base.config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(base.name_pre_tokenizer())
    writer.add_token_list([text for text, _ in rows])
    writer.add_token_types([kind for _, kind in rows])
    gguf.SpecialVocab(base.folder, load_merges=True).add_to_gguf(writer, quiet=True)
