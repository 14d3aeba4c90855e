"""Picks out of an `.env` what the runner is given."""

from pathlib import Path

from village.contracts.events import short_digest
from village.runner.schemas import Setup
from village.runner.schemas.policy import Policy
from village.settings.configuration import Configuration
from village.settings.groups import (
    FederationSettings,
    HostSettings,
    LibrarySettings,
    MemorySettings,
    ProjectionSettings,
    RunnerSettings,
    SandboxSettings,
    StackSettings,
    WakeSettings,
    key_for,
)
from village.settings.types import parse_disks

_SECRETS = {"memory_neo4j_password", "memory_embedding_api_token"}


def build_setup(configuration: Configuration, policy: Policy) -> Setup:
    """Returns the set-up that the runner applies, from the operator's configuration and policy."""
    settings = configuration.settings
    values = dict(configuration.settings)
    host = HostSettings.model_validate(values).model_dump(
        mode="json", by_alias=True, exclude={"root", "model_fallback", "fork"}
    )
    # The journal is published, so it gets no address and no path.
    habitat = {
        "nursery": settings.nursery,
        "forge": settings.forge,
        "habitat_packages": settings.habitat_packages,
        "browser": settings.browser,
        "commons_disks": list(parse_disks(settings.commons_disks)),
        "memory_semantic": settings.memory_semantic and Path(settings.memory_embedding_model).name,
        "memory_rerank": settings.memory_rerank and Path(settings.memory_rerank_model).name,
        "egress_allow": settings.egress_allow and f"sha256:{short_digest(settings.egress_allow)}",
        "library_dir": bool(settings.library_dir),
        "library_documents": bool(settings.library_documents),
        "library_semantic": settings.library_semantic and Path(settings.memory_embedding_model).name,
        "library_image_model": Path(settings.library_image_model).name,
    }
    tools = {
        "wikipedia_enabled": settings.has_wikipedia and settings.wikipedia_language,
        "huggingface_enabled": settings.huggingface_enabled,
        "judge_model": settings.judge_model or "",
    }
    return Setup(
        residents=configuration.residents,
        runner=RunnerSettings.model_validate(values),
        policy=policy,
        sandbox=SandboxSettings.model_validate(values),
        memory=MemorySettings.model_validate(values),
        wake=WakeSettings.model_validate(values),
        tools={key_for(name): value for name, value in tools.items()},
        at_start=host
        | FederationSettings.model_validate(values).model_dump(mode="json", by_alias=True)
        | LibrarySettings.model_validate(values).model_dump(by_alias=True)
        | StackSettings.model_validate(values).model_dump(mode="json", by_alias=True)
        | ProjectionSettings.model_validate(values).model_dump(by_alias=True, exclude=_SECRETS),
        habitat={key_for(name): value for name, value in habitat.items()},
    )
