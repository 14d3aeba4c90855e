"""Finds out whether a program is a new result."""

import ast
import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Literal

from village.commons.client import CommonsClient
from village.commons.schemas.artifacts import Artifact
from village.commons.schemas.workshop import KnownProgram, SimilarRequest
from village.contracts.events import short_digest
from village.contracts.programs import digest_output, find_language
from village.runner.actions.base import ActionContext
from village.runner.workshop.inputs import PLAIN_INPUTS, vary
from village.runner.workshop.trials import Runs, TrialRunner
from village.sandbox.schemas.trials import Code

Flaw = Literal["constant", "echo", "random"]
_MOST_RUN_AGAIN = 8
_MOST_LISTINGS = 5
_SHELL_CONSTANTS = re.compile(r"\d+|#.*|\s+")


@dataclass(frozen=True)
class Behaviour:
    """What a program printed on its samples and on inputs of their form, and what makes it no result, if anything."""

    runs: Runs
    flaw: Flaw | None


@dataclass
class Relatives:
    """The programs that a new one was compared with, and the one that it is a copy of, if any."""

    known: list[KnownProgram] = field(default_factory=list)
    original: Artifact | None = None


def digest_shape(code: Code) -> str:
    """Returns a digest that programs share if they differ only in constants, comments and the names that they bind."""
    try:
        nodes = list(ast.walk(ast.parse(code.source))) if code.language == "python" else []
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the sandbox's Python may be a newer one
        nodes = []
    if not nodes:
        return short_digest(_SHELL_CONSTANTS.sub("", code.source))
    bound = [name for name in map(_find_bound_name, nodes) if name]
    parts = []
    for node in nodes:
        name = getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "name", "")
        is_own = name in bound and not isinstance(node, ast.Attribute)
        parts.append(f"{type(node).__name__} {bound.index(name) if is_own else name}")
    return short_digest(repr(parts))


def _find_bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) | ast.FunctionDef(name=name):
            return name
    return None


@dataclass(frozen=True)
class NoveltyChecker:
    """Runs a new program on further inputs, and beside the programs that there are."""

    commons: CommonsClient
    trials: TrialRunner
    _registering: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def observe(self, code: Code, samples: Runs, context: ActionContext) -> Behaviour:
        varied = vary(list(samples))
        runs = await self.trials.run_on(code, [*samples, *varied, *PLAIN_INPUTS], context)
        printed = {text: run.digest for text, run in runs.items() if run.output}
        flaw: Flaw | None = None
        if any(runs[text].digest != run.digest for text, run in samples.items()):
            flaw = "random"
        elif len(set(printed.values())) < 2:
            flaw = "constant"
        elif all(digest in (digest_output(text), digest_output(text.strip())) for text, digest in printed.items()):
            flaw = "echo"
        return Behaviour(samples | {text: runs[text] for text in varied if text in printed}, flaw)

    @asynccontextmanager
    async def compare(
        self, code: Code, behaviour: Behaviour, request: SimilarRequest, context: ActionContext
    ) -> AsyncIterator[Relatives]:
        """Compares a program with similar ones, including those that peers register meanwhile.

        No other build can register a program inside the block. So that nobody has to wait, run nothing there.
        """
        relatives = Relatives()
        for number in range(1, _MOST_LISTINGS + 1):
            async with self._registering:
                listed = await self.commons.list_similar(request, context.step(f"similar-{number}"))
                unseen = [program for program in listed if program not in relatives.known]
                if relatives.original or not unseen or number == _MOST_LISTINGS:
                    yield relatives
                    return
            relatives.known += unseen
            relatives.original = await self._find_copy(code, behaviour, unseen, context)

    async def _find_copy(
        self, code: Code, behaviour: Behaviour, known: list[KnownProgram], context: ActionContext
    ) -> Artifact | None:
        """Returns a program that prints what this one does, on the inputs of both and on more."""
        runs = await self.trials.run_on(code, (program.example.input for program in known), context)
        outputs = {text: run.output.text for text, run in runs.items() if run.output}
        alike = [program for program in known if outputs.get(program.example.input) == program.example.output]
        commons = self.commons.acting_as(context.resident.token)
        for program in alike[:_MOST_RUN_AGAIN]:
            artifact = await commons.artifact(program.id)
            other = Code(
                language=find_language(artifact.path) or "python",
                source=(await commons.files(artifact)).files[0].content.decode(),
                uses=artifact.uses,
            )
            own_inputs = [*behaviour.runs, *(example.input for example in artifact.examples)]
            mine = await self.trials.run_on(code, [*own_inputs, *PLAIN_INPUTS], context)
            theirs = await self.trials.run_on(other, [*own_inputs, *PLAIN_INPUTS], context)
            fit_for_both = _list_fit_inputs(mine, own_inputs) & _list_fit_inputs(theirs, own_inputs)
            if all(mine[text].digest == theirs[text].digest for text in fit_for_both):
                return artifact
        return None


def _list_fit_inputs(runs: Runs, own_inputs: Sequence[str]) -> set[str]:
    """Returns a program's own inputs, and those plain ones that suit it.

    A plain one does not if the program fails on it, or prints a fixed reply such as "Invalid input".
    """
    own_outputs = {runs[text].digest for text in own_inputs}
    outputs = Counter(runs[text].digest for text in PLAIN_INPUTS)
    fixed_replies = {digest for digest, count in outputs.items() if count > 1} - own_outputs
    suited = (text for text in PLAIN_INPUTS if runs[text].output and runs[text].digest not in fixed_replies)
    return {*own_inputs, *suited}
