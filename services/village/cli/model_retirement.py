"""`village model retire`: frees a model's lanes and weights, and keeps its record."""

import asyncio
from pathlib import Path

from village.cli.model_lanes import explain_lane_errors, find_lane, list_ollama_residents, serving_lane
from village.commons.schemas.artifacts import Artifact, ModelImport, Retire
from village.console.output import say, warn
from village.core.errors import Conflict, Refused, Unavailable
from village.embedded.clients import Clients
from village.embedded.configuration import load_founded_village
from village.embedded.connection import ask_village
from village.embedded.requests import build_request, change_village
from village.lanes.endpoints import make_lane_client
from village.lanes.model_store import ModelStore
from village.lanes.names import full_name
from village.settings.configuration import Configuration
from village.settings.residents import ResidentSettings


def retire_model(env: Path, typed: str, url: str | None, reason: str) -> None:
    """Retires a model on which no resident runs. It can be repeated, to free it on a further lane."""
    configuration = load_founded_village(env)
    artifact = ask_village(configuration, lambda clients: clients.commons.artifact(typed))
    if artifact.form != "model":
        raise Refused(
            f"{artifact.id} is a {artifact.form}, so there is no model to retire. `village artifacts` lists "
            "the artifacts."
        )
    retirement = build_request(Retire, artifact=artifact.id, reason=reason)
    imports = _list_own_imports(configuration, artifact)
    _check_nobody_runs_on(configuration, artifact, imports)

    async def retire(clients: Clients) -> None:
        if artifact.state != "retired":
            await clients.commons.retire(retirement)
        await clients.sandbox.delete_unused_weights()

    change_village(env, retire)
    is_kept = any((configuration.layout.weights / file.digest).exists() for file in artifact.weights)
    weights = " Weights that another model shares stay." if is_kept else " Its weights are deleted."
    say(f"{artifact.id} is retired, and its record stays.{weights if artifact.weights else ''}")
    if imports:
        _delete_from_lanes(configuration, artifact, {model_import.digest for model_import in imports}, url)


def _list_own_imports(configuration: Configuration, artifact: Artifact) -> list[ModelImport]:
    """Lists the artifact's imports, apart from those that are the very same model as a live artifact's."""
    everything = ask_village(configuration, lambda clients: clients.commons.list_all(Artifact))
    others = [other for other in everything if other.id != artifact.id and other.state != "retired"]
    shared = {model_import.digest for other in others for model_import in other.imports}
    return [model_import for model_import in artifact.imports if model_import.digest not in shared]


def _check_nobody_runs_on(configuration: Configuration, artifact: Artifact, imports: list[ModelImport]) -> None:
    names = {full_name(model_import.name) for model_import in imports}
    digests = {model_import.digest for model_import in imports}
    for resident in ask_village(configuration, lambda clients: clients.runner.status(None)).residents:
        # The runner knows a resident's digest only once it has asked the lane.
        runs_on_it = resident.model_digest in digests if resident.model_digest else full_name(resident.model) in names
        if runs_on_it and resident.phase != "retired":
            raise Conflict(
                f"{resident.id} runs on {artifact.id}. First remove that resident's keys from "
                f"{configuration.path}, and run `village apply`."
            )


def _delete_from_lanes(configuration: Configuration, artifact: Artifact, digests: set[str], url: str | None) -> None:
    """Deletes the model from the Ollama at `url`, or else from those of all residents."""
    urls = [url] if url else [resident.url for resident in list_ollama_residents(configuration)]
    is_deleted = False
    for lane in (find_lane(configuration, artifact.id, address) for address in dict.fromkeys(urls) or [None]):
        try:
            with serving_lane(configuration, lane) as served, explain_lane_errors(f"{lane.url} was not freed"):
                for name in asyncio.run(_delete(served, digests)):
                    is_deleted = True
                    say(f"Deleted {name} from {lane.url}.")
        except Unavailable as error:
            warn(str(error))
    if not is_deleted:
        warn(
            f"It was not found on any lane. If another Ollama has it, run: village model retire {artifact.id} "
            "--url LANE"
        )


async def _delete(lane: ResidentSettings, digests: set[str]) -> list[str]:
    async with make_lane_client(lane.endpoint) as http:
        return await ModelStore(http, lane).delete_by_digest(digests)
