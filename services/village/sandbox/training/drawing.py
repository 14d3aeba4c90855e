"""Draws examples from verified programs: code makes up inputs, and a program's real outputs are the answers."""

import random
import re
from collections.abc import Awaitable, Callable

from village.contracts.programs import MOST_CASES, Example, digest_output
from village.core.errors import Refused
from village.sandbox.schemas.training import MAX_EXAMPLE_CHARS, ProgramSource
from village.sandbox.schemas.trials import NewTrial, Trial, TrialInput
from village.sandbox.verified_programs import VerifiedPrograms

_DRAWN_INPUTS = 1000
_TRIES_PER_INPUT = 10
_RUN_SECONDS = 2
_WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|\d+")


def vary_inputs(known: list[str], count: int, chance: random.Random) -> list[str]:
    """Returns up to `count` different inputs. Each has the form of a known one, with other words and numbers."""
    words: list[str] = [word for text in known for word in _WORD_OR_NUMBER.findall(text) if not word.isdigit()]

    def replace(match: re.Match[str]) -> str:
        if match[0].isdigit():
            return str(chance.randrange(10 ** chance.randint(1, min(len(match[0]) + 2, 20))))
        word = chance.choice(words)
        if chance.random() < 0.5:
            return word
        # A few known words would give few inputs, so new ones are joined from the halves of two.
        other = chance.choice(words)
        return word[: chance.randint(1, len(word))] + other[chance.randint(1, len(other)) :]

    varied = dict.fromkeys(known)
    for _ in range(count * _TRIES_PER_INPUT):
        if len(varied) >= count:
            break
        varied[_WORD_OR_NUMBER.sub(replace, chance.choice(known))] = None
    return list(varied)[:count]


async def draw_examples(
    sources: list[ProgramSource],
    programs: VerifiedPrograms,
    try_program: Callable[[NewTrial], Awaitable[Trial]],
    seed: int,
) -> list[Example]:
    """Runs each program on varied inputs. An example's input is the program's purpose, with the text below it."""
    examples = []
    for source in sources:
        code = programs.find([source.id]).get(source.id)
        if code is None:
            raise Refused(f"{source.id} is no verified program. Choose another artifact.")
        inputs = vary_inputs(source.inputs, _DRAWN_INPUTS // len(sources), random.Random(f"{seed} {source.id}"))
        for start in range(0, len(inputs), MOST_CASES):
            runs = [TrialInput(input=text) for text in inputs[start : start + MOST_CASES]]
            trial = await try_program(NewTrial(code=code, runs=runs, seconds=_RUN_SECONDS))
            examples += [
                Example(input=f"{source.purpose}\n\n{asked.input}", output=run.output.text)
                for asked, run in zip(runs, trial.runs, strict=True)
                if run.output and run.digest == digest_output(run.output.text)  # or else the text was cut
            ]
    return [example for example in examples if len(example.input) + len(example.output) <= MAX_EXAMPLE_CHARS]
