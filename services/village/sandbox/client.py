"""The client of the sandbox service."""

from village.commons.schemas.artifacts import ArtifactAnswer
from village.contracts.bundles import Bundle
from village.runtime.client import Origin, ServiceClient, make_path_segment
from village.sandbox.schemas import (
    Fullness,
    HomePath,
    HomeText,
    Job,
    JobPage,
    NewCheck,
    NewCopy,
    NewGift,
    NewJob,
    Resources,
)
from village.sandbox.schemas.browser import AnyBrowserOperation, BrowserVisit
from village.sandbox.schemas.training import Base, HomeModel, NewModelCopy, NewTraining, NurseryStatus, Training
from village.sandbox.schemas.trials import Code, NewTrial, Trial
from village.settings.groups import SandboxSettings


class SandboxClient(ServiceClient):
    """Calls the sandbox service to run commands, copy files and use a browser as a resident."""

    async def run(self, new_job: NewJob, origin: Origin | None = None) -> Job:
        return Job.model_validate_json(await self._call("POST", "/v1/jobs", new_job, origin=origin))

    async def check(self, new_check: NewCheck, origin: Origin | None = None) -> Job:
        """Runs an artifact's check in a clean room, which has only the artifact's files."""
        return Job.model_validate_json(await self._call("POST", "/v1/checks", new_check, origin=origin))

    async def pack(self, path: str) -> Bundle:
        """Reads a file or folder of the caller's home as a bundle."""
        return Bundle.model_validate_json(await self._call("POST", "/v1/bundles", HomePath(path=path)))

    async def unpack(self, new_copy: NewCopy) -> str:
        """Copies a bundle into the caller's home, and returns its path there."""
        return HomePath.model_validate_json(await self._call("POST", "/v1/copies", new_copy)).path

    async def read_text(self, path: str) -> HomeText:
        """Reads a file of the caller's home that is about to be written. Its text is empty if there is none yet."""
        return HomeText.model_validate_json(await self._call("POST", "/v1/texts", HomePath(path=path)))

    async def write_text(self, file: HomeText) -> None:
        await self._call("PUT", "/v1/texts", file)

    async def try_program(self, trial: NewTrial, origin: Origin | None = None) -> Trial:
        return Trial.model_validate_json(await self._call("POST", "/v1/trials", trial, origin=origin))

    async def publish(self, name: str, code: Code) -> None:
        """Lets every command call a verified program."""
        await self._call("PUT", f"/v1/programs/{name}", code)

    async def browse(self, operation: AnyBrowserOperation, origin: Origin | None = None) -> BrowserVisit:
        return BrowserVisit.model_validate_json(await self._call("POST", "/v1/visits", operation, origin=origin))

    async def screenshot(self, digest: str) -> bytes:
        return await self._call("GET", f"/v1/screenshots/{make_path_segment(digest)}")

    async def ended(self, after: int = 0, limit: int = 10) -> list[Job]:
        """Lists the caller's background jobs that have ended, leaving out the first `after` of them."""
        body = await self._call("GET", "/v1/jobs/ended", query={"after": after, "limit": limit})
        return JobPage.model_validate_json(body).items

    async def list_jobs(self) -> list[Job]:
        """Lists the jobs that run or wait to be started again: the caller's, or for the operator everyone's."""
        return JobPage.model_validate_json(await self._call("GET", "/v1/jobs")).items

    async def keep_job(self, job: str, origin: Origin | None = None) -> Job:
        path = f"/v1/jobs/{make_path_segment(job)}/lasting"
        return Job.model_validate_json(await self._call("PUT", path, origin=origin))

    async def stop_job(self, job: str) -> Job:
        return Job.model_validate_json(await self._call("DELETE", f"/v1/jobs/{make_path_segment(job)}"))

    async def give(self, gift: NewGift) -> str:
        """Puts the operator's files into a home or into /commons, and returns their path there."""
        return HomePath.model_validate_json(await self._call("POST", "/v1/gifts", gift)).path

    async def interrupt(self, key: str) -> None:
        """Ends a resident's jobs and closes its browser."""
        await self._call("DELETE", f"/v1/residents/{key}/jobs")

    async def resources(self) -> Resources:
        return Resources.model_validate_json(await self._call("GET", "/v1/resources"))

    async def fullness(self) -> Fullness:
        return Fullness.model_validate_json(await self._call("GET", "/v1/fullness"))

    async def configure(self, settings: SandboxSettings) -> None:
        await self._call("PUT", "/v1/settings", settings)

    async def describe_nursery(self) -> NurseryStatus:
        return NurseryStatus.model_validate_json(await self._call("GET", "/v1/nursery"))

    async def add_base(self, base: Base) -> None:
        """Records a base model whose files have been put into its folder."""
        await self._call("POST", "/v1/bases", base)

    async def remove_base(self, name: str) -> None:
        await self._call("DELETE", "/v1/bases", query={"name": name})

    async def train(self, training: NewTraining, origin: Origin | None = None) -> Training:
        """Starts a training, which goes on in the background."""
        return Training.model_validate_json(await self._call("POST", "/v1/trainings", training, origin=origin))

    async def wait_for_training(self, training: str, seconds: float) -> Training:
        path = f"/v1/trainings/{make_path_segment(training)}"
        return Training.model_validate_json(await self._call("GET", path, query={"wait": seconds}))

    async def cancel_training(self, training: str) -> Training:
        return Training.model_validate_json(await self._call("DELETE", f"/v1/trainings/{make_path_segment(training)}"))

    async def register_model(self, model: HomeModel, origin: Origin | None = None) -> ArtifactAnswer:
        """Puts a model of the caller's home into the weights store, and registers it."""
        return ArtifactAnswer.model_validate_json(await self._call("POST", "/v1/models", model, origin=origin))

    async def copy_model(self, new_copy: NewModelCopy) -> str:
        """Copies a model from the weights store into the caller's home, and returns its path there."""
        return HomePath.model_validate_json(await self._call("POST", "/v1/models/copies", new_copy)).path

    async def delete_unused_weights(self) -> None:
        await self._call("DELETE", "/v1/weights/unused")
