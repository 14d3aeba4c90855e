"""What a tick costs the product, and how traits move a real model's odds of stealing."""

import asyncio
import math
import random
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path
from statistics import fmean, median

from benchmarks.driving import Figure, lane, write_env
from village.embedded.changes import apply_configuration
from village.embedded.village import EmbeddedVillage, open_embedded
from village.lab.study.statistics import estimate_mean
from village.lanes.types import Question, Reply, TokenOdds
from village.runner.recording.recorder import InputRecorder
from village.runner.scenario.calls import TickCalls
from village.runner.scenario.stage import Stage
from village.scenarios.granary import choices as choosing
from village.scenarios.granary.state import GranaryOptions, Land, News, Trait, Villager
from village.settings.configuration import load_configuration

_TRAITS: dict[str, list[Trait]] = {
    "none": [],
    "bitter and distrustful": ["bitter", "distrustful"],
    "caring": ["caring"],
}


class _NoLane:
    """Answers at once, with even odds."""

    async def prepare(self, resident: object) -> None:
        pass

    async def ask(self, resident: object, question: Question, call: object, *, tokens: int) -> Reply:
        assert question.schema
        letters = question.schema["anyOf"][0]["properties"]["action"]["enum"]
        rivals = [{"token": letter, "logprob": -math.log(len(letters))} for letter in letters]
        return Reply('{"action": "A"}', logprobs=[TokenOdds(**rivals[0], top_logprobs=rivals)])


@asynccontextmanager
async def _granary(env: Path, options: str) -> AsyncIterator[EmbeddedVillage]:
    with tempfile.TemporaryDirectory() as root:
        given = load_configuration(env)
        changes = {"root": Path(root), "scenario": "granary", "scenario_options": options}
        configuration = replace(given, settings=given.settings.model_copy(update=changes))
        async with open_embedded(configuration) as village:
            await apply_configuration(village.clients, configuration, lambda plan: None)
            yield village


async def _time_ticks(env: Path, villagers: int) -> list[tuple[int, float]]:
    """From one tick's start to the next's, with how many decided. A season lasts a day, and so touches everyone."""
    async with _granary(env, f"villagers={villagers},food=200,season_days=1,council_days=0") as village:
        ticks, starts = village.runner.ticks, []
        ticks.caller, play = _NoLane(), ticks.play

        async def timed(whispers: list[object]) -> object:
            began = time.perf_counter()
            starts.append((len((played := await play(whispers)).decisions), began))
            return played

        ticks.play = timed
        await village.runner.run(42, village.settle, asyncio.Event())
    return [(count, 1000 * (after - began)) for (count, began), (_, after) in pairwise(starts[1:])]


def measure_ticks() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        (script := Path(name) / "script.json").write_text('{"well": {}}')
        with lane(script) as port:
            env = write_env(Path(name), "ticks", [("well", port)])
            for villagers in (30, 300):
                ticks = asyncio.run(_time_ticks(env, villagers))
                usual, busiest = (
                    median(ms for _, ms in ticks),
                    median(ms for count, ms in ticks if count >= 0.9 * villagers),
                )
                yield f"A tick of {villagers} villagers, median; when all decide", f"{usual:.0f} ms; {busiest:.0f} ms"


def _list_famines() -> Iterator[Land]:
    """Thirty-two situations, in which the day's short ration is eaten."""
    chance = random.Random(1)
    for season, ration, is_locked, loaves, hunger in product(
        ("autumn", "winter"), (1, 2), (False, True), (40, 400), (8, 11)
    ):
        villager = Villager(
            id="01-alder", hunger=hunger, mood=chance.randint(-3, 0), has_eaten=True, news=[News(what="hunger")]
        )
        others = [Villager(id=f"{number:02}-birch") for number in range(2, 31)]
        options = GranaryOptions(first_season=season)
        yield Land(
            options=options, tick=2, villagers=[villager, *others], granary=loaves, ration=ration, is_locked=is_locked
        )


async def _ask_odds_of_stealing(env: Path) -> dict[str, list[list[float]]]:
    """For each set of traits and each situation, under every rotation."""
    found: dict[str, list[list[float]]] = {name: [] for name in _TRAITS}
    async with _granary(env, "") as village:
        runner = village.runner
        calls = TickCalls(runner.ticks.caller, runner.context.entropy, "", 1, lambda turn: InputRecorder(), {})
        stage = Stage(1, {}, 0, runner.config, runner.roster, calls)
        for land, (name, traits) in product(_list_famines(), _TRAITS.items()):
            villager = land.villagers[0]
            villager.traits = traits
            company = choosing.choose_company(land, villager, land.villagers[1])
            dilemma = choosing.build_dilemma(
                land, villager, company, choosing.write_opening(land, stage.say), stage.say
            )
            choices = await stage.choose(replace(dilemma, rotation=by) for by in range(len(dilemma.options)))
            if not all(choice.odds for choice in choices):
                raise SystemExit("The lane failed, or gives no log-probabilities.")
            found[name].append([choice.odds["steal"] for choice in choices if choice.odds])
    return found


def measure_traits(env: Path) -> Iterator[Figure]:
    def format_mean(values: list[float]) -> str:
        mean = estimate_mean(values)
        assert mean
        return f"{mean.value:.1%} ({mean.low:.1%} to {mean.high:.1%})"

    found = asyncio.run(_ask_odds_of_stealing(env))
    means = {name: list(map(fmean, situations)) for name, situations in found.items()}
    for name, values in means.items():
        yield f"Odds of stealing with the traits {name}, in {sum(map(len, found[name]))} decisions", format_mean(values)
        if _TRAITS[name]:
            yield (
                "  less those with none",
                format_mean([odds - other for odds, other in zip(values, means["none"], strict=True)]),
            )
