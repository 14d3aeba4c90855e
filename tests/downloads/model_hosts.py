"""Stand-ins for Hugging Face's file server, and for an Ollama that takes files."""

import hashlib
import struct

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from village.lanes.scripted import Script, ScriptedLane


def gguf_with(template=""):
    """Returns the head of a GGUF file that has only a chat template."""
    key = b"tokenizer.chat_template"
    entry = struct.pack("<Q", len(key)) + key + struct.pack("<IQ", 8, len(template)) + template.encode()
    return b"GGUF" + struct.pack("<IQQ", 3, 0, 1) + entry


def hub_with(files):
    """Serves the content of each `repository/filename`, and refuses everything else."""
    app = FastAPI(openapi_url=None, telemetry={"auto_configure": False})

    @app.api_route("/{owner}/{name}/resolve/{revision}/{filename}", methods=["GET", "HEAD"])
    def resolve(owner: str, name: str, revision: str, filename: str):
        if (content := files.get(f"{owner}/{name}/{filename}")) is None:
            return Response(status_code=403)
        return Response(content, headers={"X-Repo-Commit": "1" * 40, "ETag": hashlib.sha256(content).hexdigest()})

    return app


class TakesFiles:
    """Like Ollama 0.34.1 and later (its server/create.go), it makes a model only out of a GGUF file."""

    def __init__(self, version="0.40.0"):
        self.version = version
        self.lane = ScriptedLane()
        self.blobs = {}
        self.created = {}

    def content_of(self, model):
        return self.blobs[self.created[model]["files"]["model.gguf"]]

    def app(self):
        app = FastAPI(openapi_url=None, telemetry={"auto_configure": False})
        app.get("/api/version")(lambda: {"version": self.version})
        app.head("/api/blobs/{digest}")(lambda digest: Response(status_code=200 if digest in self.blobs else 404))
        app.post("/api/blobs/{digest}")(self.upload)
        app.post("/api/create")(self.create)
        app.post("/api/show")(self.show)
        app.delete("/api/delete")(self.delete)
        app.mount("/", self.lane.app())
        return app

    async def upload(self, digest: str, request: Request):
        self.blobs[digest] = await request.body()
        is_whole = digest == f"sha256:{hashlib.sha256(self.blobs[digest]).hexdigest()}"
        return Response(status_code=201 if is_whole else 400)

    async def create(self, request: Request):
        body = await request.json()
        if "quantize" in body or list(body["files"]) != ["model.gguf"]:
            return JSONResponse({"error": "supplied file was not in GGUF format"}, 400)
        self.created[body["model"]] = body
        digest = body["files"]["model.gguf"].removeprefix("sha256:")
        crashes = b"crash" in self.content_of(body["model"])
        self.lane.scripts[body["model"]] = Script(
            replies=[{"fault": "crash"}] if crashes else [], then="repeat", digest=digest
        )
        return {"status": "success"}

    async def show(self, request: Request):
        model = (await request.json())["model"]
        if model not in self.lane.scripts:
            return JSONResponse({"error": f"model '{model}' not found"}, 404)
        return {"capabilities": ["completion"], "template": self.created[model].get("template", "{{ .Prompt }}")}

    async def delete(self, request: Request):
        model = (await request.json())["model"].removesuffix(":latest")
        del self.created[model], self.lane.scripts[model]
