import asyncio

from fastapi import FastAPI

from village.core.app import only, service_app
from village.core.tokens import Directory
from village.tools import service
from village.tools.schemas import Answer, Calc, HashDigest, StatsSummary, SubnetInfo, UnitConvert


def create_app(directory: Directory) -> FastAPI:
    app = service_app("tools", directory)
    users = [only("resident", "operator", "observer")]
    one_conversion_at_a_time = asyncio.Lock()  # pint's registry is not safe in two threads

    @app.post("/v1/calc", dependencies=users)
    async def calc(request: Calc) -> Answer:
        return service.calc(request)

    @app.post("/v1/unit_convert", dependencies=users)
    async def unit_convert(request: UnitConvert) -> Answer:
        async with one_conversion_at_a_time:
            return await asyncio.to_thread(service.unit_convert, request)

    @app.post("/v1/subnet_info", dependencies=users)
    async def subnet_info(request: SubnetInfo) -> Answer:
        return service.subnet_info(request)

    @app.post("/v1/hash_digest", dependencies=users)
    async def hash_digest(request: HashDigest) -> Answer:
        return service.hash_digest(request)

    @app.post("/v1/stats_summary", dependencies=users)
    async def stats_summary(request: StatsSummary) -> Answer:
        return await asyncio.to_thread(service.stats_summary, request)

    return app
