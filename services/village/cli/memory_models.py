"""The models of the memory gateway, which are fetched before it starts."""

from village.cli.output import say
from village.core.configuration import Configuration
from village.core.retrieval.models import Model, fetch_missing
from village.memory.projections.wiring import Wanted


def wanted_by(configuration: Configuration) -> Wanted:
    settings, beside = configuration.settings, configuration.path.absolute().parent
    return Wanted(settings, configuration.layout.state("memory"), beside, is_patient=settings.scheduler == "rounds")


def models_of(configuration: Configuration) -> list[Model]:
    wanted = wanted_by(configuration)
    return [model for model in (wanted.embedder, wanted.reranker) if model]


def provide_memory_models(configuration: Configuration) -> None:
    fetch_missing(models_of(configuration), say)
