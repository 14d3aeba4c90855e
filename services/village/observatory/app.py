import jinja2
from fastapi import FastAPI
from fastapi.responses import HTMLResponse

from village.core.app import service_app
from village.core.errors import VillageError
from village.core.tokens import Directory
from village.runner.client import RunnerClient

_HEADERS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"}


def create_app(directory: Directory, runner: RunnerClient) -> FastAPI:
    app = service_app("observatory", directory)
    loader = jinja2.PackageLoader("village.observatory")
    page = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined).get_template(
        "home.html"
    )

    @app.get("/")
    async def home() -> HTMLResponse:
        try:
            status = await runner.status()
        except VillageError:
            status = None
        return HTMLResponse(page.render(status=status), headers=_HEADERS)

    return app
