"""The gateway's one route, which reports on its traffic."""

from fastapi import FastAPI

from village.federation.schemas import Traffic
from village.federation.service import Federation
from village.runtime.app import ONLOOKERS, create_service_app
from village.runtime.tokens import CallerDirectory


def create_app(federation: Federation, directory: CallerDirectory) -> FastAPI:
    app = create_service_app("federation", directory)

    @app.get("/v1/traffic", dependencies=[ONLOOKERS])
    async def traffic() -> Traffic:
        """Returns what the gateway has heard from other villages, and what it has dropped, since it started."""
        return federation.traffic()

    return app
