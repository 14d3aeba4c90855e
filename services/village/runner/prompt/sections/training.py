"""How a resident's latest training stands."""

from dataclasses import dataclass

from village.runner.config import RunnerConfig
from village.runner.prompt.view import VillageView
from village.runner.store.state import SeenState
from village.sandbox.schemas.training import Training

_PARTS = 4


def _count_parts_done(training: Training) -> int:
    """Returns how many quarters of the training's steps are done."""
    progress = training.progress
    if progress and progress.step == "training":
        return _PARTS * progress.done // progress.total
    return _PARTS if progress and progress.step.startswith("testing") else 0


def _summarise(training: Training) -> str:
    return f"{training.id} {training.state} {_count_parts_done(training)}"


def describe_training(training: Training, seen: SeenState, config: RunnerConfig) -> str:
    """Returns the paragraph for a training, and notes that the resident has been told."""
    seen.cursors.training = _summarise(training)
    return config.wording.say("training", training=training, percent=100 * _count_parts_done(training) // _PARTS)


@dataclass
class TrainingSection:
    """Shows a running training at each opening and after each quarter of its steps, and its end once."""

    config: RunnerConfig

    async def render(self, view: VillageView) -> list[str]:
        training = view.resources.training
        if not training:
            return []
        if _summarise(training) == view.seen.cursors.training and not (view.opening and training.state == "running"):
            return []
        return [describe_training(training, view.seen, self.config)]
