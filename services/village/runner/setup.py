"""What of an `.env` the runner is given."""

from pathlib import Path

from village.core.configuration import Configuration
from village.core.events import digest
from village.core.settings import (
    HostSettings,
    MemorySettings,
    ProjectionSettings,
    RunnerSettings,
    SandboxSettings,
    StackSettings,
    key_for,
    parse_disks,
)
from village.runner.policy import Policy
from village.runner.schemas import Setup


def setup_of(configuration: Configuration, policy: Policy) -> Setup:
    settings, values = configuration.settings, dict(configuration.settings)
    host = HostSettings.model_validate(values).model_dump(
        mode="json", by_alias=True, exclude={"root", "model_fallback"}
    )
    # The journal is published, so it gets no address and no path.
    habitat = {
        "nursery": settings.nursery,
        "forge": settings.forge,
        "commons_disks": list(parse_disks(settings.commons_disks)),
        "memory_semantic": settings.memory_semantic and Path(settings.memory_embedding_model).name,
        "memory_rerank": settings.memory_rerank and Path(settings.memory_rerank_model).name,
        "egress_allow": settings.egress_allow and f"sha256:{digest(settings.egress_allow)[:16]}",
    }
    return Setup(
        residents=configuration.residents,
        runner=RunnerSettings.model_validate(values),
        policy=policy,
        sandbox=SandboxSettings.model_validate(values),
        memory=MemorySettings.model_validate(values),
        at_start=host
        | StackSettings.model_validate(values).model_dump(mode="json", by_alias=True)
        | ProjectionSettings.model_validate(values).model_dump(by_alias=True, exclude={"memory_neo4j_password"}),
        habitat={key_for(name): value for name, value in habitat.items()},
    )
