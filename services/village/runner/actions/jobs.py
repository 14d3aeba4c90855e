"""The actions on a resident's background jobs."""

from dataclasses import dataclass

from village.runner.actions.base import ActionContext, Offer, offer_if_possible
from village.runner.config import RunnerConfig
from village.runner.prompt.view import VillageView
from village.sandbox.client import SandboxClient
from village.sandbox.schemas import KeepJob, ListJobs, StopJob
from village.text.plain import one_line, shorten

_COMMAND_CHARS = 120


@dataclass
class JobHandler:
    """Lists a resident's jobs, stops one, or makes one last."""

    config: RunnerConfig
    sandbox: SandboxClient
    actions = (KeepJob, StopJob, ListJobs)

    async def list_offers(self, view: VillageView) -> list[Offer]:
        jobs = view.resources.jobs
        if not jobs:
            return []
        has_room = sum(job.lasting for job in jobs) < view.resources.lasting_jobs
        to_keep = [job.id for job in jobs if has_room and not job.lasting and job.place == "habitat"]
        keeping = offer_if_possible(KeepJob, job=to_keep) or [Offer(KeepJob, is_listed=False)]
        return [*keeping, Offer(StopJob, {"job": [job.id for job in jobs]}), Offer(ListJobs)]

    async def perform(self, action: KeepJob | StopJob | ListJobs, context: ActionContext) -> str:
        sandbox = self.sandbox.acting_as(context.resident.token)
        say = self.config.wording.say
        match action:
            case KeepJob():
                return say("job_kept", job=await sandbox.keep_job(action.job, context.origin))
            case StopJob():
                return say("job_stopped", job=await sandbox.stop_job(action.job))
        jobs = await sandbox.list_jobs()
        lines = [say("job_listed", job=job, command=shorten(one_line(job.command), _COMMAND_CHARS)) for job in jobs]
        return "\n".join(lines) or say("no_jobs")
