"""Checks before a study's first run that its villages can be set up, and that the lanes are there and free."""

import asyncio
import os
from pathlib import Path

from village.core.errors import BadSettings, Conflict, Refused, Unavailable, VillageError
from village.core.trees import temporary_tree
from village.downloads.programs import provide_bubblewrap
from village.embedded.connection import is_running
from village.lab.problems.drawing import draw_tasks
from village.lab.study.jobs import StudyJob
from village.lab.study.protocol import Protocol, StudyLane, StudyResident, build_resident
from village.lab.study.villages import open_villages
from village.lanes.endpoints import make_lane_client, open_lane
from village.lanes.errors import LaneError, ModelMissing, WrongAddress
from village.lanes.types import Message, Question
from village.settings.configuration import locate_village

_EMBEDDED_LIMITS = (
    "Each run is a village in one process, which offers less than a live one. Its shells have no network, no GPU and "
    "no Git server. It has no web look-ups, no judges and no search by meaning. Its clock moves only between rounds, "
    "so no command outlives its turn, and free memory and disk are not shown."
)
_LANE_TIMEOUT_SECONDS = 120


def describe_limits(protocol: Protocol) -> str:
    """Says how the study's runs differ from a live village."""
    return (
        f"Each run plays the scenario {protocol.scenario}, with a tick for a round."
        if protocol.scenario
        else _EMBEDDED_LIMITS
    )


def list_used_lanes(protocol: Protocol) -> dict[str, StudyLane]:
    """Returns the lanes that some arm uses and that are not scripted, by name."""
    return {name: lane for arm in protocol.arms for name, lane in protocol.list_real_lanes(arm).items()}


def read_tokens(protocol: Protocol) -> dict[str, str]:
    """Returns each lane's token or login, by the lane's name. Refuses a token whose variable is not set."""
    variables = {
        name: lane.api_token_variable for name, lane in list_used_lanes(protocol).items() if lane.api_token_variable
    }
    for name, variable in variables.items():
        if not os.environ.get(variable):
            raise Refused(f"lanes.{name}.api_token_variable: {variable} is not set. Export it, with the lane's token.")
    logins = {name: lane.login for name, lane in list_used_lanes(protocol).items() if lane.login}
    return logins | {name: os.environ[variable].strip() for name, variable in variables.items()}


def check_not_live(protocol: Protocol, env: Path) -> None:
    """Raises Conflict if the village of `env` is running on any of the study's lanes."""
    village = locate_village(env) if env.is_file() else None
    if village and is_running(village.layout):
        live_endpoints = {StudyLane(url=resident.url).endpoint for resident in village.residents}
        if shared := [name for name, lane in list_used_lanes(protocol).items() if lane.endpoint in live_endpoints]:
            raise Conflict(
                f"The village of {env} is running on the lane of {', '.join(shared)}. A study would slow it, and "
                "its record would not show why. Stop it, use other lanes, or pass --share-lanes."
            )


async def check_arms(source: Path, jobs: list[StudyJob]) -> None:
    """Tries what only a village or a sandbox can find fault with: problems, snapshots, files and `role_actions`."""
    protocol = jobs[0].protocol
    if protocol.materials.problem_set:
        provide_bubblewrap()
        await draw_tasks(protocol.materials.problem_set, protocol.derive_case_seed(1))
    for number, job in enumerate(jobs[: len(protocol.arms)], 1):
        if job.arm.policy["role_actions"] or job.arm.snapshot or job.arm.files:
            with temporary_tree("village-check-") as folder:
                try:
                    async with open_villages(job, folder):
                        pass
                except VillageError as error:
                    reason = str(error).replace(f"{folder}/", "").replace("role_actions.", "policy.role_actions.", 1)
                    separator = "." if reason.startswith("policy.") else ": "
                    raise BadSettings(source, [f"arms[{number}]{separator}{reason}"]) from None


async def check_lane(name: str, lane: StudyLane, token: str) -> None:
    """Raises Unavailable unless the lane answers and has its model."""
    alternatives = f"Or name another with --lane {name}=MODEL@URL, or try the protocol with --scripted."
    try:
        async with make_lane_client(lane.url.removesuffix("/v1")) as http, asyncio.timeout(_LANE_TIMEOUT_SECONDS):
            resident = build_resident(lane, StudyResident(name=name, lane=name), 0, token)
            client = open_lane(http, resident.model_copy(update={"num_predict": 1}))
            facts = await client.describe()
            # A server that says nothing of the model is either behind a strict proxy or no Ollama at all.
            if lane.api_type == "ollama" and facts.can_think is None:
                await client.chat(Question([Message("user", "Hello")]))
    except WrongAddress as error:
        raise Unavailable(
            f"lanes.{name}: {lane.url} does not answer as an {lane.api_type} server does ({error}). For an "
            'OpenAI-compatible server, end the address after --lane in /v1, or set api_type = "openai" in the protocol.'
        ) from None
    except ModelMissing:
        raise Unavailable(
            f"lanes.{name}: {lane.url} lacks its model. Run `ollama pull {lane.model}`. {alternatives}"
        ) from None
    except (LaneError, TimeoutError) as error:
        raise Unavailable(
            f"lanes.{name}: {str(error) or 'it does not answer'}. Start its server. {alternatives}"
        ) from None
