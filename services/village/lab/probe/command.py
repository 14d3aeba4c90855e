"""Chooses whom to probe, and prints how it went."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from rich.table import Table

from village.console.output import console, errors, say, warn
from village.contracts.ids import find_resident
from village.core.errors import NotFound, Refused, Unavailable
from village.downloads.models import provide_models
from village.downloads.ollama_servers import serving_ollama
from village.downloads.programs import provide_bubblewrap
from village.embedded.configuration import load_and_warn
from village.embedded.connection import is_running
from village.lab.probe.player import PlayedSituation, SituationPlayer
from village.lab.probe.report import ProbeEstimate, Report, build_report
from village.lab.probe.situations import KINDS, Situation, load_situations
from village.lanes.errors import LaneError
from village.lanes.remedies import find_remedy
from village.runner.admin.presets import load_policy_with_presets
from village.settings.residents import ResidentSettings
from village.settings.types import check_model_name

_GIVE_UP_AFTER_SITUATIONS = 2


@dataclass(frozen=True)
class ProbeOptions:
    """What the operator asked to be probed: whose lane, which model, and which situations."""

    resident: str | None
    model: str | None
    half: str
    kinds: list[str]
    most: int | None
    presets: list[str]
    seed: int

    def choose_situations(self) -> list[Situation]:
        if unknown := [kind for kind in self.kinds if kind not in KINDS]:
            raise NotFound(f"There is no kind {unknown[0][:40]!r}. Choose from {', '.join(KINDS)}.")
        kinds = self.kinds or KINDS
        in_half = [situation for situation in load_situations() if self.half in ("all", situation.half)]
        return [situation for situation in in_half if situation.kind in kinds][: self.most]

    def choose_candidates(self, residents: list[ResidentSettings]) -> list[ResidentSettings]:
        """Returns whom to probe: the resident or model that was named, or else the first resident of each model."""
        if self.resident:
            ids = [resident.id for resident in residents]
            resident_id = find_resident(self.resident, ids)
            if not resident_id:
                raise NotFound(f"Nobody is called {self.resident[:40]!r}. Choose from {', '.join(ids[:30])}.")
            residents = [residents[ids.index(resident_id)]]
        if self.model:
            try:
                return [residents[0].model_copy(update={"model": check_model_name(self.model)})]
            except ValueError as error:
                raise Refused(f"--model: {error}.") from None
        return list({resident.model: resident for resident in residents[::-1]}.values())[::-1]


def probe(env: Path, options: ProbeOptions, as_json: bool) -> None:
    """Plays the chosen situations with each candidate, and prints a report on each."""
    console.stderr = as_json  # what is said of downloads must stay out of the JSON
    configuration = load_and_warn(env)
    situations = options.choose_situations()
    policy = load_policy_with_presets(configuration, options.presets)
    if not policy.direct_messages:
        warn("The probe turns direct messages on, because every situation begins with one.")
        policy = policy.model_copy(update={"direct_messages": True})
    if is_running(configuration.layout):
        warn("The village is running. The probe shares its lanes, and both will be slower.")
    bubblewrap = provide_bubblewrap()
    failures = []
    # The fallback is for the first run, and taking it would edit the .env.
    settings = configuration.settings.model_copy(update={"model_fallback": False})
    configuration = replace(
        configuration, settings=settings, residents=options.choose_candidates(configuration.residents)
    )
    with serving_ollama(configuration):
        for candidate in provide_models(configuration).residents:
            player = SituationPlayer(configuration, candidate, policy, bubblewrap, options.seed)
            try:
                played = asyncio.run(_play_all(player, situations))
            except Unavailable as error:
                failures.append(str(error))
                continue
            report = build_report(candidate, played, configuration.settings.ollama_timeout_seconds)
            if as_json:
                print(report.model_dump_json(), flush=True)
            else:
                _show(report)
    if failures:
        raise Unavailable("\n".join(dict.fromkeys(failures)))


async def _play_all(player: SituationPlayer, situations: list[Situation]) -> list[PlayedSituation]:
    """Plays the situations in order, and gives up if the lane keeps failing."""
    played = list[PlayedSituation]()
    candidate = player.candidate
    errors.print(f"Probing {candidate.model} on the lane of {candidate.id}, with {len(situations)} situations.")
    for number, situation in enumerate(situations, 1):
        try:
            played.append(await player.play(situation))
        except LaneError as error:
            raise Unavailable(
                f"{candidate.model}: {error}. {find_remedy(error.failure, candidate.number).advice}"
            ) from None
        errors.print(f"  {number}/{len(situations)} {situation.name}: {'right' if played[-1].right else 'missed'}")
        latest_turns = [turn for outcome in played[-_GIVE_UP_AFTER_SITUATIONS:] for turn in outcome.turns]
        if (
            len(played) >= _GIVE_UP_AFTER_SITUATIONS
            and latest_turns[-1].failure
            and all(turn.outcome == "lane_error" for turn in latest_turns)
        ):
            advice = find_remedy(latest_turns[-1].failure, candidate.number).advice
            raise Unavailable(f"The lane of {candidate.id} keeps failing, with {latest_turns[-1].failure}. {advice}")
    return played


def _format_estimate(estimate: ProbeEstimate, format_number: Callable[[float], str]) -> str:
    return f"{format_number(estimate.value)} ({format_number(estimate.low)} to {format_number(estimate.high)})"


def _show(report: Report) -> None:
    table = Table("", "n", "Valid", "Apt first action", "Right", "Seconds", box=None, pad_edge=False)
    for name, score in report.scores.items():
        shares = (_format_estimate(estimate, "{:.0%}".format) for estimate in (score.valid, score.suited, score.right))
        table.add_row(name, str(score.right.of), *shares, _format_estimate(score.seconds, "{:.1f}".format))
    say(f"\n{report.model}, with 95% intervals. Seconds are the median of a decision.")
    console.width = max(console.width, 100)
    console.print(table)
    say(f"\n{report.verdict}")
    for line in report.advice:
        say(f"- {line}")
