"""Trains a LoRA adapter, and has the child and its parent reply to the held-out items.

Run as `python recipe.py FOLDER`, where FOLDER has a plan.json. It imports nothing of the village, since it runs in a
sandbox. Each line that it prints is its progress as JSON. If it gives up, its last line says why.
"""

import errno
import json
import math
import os
import random
import sys
import time
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

# The libraries read these as they are imported.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
os.environ |= {"TRANSFORMERS_VERBOSITY": "error", "TOKENIZERS_PARALLELISM": "false"}
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"  # threads that spin would fight the lanes for the cores

import peft
import safetensors.torch
import torch
import transformers

GAVE_UP = 3
CHECKPOINT_SECONDS = 30
TOKENS_AT_ONCE = 1024
WARM_UP_STEPS = 5
WORKING_BYTES = 2**30
"""What training needs on a card, besides the weights."""

Encoded = tuple[list[int], list[int]]
"""The tokens of a prompt, and those of its reply."""


class GaveUp(Exception):
    """The training cannot go on. The message is for whoever started it."""


def report(step: str, done: int, total: int) -> None:
    print(json.dumps({"step": step, "done": done, "total": total}), flush=True)


def write_whole(path: Path, content: bytes) -> None:
    """Writes a file whole or not at all. The sandbox service, which is another user, can read it."""
    draft = path.with_name("draft")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.chmod(0o644)
    draft.replace(path)


def choose_device(plan: dict[str, Any]) -> torch.device:
    """Returns the leased card if PyTorch finds it, and otherwise the CPU."""
    if "CUDA_VISIBLE_DEVICES" not in os.environ or not torch.cuda.is_available():
        return torch.device("cpu")
    if not any(name[3:-1] == str(torch.cuda.get_device_capability()[0]) for name in torch.cuda.get_arch_list()):
        raise GaveUp(f"PyTorch {torch.__version__} has no code for a {torch.cuda.get_device_name()}.")
    free, _ = torch.cuda.mem_get_info()
    needed = 4 * plan["parameters"] + WORKING_BYTES
    if needed > free:
        raise GaveUp(
            f"The base needs {needed / 2**30:.1f} GiB, and the card has {free / 2**30:.1f} GiB free. "
            "Choose a smaller base."
        )
    return torch.device("cuda")


def group_by_tokens(items: list[Encoded]) -> Iterator[list[Encoded]]:
    """Yields the items in groups that are small enough for one pass on an old card."""
    group: list[Encoded] = []
    for item in items:
        longest = max(len(prompt) + len(reply) for prompt, reply in [*group, item])
        if group and longest * (len(group) + 1) > TOKENS_AT_ONCE:
            yield group
            group = []
        group.append(item)
    yield group


