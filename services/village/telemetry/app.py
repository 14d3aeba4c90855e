import asyncio
from collections.abc import Mapping

import httpx
from fastapi import FastAPI

from village.core.app import ONLOOKERS, service_app
from village.core.tokens import Directory

WATCHED = ("runner", "commons", "memory", "authority", "tools", "sandbox")
_ANSWER_SECONDS = 2


async def _is_healthy(http: httpx.AsyncClient) -> bool:
    try:
        return (await http.get("/healthz", timeout=_ANSWER_SECONDS)).is_success
    except httpx.HTTPError:
        return False


def create_app(directory: Directory, services: Mapping[str, httpx.AsyncClient]) -> FastAPI:
    app = service_app("telemetry", directory)

    @app.get("/", dependencies=[ONLOOKERS])
    async def overview() -> dict[str, dict[str, bool]]:
        """Which services answer now."""
        return {
            "services": dict(zip(services, await asyncio.gather(*map(_is_healthy, services.values())), strict=True))
        }

    return app
