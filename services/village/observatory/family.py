"""Fetches the family tree of the village's own models, and of the residents that run on them."""

from contextlib import suppress

from village.commons.schemas.artifacts import Artifact
from village.core.errors import NotFound
from village.observatory.pictures.lineage import Tree, draw_family
from village.observatory.site import SiteVisit
from village.runner.schemas import Status


async def fetch_family(visit: SiteVisit, status: Status | None, *models: Artifact) -> list[Tree]:
    """Draws the descendants with the models that they run on, and these further models."""
    descendants = [resident for resident in (status.residents if status else []) if resident.parentage]
    by_id = {model.id: model for model in models}
    for wanted in {resident.parentage.artifact for resident in descendants if resident.parentage} - by_id.keys():
        with suppress(NotFound):  # it is hidden
            by_id[wanted] = await visit.commons.artifact(wanted)
    return draw_family(list(by_id.values()), descendants)
