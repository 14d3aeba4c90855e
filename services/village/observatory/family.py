"""Fetches the family tree of the village's own models, and of the residents that run on them."""

from village.commons.schemas.artifacts import Artifact
from village.observatory.pictures.lineage import Tree, draw_family
from village.observatory.site import SiteVisit
from village.runner.schemas import Status


async def fetch_family(visit: SiteVisit, status: Status | None, *models: Artifact) -> list[Tree]:
    """Draws the descendants with the models that they run on, and these further models."""
    descendants = [resident for resident in (status.residents if status else []) if resident.parentage]
    wanted = [resident.parentage.artifact for resident in descendants if resident.parentage]
    found = await visit.commons.artifacts(wanted) if wanted else []
    return draw_family(list({model.id: model for model in (*found, *models)}.values()), descendants)
