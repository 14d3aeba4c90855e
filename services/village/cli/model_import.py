"""`village model import`: hands an Ollama a GGUF file, or a model from the archive."""

import asyncio
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from village.cli.model_lanes import explain_lane_errors, find_lane, serving_lane
from village.commons.schemas.artifacts import Artifact, ModelImport
from village.console.output import format_size, say, warn
from village.contracts.ids import BUILT_INS, resident_key, resident_name
from village.contracts.models import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from village.conversion.base_model import BaseModelFolder
from village.core.errors import Conflict, Damaged, Refused, Unavailable
from village.core.extras import require_extra
from village.core.files import DEFAULT_ENV, hash_file
from village.core.layout import Layout
from village.core.staging_folders import staging_folder
from village.embedded.configuration import load_env, load_founded_village
from village.embedded.connection import ask_village
from village.embedded.requests import build_request, change_village
from village.lanes.endpoints import make_lane_client
from village.lanes.gguf import check_gguf
from village.lanes.identity import identify
from village.lanes.model_store import ModelStore
from village.sandbox.training.bases import digest_base
from village.settings.configuration import Configuration
from village.settings.residents import ResidentSettings


def import_model(env: Path, model: str, name: str, url: str | None, *, replace: bool) -> None:
    """Imports a file, or the artifact that `model` names if there is no such file."""
    if re.fullmatch("[Aa][0-9]+", model) and not Path(model).exists():
        _import_artifact(env, model, name, url, replace)
        return
    file = Path(model)
    check_gguf(file)
    configuration = load_env(env) if env != DEFAULT_ENV or env.exists() else None
    lane = find_lane(configuration, name, url)
    with serving_lane(configuration, lane) as lane, explain_lane_errors(f"{file} was not imported"):
        asyncio.run(_check_name(lane, replace))
        asyncio.run(_upload(lane, file, str(file)))
    say(f"{name} is ready at {lane.url}. To use it, set a resident's MODEL to that name, and run `village apply`.")


def _import_artifact(env: Path, typed: str, name: str, url: str | None, replace: bool) -> None:
    """Loads a model of the archive into a lane, and records the digest by which its residents are then known."""
    configuration = load_founded_village(env)
    artifact = ask_village(configuration, lambda clients: clients.commons.artifact(typed))
    artifact.check_usable()
    if artifact.form != "model":
        raise Refused(
            f"{artifact.id} is a {artifact.form}, so there is no model to import. `village artifacts` lists "
            "the artifacts."
        )
    build_request(ModelImport, name=name, digest="0")
    lane = find_lane(configuration, name, url)
    with serving_lane(configuration, lane) as lane, explain_lane_errors(f"{artifact.id} was not imported"):
        asyncio.run(_check_name(lane, replace))
        with _provide_gguf(configuration, artifact) as file:
            digest = asyncio.run(_upload(lane, file, artifact.id))
    if not digest:
        raise Unavailable(f"{lane.url} has {name}, but does not state its digest. Import it again, with --replace.")
    change_village(env, lambda clients: clients.commons.record_import(artifact, ModelImport(name=name, digest=digest)))
    if artifact.state != "verified":
        warn(f"{artifact.id} is {artifact.state}: nothing has shown it to be better than its parent.")
    say(f"{name} is ready at {lane.url}. To make it a resident, add this to {env}, and run `village apply`:\n")
    print(_write_block(configuration, lane))


@contextmanager
def _provide_gguf(configuration: Configuration, artifact: Artifact) -> Iterator[Path]:
    """Yields the model as one GGUF file, which is made for the purpose if the model is an adapter."""
    layout = configuration.layout
    stored = {PurePosixPath(file.path).name: layout.weights / file.digest for file in artifact.weights}
    _check_is_whole(layout, artifact)
    with staging_folder(layout.root, ".import-") as staging:
        target = staging / "model.gguf"
        if artifact.training:
            require_extra("convert", "Converting a model")
            from village.conversion.gguf_writer import write_merged_gguf

            say(f"Merging {artifact.id} into {artifact.training.base}, and converting it.")
            base = BaseModelFolder.read(layout.bases / artifact.training.base)
            tempfile.tempdir = str(staging)  # the writer spools its tensors, and /tmp may be in memory
            try:
                write_merged_gguf(base, stored[ADAPTER_CONFIG], stored[ADAPTER_WEIGHTS], target)
            finally:
                tempfile.tempdir = None
            yield target
            return
        if not artifact.weights:
            for number, file in enumerate(
                ask_village(configuration, lambda clients: clients.commons.files(artifact)).files
            ):
                stored[file.path] = staging / str(number)
                stored[file.path].write_bytes(file.content)
        gguf_files = [path for name, path in stored.items() if name.lower().endswith(".gguf")]
        if len(gguf_files) != 1:
            raise Refused(f"{artifact.id} was not trained by the nursery, so it must hold exactly one .gguf file.")
        check_gguf(gguf_files[0], artifact.id)
        yield gguf_files[0]


def _check_is_whole(layout: Layout, artifact: Artifact) -> None:
    """Raises Damaged unless the weights and the base are as on record, since the import would vouch for them."""
    paths = [layout.weights / file.digest for file in artifact.weights]
    damaged = [path for path in paths if not path.is_file() or hash_file(path) != path.name]
    if (training := artifact.training) and digest_base(layout.bases / training.base) != training.base_digest:
        damaged.append(layout.bases / training.base)
    if damaged:
        raise Damaged(f"{damaged[0]} is missing, or does not match its hash. Restore a backup.")


async def _check_name(lane: ResidentSettings, replace: bool) -> None:
    async with make_lane_client(lane.endpoint) as http:
        if await ModelStore(http, lane).has_model() and not replace:
            raise Conflict(f"{lane.url} has a model called {lane.model}. Choose another --name, or add --replace.")


async def _upload(lane: ResidentSettings, file: Path, label: str) -> str | None:
    """Hands the file over, and returns the digest that the lane gives the model."""
    async with make_lane_client(lane.endpoint) as http:
        say(f"Handing {label} ({format_size(file.stat().st_size)}) to {lane.url}, and trying it.")
        await ModelStore(http, lane).add_gguf(file)
        return (await identify(http, lane)).digest


def _write_block(configuration: Configuration, lane: ResidentSettings) -> str:
    """Returns the lines of the .env for a new resident, under a number and a name that nobody has had."""
    known = ask_village(configuration, lambda clients: clients.runner.status(None)).residents
    ids = [*(resident.id for resident in known), *(resident.id for resident in configuration.residents)]
    number = max(int(resident_key(resident)) for resident in ids) + 1
    name = re.sub("[^a-z0-9]+", "-", lane.model.lower().partition(":")[0].rpartition("/")[2]).strip("-")[:20]
    if not name[:1].isalpha() or name in (*map(resident_name, ids), *BUILT_INS):
        name = f"descendant{number}"
    values = {"NAME": name, "URL": lane.url, "MODEL": lane.model}
    return "\n".join(f"OLLAMA_AGENT_{number}_{key}={value}" for key, value in values.items())