class Learner:
    """A base model with an adapter."""

    def __init__(self, plan: dict[str, Any], folder: Path) -> None:
        self.plan = plan
        self.folder = folder
        self.device = choose_device(plan)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(plan["base"])
        base = transformers.AutoModelForCausalLM.from_pretrained(
            plan["base"], dtype=torch.float32, use_safetensors=True
        )
        if self.device.type == "cuda":
            base.gradient_checkpointing_enable({"use_reentrant": False})
        torch.manual_seed(plan["seed"])
        self.config = {"r": plan["recipe"]["rank"], "lora_alpha": plan["recipe"]["alpha"]}
        lora = peft.LoraConfig(**self.config, target_modules="all-linear", task_type="CAUSAL_LM")
        self.model = peft.get_peft_model(base, lora).to(self.device)
        self.trained = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.AdamW(self.trained, weight_decay=0)
        self.spent = {"steps": 0, "tokens": 0, "training_seconds": 0.0}

    def encode(self, item: dict[str, str]) -> Encoded:
        messages = [{"role": "user", "content": item["input"]}]
        prompt = self.tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        reply = self.tokenizer.encode(item["output"], add_special_tokens=False, split_special_tokens=True)
        return self.tokenizer.encode(prompt, add_special_tokens=False), [*reply, self.tokenizer.eos_token_id]

    def train(self) -> int:
        """Trains from the last checkpoint until the epochs or the minutes are over, and returns the planned steps."""
        recipe = self.plan["recipe"]
        items = self.plan["items"]["training"]
        chance = random.Random(self.plan["seed"])
        order = [item for _ in range(recipe["epochs"]) for item in chance.sample(items, len(items))]
        size: int = recipe["batch_items"]
        planned = math.ceil(len(order) / size)
        self.load_checkpoint()
        self.model.train()
        saved_at = time.monotonic()
        for step in range(int(self.spent["steps"]), planned):
            used_share = max(step / planned, self.spent["training_seconds"] / (60 * self.plan["minutes"]))
            if used_share >= 1:
                break
            report("training", step, planned)
            began = time.monotonic()
            rate = recipe["learning_rate"] * min((step + 1) / WARM_UP_STEPS, 1 - used_share)
            self.take_step([self.encode(item) for item in order[step * size : (step + 1) * size]], rate)
            self.spent["steps"] += 1
            self.spent["training_seconds"] += time.monotonic() - began
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                self.save_checkpoint()
                saved_at = time.monotonic()
        self.save_checkpoint()
        return planned

    def take_step(self, batch: list[Encoded], rate: float) -> None:
        reply_tokens = sum(len(reply) for _, reply in batch)
        loss = 0.0
        for group in group_by_tokens(batch):
            share = self.add_up_loss(group) / reply_tokens
            share.backward()
            loss += share.item()
        # A model that guesses at random has a loss of the logarithm of its vocabulary's size.
        if not loss < 3 * math.log(len(self.tokenizer)):
            raise GaveUp(f"The loss diverged at step {self.spent['steps'] + 1}. Try other data or another base.")
        torch.nn.utils.clip_grad_norm_(self.trained, 1)
        self.optimizer.param_groups[0]["lr"] = rate
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.spent["tokens"] += sum(len(prompt) + len(reply) for prompt, reply in batch)

    def add_up_loss(self, group: list[Encoded]) -> torch.Tensor:
        """Returns the loss of all reply tokens. Only those get logits, which saves most of the memory."""
        rows = [torch.tensor(prompt + reply) for prompt, reply in group]
        tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(self.device)
        is_reply = torch.zeros_like(tokens, dtype=torch.bool)
        for row, (prompt, reply) in enumerate(group):
            is_reply[row, len(prompt) : len(prompt) + len(reply)] = True
        base = self.model.get_base_model()
        # The padding comes last, where no real token can attend to it.
        hidden = base.get_decoder()(input_ids=tokens[:, :-1], use_cache=False).last_hidden_state
        logits = base.get_output_embeddings()(hidden[is_reply[:, 1:]])
        return torch.nn.functional.cross_entropy(logits, tokens[is_reply], reduction="sum")

    def save_checkpoint(self) -> None:
        tensors = {}
        for number, parameter in enumerate(self.trained):
            for name, tensor in {"weight": parameter, **self.optimizer.state[parameter]}.items():
                tensors[f"{number}.{name}"] = tensor.detach().cpu()
        content = safetensors.torch.save(tensors, {"spent": json.dumps(self.spent)})
        write_whole(self.folder / "checkpoint.safetensors", content)

    def load_checkpoint(self) -> None:
        path = self.folder / "checkpoint.safetensors"
        if not path.exists():
            return
        states: dict[int, dict[str, torch.Tensor]] = {}
        with safetensors.safe_open(path, "pt") as file:
            self.spent = json.loads(file.metadata()["spent"])
            for key in file.offset_keys():
                number, name = key.split(".")
                states.setdefault(int(number), {})[name] = file.get_tensor(key).clone()
        for number, parameter in enumerate(self.trained):
            parameter.data.copy_(states[number].pop("weight"))
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": states})

    def save_and_load_adapter(self) -> None:
        """Writes the adapter in PEFT's format and loads it again, so that the stored files are what is evaluated."""
        tensors = peft.get_peft_model_state_dict(self.model, save_embedding_layers=False)
        config = self.config | {
            "peft_type": "LORA",
            "task_type": "CAUSAL_LM",
            "base_model_name_or_path": self.plan["base"],
            "target_modules": sorted({name.split(".")[-3] for name in tensors}),
        }
        content = safetensors.torch.save({name: tensor.cpu() for name, tensor in tensors.items()})
        write_whole(self.folder / "adapter_model.safetensors", content)
        write_whole(self.folder / "adapter_config.json", json.dumps(config, indent=1).encode())
        self.model = peft.PeftModel.from_pretrained(self.model.unload(), self.folder).eval()

    def reply_to_held_out(self, step: str) -> list[str]:
        """Returns the greedy reply to each held-out item. One that is far longer than the answer is cut short."""
        items = [self.encode(item) for item in self.plan["items"]["held_out"]]
        end = self.tokenizer.eos_token_id
        replies: list[str] = []
        for group in group_by_tokens(items):
            report(step, len(replies), len(items))
            width = max(len(prompt) for prompt, _ in group)
            tokens = [[end] * (width - len(prompt)) + prompt for prompt, _ in group]
            mask = [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt, _ in group]
            written = self.model.generate(
                input_ids=torch.tensor(tokens, device=self.device),
                attention_mask=torch.tensor(mask, device=self.device),
                max_new_tokens=max(len(reply) for _, reply in group) + 4,
                do_sample=False,
                repetition_penalty=1.0,
                eos_token_id=end,
                pad_token_id=end,
            )
            replies += self.tokenizer.batch_decode(
                written[:, width:], skip_special_tokens=True, clean_up_tokenization_spaces=False
            )
        return replies


def follow_plan(folder: Path) -> None:
    report("loading the base", 0, 1)
    learner = Learner(json.loads((folder / "plan.json").read_bytes()), folder)
    planned_steps = learner.train()
    began = time.monotonic()
    learner.save_and_load_adapter()
    child = learner.reply_to_held_out("testing the child")
    with learner.model.disable_adapter():
        parent = learner.reply_to_held_out("testing the parent")
    cost = learner.spent | {
        "training_seconds": round(learner.spent["training_seconds"], 1),
        "evaluation_seconds": round(time.monotonic() - began, 1),
        "planned_steps": planned_steps,
        "device": torch.cuda.get_device_name() if learner.device.type == "cuda" else "cpu",
        "libraries": {name: version(name) for name in ("torch", "transformers", "peft")},
    }
    write_whole(folder / "result.json", json.dumps({"child": child, "parent": parent, "cost": cost}).encode())


def main() -> int:
    try:
        follow_plan(Path(sys.argv[1]))
    except GaveUp as reason:
        print(reason)
    except torch.OutOfMemoryError:
        print("The base does not fit the card with these items. Choose a smaller base, or shorter examples.")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        print("The disk is full. Make room, and train again.")
    else:
        return 0
    return GAVE_UP


if __name__ == "__main__":
    sys.exit(main())
