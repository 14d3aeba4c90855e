"""Inputs for a program that its author did not give: those that a model chooses, and those that code makes."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

from village.runner.actions.base import ActionContext
from village.runner.config import RunnerConfig
from village.runner.digests.asides import AsideCaller, make_object_schema, make_text_schema, parse_answer
from village.text.plain import encodable

PLAIN_INPUTS = ("7", "12", "4 1 3 1", "level", "The cat saw 2 old dogs.", "pear\napple fig\npear")
"""For a program that nothing is known of, and to see whether a program ever prints anything else."""
_CHOSEN = 4
_CHOSEN_CHARS = 120
_MOST_VARIED = 3
_DATE = re.compile("[0-9][-/.][0-9]+[-/.][0-9]")
_WORDS = ("mill", "river", "Barley", "noon", "oak", "lantern", "sheep", "kayak", "Idea", "strength")


class _ChosenInputs(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    inputs: list[str]


def vary(samples: Sequence[str], times: int = 2) -> list[str]:
    """Returns inputs that have the samples' form, with other numbers or other words. They are always the same ones."""
    chance = random.Random(repr(list(samples)))

    def change_number(match: re.Match[str]) -> str:
        # A larger number might take a program too long, or be no month or hour.
        number = str(chance.randint(1, max(int(match[0]), 9)))
        has_fixed_width = match[0].startswith("0") or _DATE.search(match.string)
        return number.zfill(len(match[0])) if has_fixed_width else number

    def change(text: str) -> str:
        if re.search("[0-9]", text):
            return re.sub("[0-9]{1,9}", change_number, text)
        return re.sub(r"[^\W\d_]+", lambda word: chance.choice(_WORDS), text)

    changed = [change(sample) for _ in range(times) for sample in samples[:_MOST_VARIED]]
    return [text for text in dict.fromkeys(changed) if text not in samples]


@dataclass(frozen=True)
class InputChooser:
    """Asks a resident's lane for inputs that suit a purpose."""

    config: RunnerConfig
    asides: AsideCaller

    async def choose(self, purposes: Sequence[str], samples: Sequence[str], context: ActionContext) -> list[str]:
        """Returns inputs that are not among the samples. If the lane gives none, code's own will have to do."""
        question = self.config.wording.say("ask_for_inputs", purposes=purposes, samples=samples[:2], count=_CHOSEN)
        texts = {"type": "array", "items": make_text_schema(_CHOSEN_CHARS), "minItems": _CHOSEN, "maxItems": _CHOSEN}
        key = context.step("inputs").key
        aside = await self.asides.ask_once(context.resident, key, "inputs", question, make_object_schema(inputs=texts))
        answer = parse_answer(aside, _ChosenInputs)
        chosen = dict.fromkeys(encodable(text[: 10 * _CHOSEN_CHARS]) for text in (answer.inputs if answer else ()))
        return [text for text in chosen if text not in samples][: 2 * _CHOSEN]
