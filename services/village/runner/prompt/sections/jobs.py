"""Background jobs that have ended."""

from dataclasses import dataclass

from village.runner.actions.shell import describe_job, judge_job
from village.runner.config import RunnerConfig
from village.runner.prompt.view import VillageView
from village.runner.store.state import add_new
from village.sandbox.client import SandboxClient
from village.text.plain import one_line, shorten

_JOBS_PER_TURN = 2
_COMMAND_CHARS = 120


@dataclass
class JobSection:
    """Shows the result of each background job that has ended, a few in a turn."""

    config: RunnerConfig
    sandbox: SandboxClient

    async def render(self, view: VillageView) -> list[str]:
        cursors = view.seen.cursors
        if view.resources.last_ending == cursors.jobs:
            return []
        paragraphs = []
        for job in await self.sandbox.acting_as(view.resident.token).ended(cursors.jobs, _JOBS_PER_TURN):
            cursors.jobs = job.ending or 0
            if not job.lasting and job.state != "stopped":  # those say nothing of a test
                view.seen.last_test = judge_job(job)
                view.seen.take_in_test()
            add_new(view.seen.shown.jobs, str(job.ending))
            command = shorten(one_line(job.command), _COMMAND_CHARS)
            result = describe_job(job, self.config, view.resident)
            paragraphs.append(self.config.wording.say("job_ended", job=job, command=command, result=result))
        return paragraphs
