"""The routes of the authority service."""

from typing import Annotated

from fastapi import FastAPI

from village.authority.schemas import HeldCapabilitiesList, Lease, Leases, NewLease, NewRuling, Release, Ruling
from village.authority.service import Authority
from village.runtime.app import (
    SERVICES_ONLY,
    THE_SERVICE,
    AWriter,
    RequestOrigin,
    allow_only,
    create_router,
    create_service_app,
    verify_routes,
)

TheAuthority = Annotated[Authority, THE_SERVICE]
_ANYONE = allow_only("resident", "operator", "observer", "service")
routes = create_router()


@routes.get("/v1/capabilities", dependencies=[_ANYONE])
async def standings(authority: TheAuthority, resident: str | None = None) -> HeldCapabilitiesList:
    """Lists each resident's capabilities and the rulings behind them, or only those of `resident`."""
    return HeldCapabilitiesList(items=authority.capabilities.list_held(resident))


@routes.post("/v1/rulings", status_code=201)
async def rule(authority: TheAuthority, ruler: AWriter, new: NewRuling, origin: RequestOrigin) -> Ruling:
    """Grants or revokes a capability. Of the residents, only the King may do this."""
    return await authority.capabilities.rule(ruler, new, origin)


@routes.get("/v1/leases", dependencies=[_ANYONE])
async def open_leases(authority: TheAuthority) -> Leases:
    """Lists the GPU leases that are held or are waiting for a GPU."""
    return Leases(items=authority.leases.list_open())


@routes.post("/v1/leases", dependencies=[SERVICES_ONLY])
async def lease(authority: TheAuthority, new: NewLease, origin: RequestOrigin) -> Lease:
    """Requests a GPU lease for a job, and returns the lease as it stands."""
    return await authority.lease(new, origin)


@routes.post("/v1/releases", status_code=204, dependencies=[SERVICES_ONLY])
async def release(authority: TheAuthority, release: Release) -> None:
    """Ends a job's GPU lease or, if no job is named, every open lease."""
    await authority.leases.release(release)


def create_app(authority: Authority) -> FastAPI:
    return create_service_app(
        "authority", authority.context.directory, [routes, verify_routes], authority, refusals=authority.refusals
    )
