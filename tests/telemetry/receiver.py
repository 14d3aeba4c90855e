"""A local server that stands for a webhook, an ntfy server and a heartbeat's monitor."""

from fastapi import FastAPI, Request


class Receiver:
    """`refusals` are sent in place of the next answers to a post."""

    def __init__(self):
        self.bodies = []
        self.refusals = []
        self.beats = 0
        self.app = FastAPI(openapi_url=None, telemetry={"auto_configure": False})

        @self.app.get("/beat")
        async def beat():
            self.beats += 1

        @self.app.post("/{path:path}")
        async def take(request: Request):
            if self.refusals:
                return self.refusals.pop(0)
            self.bodies.append(await request.json())
            return {}

    @property
    def texts(self):
        return [body.get("text") or body["message"] for body in self.bodies]
