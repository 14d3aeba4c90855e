"""`village jobs`, which lists and stops residents' commands."""

from pathlib import Path

from village.console.output import print_json_lines, say
from village.embedded.clients import Clients
from village.embedded.configuration import load_founded_village
from village.embedded.connection import ask_village
from village.embedded.requests import change_village
from village.sandbox.schemas import Job
from village.text.plain import one_line, shorten

_COMMAND_CHARS = 100


def list_jobs(env: Path, resident: str | None, as_json: bool) -> None:
    async def fetch(clients: Clients) -> list[Job]:
        chosen = [status.id for status in (await clients.runner.status(resident)).residents]
        return [job for job in await clients.sandbox.list_jobs() if job.resident in chosen]

    jobs = ask_village(load_founded_village(env), fetch)
    if as_json:
        print_json_lines(jobs)
        return
    for job in jobs:
        state = ("lasting, " if job.lasting else "") + ("running" if job.state == "running" else "to be started again")
        say(f"{job.id}  {job.resident}  {state}  {shorten(one_line(job.command), _COMMAND_CHARS)}")
    if not jobs:
        say("No job is running.")


def stop_jobs(env: Path, ids: list[str]) -> None:
    async def stop(clients: Clients) -> None:
        for typed in ids:
            job = await clients.sandbox.stop_job(typed)
            say(f"Stopped {job.id} of {job.resident}.")

    change_village(env, stop)
