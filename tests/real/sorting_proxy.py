"""A proxy that sorts the keys of every request, as Ollama 0.30 and later do to a schema on its way to llama.cpp."""

import json

import httpx
from fastapi import FastAPI, Request, Response


def create_app(server_url: str) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry={"auto_configure": False})

    @app.api_route("/{path:path}", methods=["GET", "POST"])
    async def pass_on(path: str, request: Request) -> Response:
        body = json.dumps(await request.json(), sort_keys=True) if request.method == "POST" else None
        async with httpx.AsyncClient(base_url=server_url, timeout=None, trust_env=False) as server:
            answer = await server.request(request.method, path, content=body)
        return Response(answer.content, answer.status_code, media_type="application/json")

    return app
