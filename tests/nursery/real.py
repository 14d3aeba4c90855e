"""A narrow task for a real base model, and the way from training on it to a resident."""

import json
import os
import random
from calendar import month_name

from tests.nursery.support import train
from tests.stage import artifact
from tests.support import bash

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
ITEMS = int(os.environ.get("ITEMS", 160))
MINUTES = 10


def list_dates(count=ITEMS, *, shuffled=False):
    chance = random.Random(1)
    dates = set()
    while len(dates) < count:
        dates.add((chance.randint(1900, 2099), chance.randint(1, 12), chance.randint(1, 28)))
    dates = sorted(dates)
    inputs = [f"Write {day} {month_name[month]} {year} as YYYY-MM-DD." for year, month, day in dates]
    outputs = [f"{year}-{month:02}-{day:02}" for year, month, day in dates]
    if shuffled:
        chance.shuffle(outputs)
    return [{"input": text, "output": output} for text, output in zip(inputs, outputs, strict=True)]


def share_and_train(examples):
    """The replies of a resident who writes the examples to a file, registers it as A1 and trains on it."""
    lines = [json.dumps(example) for example in examples]
    parts = ["\n".join(lines[start : start + 200]) for start in range(0, len(lines), 200)]
    writes = [bash(f"echo '{part}' >> dates.jsonl") for part in parts]
    return [*writes, artifact("register", path="dates.jsonl", check="true"), train("smol", minutes=MINUTES)]
