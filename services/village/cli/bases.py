"""`village nursery base add` and `remove`."""

import re
import shutil
from pathlib import Path

from village.commons.schemas.artifacts import Artifact
from village.console.output import format_size, say
from village.contracts.models import BASE_NAME
from village.conversion.base_model import FILE_PATTERNS, BaseModelFolder
from village.core.errors import Conflict, NotFound, Refused
from village.core.files import make_private_folder
from village.core.staging_folders import staging_folder
from village.downloads.hub_models import download_from_hub
from village.embedded.clients import Clients
from village.embedded.configuration import load_leniently
from village.embedded.requests import change_village
from village.sandbox.schemas.training import Base
from village.sandbox.training.bases import digest_base

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def add_base(env: Path, model: str, typed_name: str | None) -> None:
    """Checks a model, copies its files into the village, and records that as an intervention."""
    name = (typed_name or Path(model).resolve().name).strip().lower()
    if not re.fullmatch(BASE_NAME, name):
        raise Refused("A base's name has up to 60 letters, digits, dots, hyphens and underscores. Give it a --name.")
    layout = load_leniently(env).layout
    _check_is_free(env, name)
    source = BaseModelFolder.read(_find_folder(model))
    source.check()
    say(f"Copying {format_size(sum(path.stat().st_size for path in source.list_files()))} into the village.")
    with staging_folder(layout.root, ".base-") as staging:
        copy = staging / name
        copy.mkdir()
        for path in source.list_files():
            shutil.copyfile(path, copy / path.name)
        base = Base(name=name, digest=digest_base(copy), parameters=source.count_parameters())
        _check_is_free(env, name)
        shutil.rmtree(layout.bases / name, ignore_errors=True)  # a killed command may have left it
        shutil.move(copy, make_private_folder(layout.bases) / name)
    change_village(env, lambda clients: clients.sandbox.add_base(base))
    say(f"{name} is a base now, with {base.parameters / 1e6:,.0f} million parameters. `village nursery train` uses it.")


def _check_is_free(env: Path, name: str) -> None:
    nursery = change_village(env, lambda clients: clients.sandbox.describe_nursery())
    if name in (base.name for base in nursery.bases):
        raise Conflict(f"There is a base called {name} already. Choose another --name.")


def _find_folder(model: str) -> Path:
    """Returns the folder that the operator named, or that of the model which it downloads."""
    path = Path(model).expanduser()
    if path.is_dir():
        return path
    if path.exists():
        raise Refused(f"{model} is a file. Name the folder that has config.json and model.safetensors.")
    if not _HUB_NAME.fullmatch(model) or path.parent.is_dir():
        raise NotFound(f"There is no folder {model}. Name one, or a model such as HuggingFaceTB/SmolLM2-360M-Instruct.")
    for downloaded in download_from_hub(model, patterns=FILE_PATTERNS).values():
        return downloaded.parent
    raise Refused(f"{model} has no model in Hugging Face's own format. Name the original model, not a GGUF copy of it.")


def remove_base(env: Path, typed_name: str) -> None:
    name = typed_name.strip().lower()

    async def remove(clients: Clients) -> None:
        for model in await clients.commons.list_all(Artifact):
            if model.training and model.training.base == name and model.state != "retired":
                raise Conflict(
                    f"{model.id} cannot be used without the base {name}. Retire that model first: village model "
                    f"retire {model.id}"
                )
        await clients.sandbox.remove_base(name)

    change_village(env, remove)
    say(f"Removed {name}.")
