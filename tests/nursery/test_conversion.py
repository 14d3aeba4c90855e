"""Which folders are taken as a base, and what is made of one and an adapter."""

import json

import gguf
import numpy as np
import pytest

from tests.nursery.support import write_base
from village.conversion.base_model import BaseModelFolder
from village.conversion.gguf_writer import write_merged_gguf
from village.core.errors import Refused


def convert(folder):
    (folder / "adapter.json").write_text(json.dumps({"r": 2, "lora_alpha": 4}))
    adapter = (folder / "model-adapter.safetensors").rename(folder / "adapter.safetensors")
    write_merged_gguf(BaseModelFolder.read(folder), folder / "adapter.json", adapter, folder / "out.gguf")
    reader = gguf.GGUFReader(folder / "out.gguf")
    tensors = {tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in reader.tensors}
    return tensors, {name: field.contents() for name, field in reader.fields.items()}


@pytest.mark.parametrize(("model_type", "first_rows"), [("llama", [0, 8, 1, 9]), ("qwen3", [0, 1, 2, 3])])
def test_the_adapter_is_merged_and_the_rows_are_in_llama_cpps_order(tmp_path, model_type, first_rows):
    tensors, fields = convert(write_base(tmp_path / "base", model_type=model_type))
    assert tensors["blk.0.attn_q.weight"][:4, 0] == pytest.approx(np.array(first_rows) + 4, rel=0.01)
    assert list(tensors["output_norm.weight"]) == [1] * 32
    assert fields["tokenizer.ggml.tokens"] == ["a", "b", "ab", "<|im_end|>", "[PAD4]"]
    assert (fields["general.architecture"], fields["tokenizer.ggml.eos_token_id"]) == (model_type, 3)


def test_llama_3s_long_waves_are_slowed(tmp_path):
    rope = {"rope_type": "llama3", "factor": 32, "low_freq_factor": 1, "high_freq_factor": 4}
    folder = write_base(tmp_path / "base", rope_scaling=rope | {"original_max_position_embeddings": 128})
    assert list(convert(folder)[0]["rope_freqs.weight"]) == pytest.approx([1, 1, 2.731, 32, 32, 32, 32, 32], rel=1e-3)


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("config.json", None, "has no config.json"),
        ("config.json", lambda text: b"[1", "no JSON object"),
        ("config.json", lambda text: text.replace(b"llama", b"mamba"), "type is 'mamba'"),
        ("tokenizer.json", lambda text: text.replace(b"ByteLevel", b"Metaspace"), "tokenizer cannot be converted"),
        ("tokenizer_config.json", lambda text: b"{}", "no chat template"),
        ("model.safetensors", lambda content: content[:-9], "cut short"),
        ("model.safetensors", lambda content: b"version https://git-lfs.github.com/spec/v1", "not a safetensors"),
        ("model*.safetensors", None, "Other formats are never read"),
    ],
)
def test_a_model_that_could_not_become_a_descendant_is_refused(tmp_path, name, change, reason):
    folder = write_base(tmp_path / "base")
    for path in list(folder.glob(name)):
        path.write_bytes(change(path.read_bytes())) if change else path.rename(path.with_suffix(".bin"))
    with pytest.raises(Refused, match=reason):
        BaseModelFolder.read(folder).check()
