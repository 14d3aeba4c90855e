"""Runs podman-compose on the bundled files, with the values that `.env` has when the village reads it."""

import json
import os
import sys
import tempfile
from collections.abc import Iterable

import yaml
from pydantic import ValidationError

from village.core.errors import Refused
from village.core.files import PACKAGE, bundled
from village.downloads.library_models import build_library_setup
from village.downloads.memory_models import list_memory_models
from village.embedded.ports import format_address
from village.lanes.endpoints import parse_port
from village.runtime.client import is_loopback
from village.search.models import ModelFiles
from village.settings.channels import find_local_port, split_channels
from village.settings.configuration import VILLAGE_KEYS, Configuration
from village.settings.groups import STACK_MCP_PORT, Settings
from village.settings.types import parse_disks
from village.stack.declaration import Stack
from village.stack.folders import find_pip_index
from village.stack.podman import run_program

OPTIONAL = ("nursery", "forge", "relay", "federation")
PROJECTIONS = ("chroma", "neo4j")
SANDBOXES = ("habitat", "nursery", "forge")
_GIVEN_TO_CONTAINERS = {"http_proxy", "https_proxy", "memory_embedding_api_token"}
_SECRETS = {name for name, field in Settings.model_fields.items() if not field.repr} - _GIVEN_TO_CONTAINERS


def list_relay_ports(configuration: Configuration) -> list[int]:
    """Lists the ports on the host's loopback that containers must reach through the relay."""
    settings = configuration.settings
    urls = [resident.url for resident in configuration.residents]
    for url, is_used in (
        (settings.memory_embedding_url, settings.memory_semantic or settings.library_semantic),
        (settings.review_url, settings.review_model),
        (settings.judge_url, settings.judge_model),
        (settings.wikipedia_url, settings.wikipedia_enabled),
        (settings.huggingface_url, settings.huggingface_enabled),
        (settings.guard_webhook_url, True),
        (settings.heartbeat_url, True),
        (f"mqtt://{settings.wake_mqtt_host}:{settings.wake_mqtt_port}", settings.wake_mqtt_host),
    ):
        urls += [url] if url and is_used else []
    channel_ports = filter(None, map(find_local_port, split_channels(settings.alert_urls)))
    return sorted({*(parse_port(url) for url in urls if is_loopback(url)), *channel_ports})


def _locate_models(models: Iterable[ModelFiles]) -> dict[str, str]:
    """Returns the folder of each local model, by its setting. The container has each at the same path."""
    return {model.setting: str(model.folder.resolve()) for model in models if not model.is_remote}


def build_variables(configuration: Configuration) -> dict[str, str]:
    """Returns the variables that the compose files use. Secrets that no container needs are left out."""
    settings = configuration.settings
    library = build_library_setup(configuration)
    values = settings.model_dump(mode="json", by_alias=True, exclude=_SECRETS)
    return {key: value if isinstance(value, str) else json.dumps(value) for key, value in values.items()} | {
        "VILLAGE_ROOT": str(configuration.layout.root.resolve()),
        "VILLAGE_ENV": str(configuration.path.absolute()),
        "VILLAGE_CA_BUNDLE": str(configuration.ca_bundle or ""),
        "VILLAGE_PACKAGE": str(PACKAGE),
        "MEMORY_BIND": format_address(settings.memory_bind),
        "VILLAGE_WEBUI_BIND": format_address(settings.webui_bind),
        # Podman splits pasta's options at commas, so each port needs a flag of its own.
        "VILLAGE_RELAY_PORTS": ",-T,".join(map(str, list_relay_ports(configuration))) or settings.relay_ports,
        "PIP_INDEX_URL": find_pip_index() or "",
        "VILLAGE_FEDERATION_BIND": format_address(settings.federation_bind),
        "VILLAGE_MCP_BIND": format_address(settings.mcp_bind),
        "VILLAGE_MCP_PORT": str(settings.mcp_port or STACK_MCP_PORT),
        "VILLAGE_LIBRARY_DIR": str(library.notes and library.notes.resolve()),
        "VILLAGE_LIBRARY_DOCUMENTS": str(library.documents and library.documents.resolve()),
        **_locate_models([*list_memory_models(configuration), *library.models]),
    }


class Compose:
    """Runs podman-compose on the files that a village's settings call for.

    `also` names optional services that are included whatever the settings say.
    """

    def __init__(self, configuration: Configuration, also: Iterable[str] = ()) -> None:
        settings = configuration.settings
        is_enabled = {
            "nursery": settings.nursery,
            "nursery-cpu": settings.nursery and not settings.nursery_gpus,
            "forge": settings.forge,
            "relay": list_relay_ports(configuration),
            "models": settings.memory_semantic or settings.memory_rerank,
            "chroma": settings.memory_semantic,
            "embedding-lane": settings.memory_semantic and settings.memory_embedding_url,
            "neo4j": settings.memory_graph,
            "library": settings.library_dir,
            "documents": settings.library_documents,
            "library-models": settings.library_semantic or settings.library_image_model,
            "browser": settings.browser,
            "federation": settings.federation != "off",
            "federation-gateway": settings.federation == "gateway",
        }
        self._optional = [name for name in is_enabled if is_enabled[name] or name in also]
        self._models = {"memory": list_memory_models(configuration), "tools": build_library_setup(configuration).models}
        self._settings = settings
        inherited = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith("COMPOSE_") and key not in VILLAGE_KEYS
        }
        self._environment = inherited | build_variables(configuration)

    def run(self, *arguments: str) -> str:
        with tempfile.NamedTemporaryFile("w", suffix=".yaml", encoding="utf-8") as overlay:
            overlay.write(self._render_overlay())
            overlay.flush()
            files = [bundled("compose.yaml"), *(bundled("compose") / f"{name}.yaml" for name in self._optional)]
            flags = [f"--file={file}" for file in (*files, overlay.name)]
            command = [sys.executable, "-m", "podman_compose", "--env-file", os.devnull, *flags, *arguments]
            return run_program(*command, environment=self._environment, shown_as="podman-compose")

    def declared(self) -> Stack:
        """Returns the stack as compose resolves it."""
        try:
            return Stack.model_validate(yaml.safe_load(self.run("--dry-run", "config")))
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise Refused(
                f"The compose files have an entry that `village` cannot use: {where}. Undo that edit."
            ) from None

    def _render_overlay(self) -> str:
        """Returns a last compose file, with the mounts and ports that a variable cannot express."""
        disks = [
            {"type": "bind", "source": str(path), "target": f"/disks/{name}", "bind": {"propagation": "nosuid"}}
            for name, path in parse_disks(self._settings.commons_disks).items()
        ]
        sandboxes = [name for name in SANDBOXES if name not in OPTIONAL or name in self._optional]
        lines = [f"  {name}: {json.dumps({'volumes': disks}, ensure_ascii=False)}" for name in sandboxes]
        for name in ("tools", "memory"):
            paths = sorted(set(_locate_models(self._models[name]).values()))
            models = [{"type": "bind", "source": path, "target": path, "read_only": True} for path in paths]
            lines += [f"  {name}:", f"    volumes: {json.dumps(models, ensure_ascii=False)}"]
        lines += [] if self._settings.memory_gateway_enabled else ["    ports: !reset []"]
        return "\n".join(["services:", *lines]).replace("$", "$$")
