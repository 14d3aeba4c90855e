from fastapi import FastAPI

from village.core.app import ONLOOKERS, service_app
from village.core.tokens import Directory
from village.federation.schemas import Traffic
from village.federation.service import Federation


def create_app(federation: Federation, directory: Directory) -> FastAPI:
    app = service_app("federation", directory)

    @app.get("/v1/traffic", dependencies=[ONLOOKERS])
    async def traffic() -> Traffic:
        return federation.traffic()

    return app
