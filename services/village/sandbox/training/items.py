"""Splits examples into items to train on and items to hold out, and scores replies to the latter."""

import random
from collections import Counter

from pydantic import BaseModel

from village.contracts.events import digest
from village.contracts.models import Evaluation, Gain
from village.contracts.programs import Example
from village.core.errors import Refused
from village.text.plain import defuse

LEAST_ITEMS = 100
_HELD_OUT_SHARE = 0.25
_MOST_HELD_OUT = 250


class Items(BaseModel):
    """The examples of one training. No input stands twice, in either list or across them."""

    training: list[Example]
    held_out: list[Example]

    def digest(self) -> str:
        return digest(self.model_dump_json())


def split_items(examples: list[Example], seed: int) -> Items:
    """Holds out a share of the examples. Inputs that differ only in case or white space count as one, the first."""
    distinct: dict[str, Example] = {}
    for example in examples:
        if example.input.strip() and example.output.strip():
            # The recipe puts the input into the chat template, whose tokens it must not forge.
            answer = Example(input=defuse(example.input), output=example.output.strip())
            distinct.setdefault("".join(example.input.casefold().split()), answer)
    if len(distinct) < LEAST_ITEMS:
        raise Refused(
            f"The data has {len(distinct)} different inputs with an output, which is too few to evaluate a model. "
            f"It needs at least {LEAST_ITEMS}."
        )
    items = list(distinct.values())
    random.Random(seed).shuffle(items)
    held_out = min(int(len(items) * _HELD_OUT_SHARE), _MOST_HELD_OUT)
    return Items(training=items[held_out:], held_out=items[:held_out])


def evaluate(items: Items, child_replies: list[str], parent_replies: list[str]) -> Evaluation:
    """Scores the replies to the held-out items by exact match, apart from white space at their ends."""

    def mark(replies: list[str]) -> list[bool]:
        return [reply.strip() == item.output for reply, item in zip(replies, items.held_out, strict=True)]

    ((most_common, _),) = Counter(item.output for item in items.training).most_common(1)
    child = mark(child_replies)
    parent = mark(parent_replies)
    common = mark([most_common] * len(items.held_out))
    return Evaluation(
        items=len(items.held_out),
        child_right=sum(child),
        parent_right=sum(parent),
        common_right=sum(common),
        over_parent=Gain.measure(child, parent),
        over_common=Gain.measure(child, common),
    )
