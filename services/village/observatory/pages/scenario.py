"""The pages of a scenario's world and its characters, drawn from its scene alone."""

import asyncio

from fastapi import Response

from village.observatory.activity import ActivityQuery, fetch_activity
from village.observatory.pages.findings import fetch_recent_findings
from village.observatory.pictures import scene
from village.observatory.site import SiteVisit
from village.observatory.whispers import list_hearers
from village.runner.schemas import Status
from village.runner.schemas.scenario import Chose, Happened, Revised


async def render_world(visit: SiteVisit, status: Status) -> Response:
    """Renders the home page of a village that plays a scenario."""
    scenario, findings, choices, happenings = await asyncio.gather(
        visit.runner.scenario(),
        fetch_recent_findings(visit, status),
        fetch_activity(visit, ActivityQuery(kind=Chose.kind, limit=5)),
        fetch_activity(visit, ActivityQuery(kind=f"{Happened.kind},{Revised.kind}", limit=12)),
    )
    return visit.render(
        "scenario",
        status=status,
        scenario=scenario,
        drawing=scene,
        hearers=list_hearers(scenario),
        findings=findings,
        choices=choices,
        happenings=happenings,
    )


async def render_character(visit: SiteVisit, status: Status) -> Response:
    """Renders the page of the one resident in `status`, who plays a character."""
    resident = status.residents[0]
    scenario, findings, lately, revisions = await asyncio.gather(
        visit.runner.scenario(),
        fetch_recent_findings(visit, status),
        fetch_activity(visit, ActivityQuery(resident=resident.id, limit=20)),
        fetch_activity(visit, ActivityQuery(kind=Revised.kind, limit=100), item=resident.id),
    )
    return visit.render(
        "character",
        resident=resident,
        character=next((figure for figure in scenario.scene.characters if figure.id == resident.id), None),
        can_hear=resident.id in list_hearers(scenario),
        findings=[finding for finding in findings if finding.is_about(resident.id) or finding.lane == resident.lane],
        lately=lately,
        revisions=revisions,
    )
