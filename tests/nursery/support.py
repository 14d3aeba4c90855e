"""A tiny base model, data to train on, and a recipe that needs no PyTorch."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

from tests.stage import artifact
from tests.support import bash
from village.sandbox.confinement import Installation
from village.sandbox.schemas.training import Base
from village.sandbox.training.bases import digest_base

STAND_IN = Installation(
    "exec python3 /opt/recipe.py", {"/opt/recipe.py": Path(__file__).with_name("stand_in_recipe.py")}
)
CARD = dict.fromkeys(("base_model", "data_source", "budget", "evaluation", "retirement"), "none")
QUERY = "model.layers.0.self_attn.q_proj"
CONFIG = {
    "model_type": "llama",
    "hidden_size": 32,
    "intermediate_size": 64,
    "max_position_embeddings": 128,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "rms_norm_eps": 1e-5,
    "vocab_size": 5,
}
TOKENIZER = {
    "added_tokens": [{"id": 3, "content": "<|im_end|>", "special": True}],
    "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
    "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]},
}


def write_base(folder, behaviour="learns", **config):
    """Row n of its one attention matrix holds n. The adapter that the stand-in copies adds 4 to every value."""
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(CONFIG | config | {"behaviour": behaviour}))
    (folder / "tokenizer.json").write_text(json.dumps(TOKENIZER))
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"chat_template": "<|im_start|>", "eos_token": "<|im_end|>"})
    )
    rows = np.repeat(np.arange(32)[:, None], 32, axis=1).astype(ml_dtypes.bfloat16)
    save_file({f"{QUERY}.weight": rows, "model.norm.weight": np.ones(32, np.float16)}, folder / "model.safetensors")
    halves = {"lora_A": np.ones((2, 32), np.float32), "lora_B": np.ones((32, 2), np.float32)}
    adapter = {f"base_model.model.{QUERY}.{name}.weight": tensor for name, tensor in halves.items()}
    save_file(adapter, folder / "model-adapter.safetensors")
    return folder


async def add_base(village, behaviour="learns", parameters=1000):
    folder = write_base(village.configuration.layout.bases / behaviour, behaviour)
    await village.clients.sandbox.add_base(Base(name=behaviour, digest=digest_base(folder), parameters=parameters))


def list_examples(count=120, answer=str.upper):
    return [{"input": f"item{number}", "output": answer(f"item{number}")} for number in range(count)]


def to_lines(examples):
    return "".join(f"{json.dumps(example)}\n" for example in examples)


def share_data(examples):
    """The replies with which a resident makes its examples an artifact."""
    return [
        bash(f"printf %s '{to_lines(examples)}' > data.jsonl"),
        artifact("register", path="data.jsonl", check="true"),
    ]


def train(base="learns", data="A1", minutes=1):
    return {"action": "train", "base": base, "data": data, "minutes": minutes}
