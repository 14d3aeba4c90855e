"""The action that trains a model."""

from dataclasses import dataclass

from village.commons.client import CommonsClient
from village.runner.actions.base import ActionContext, Offer
from village.runner.config import RunnerConfig
from village.runner.prompt.sections.training import describe_training
from village.runner.prompt.view import VillageView
from village.runner.training_data import can_train_on, collect_data
from village.sandbox.client import SandboxClient
from village.sandbox.schemas.training import NewTraining, Train

_EXAMPLE_MINUTES = 10
_WAIT_SECONDS = 3600


@dataclass
class TrainingHandler:
    """Starts a training on artifacts that the resident has been shown, once the operator has added a base."""

    config: RunnerConfig
    commons: CommonsClient
    sandbox: SandboxClient
    actions = (Train,)

    async def list_offers(self, view: VillageView) -> list[Offer]:
        resources = view.resources
        if not resources.bases or "gpu" not in view.held.capabilities:
            return []
        data = [item.id for item in view.seen.keep_seen(view.agenda.artifacts)[::-1] if can_train_on(item)]
        if not data or (resources.training and resources.training.state == "running"):
            return [Offer(Train, is_listed=False)]
        most = resources.training_minutes
        choices = {"base": resources.bases, "data": data}
        example = {"minutes": min(_EXAMPLE_MINUTES, most)}
        return [Offer(Train, choices, narrowed=(("minutes", "maximum", most),), example=example)]

    async def perform(self, action: Train, context: ActionContext) -> str:
        token = context.resident.token
        sandbox = self.sandbox.acting_as(token)
        data = await collect_data(self.commons.acting_as(token), action.data.replace(",", " ").split())
        training = await sandbox.train(NewTraining(base=action.base, data=data, minutes=action.minutes), context.origin)
        # When a training ends depends on the machine, so under `rounds` the round waits for it.
        while self.config.in_rounds and training.state == "running":
            training = await sandbox.wait_for_training(training.id, _WAIT_SECONDS)
        return describe_training(training, context.seen, self.config)
