"""The action that builds a program or writes a file."""

from dataclasses import dataclass, replace

from village.commons.schemas.artifacts import Artifact
from village.commons.schemas.workshop import NO_TASK, Build
from village.runner.actions.base import ActionContext, NoChange, Offer
from village.runner.config import RunnerConfig
from village.runner.prompt.view import VillageView
from village.runner.workshop.builds import Builder
from village.runner.workshop.purposes import FILE_STEM, TEXT_PURPOSE, make_purpose_pattern
from village.runner.workshop.used_programs import describe_uses

# A model knows `inputs` as `samples`, and `path` as `save_as`.
_OPTIONAL_FIELDS = ("parent", "purpose", "samples", "task", "uses")
_PURPOSE = make_purpose_pattern()
_PROGRAM = (("samples", "minItems", 2), ("samples", "maxItems", 3), ("save_as", "pattern", f"^{FILE_STEM}[.](py|sh)$"))
_TEXT = (("purpose", "pattern", TEXT_PURPOSE), ("save_as", "pattern", f"^{FILE_STEM}[.](txt|md)$"))
_TEXT_OFFER = Offer(Build, hidden=("parent", "samples", "task", "uses"), needs=("purpose",), narrowed=_TEXT)
# With fewer to choose from, a small model builds on one that has nothing to do with its purpose.
# With all of them, it keeps to the one that it took last.
_CHOICES_TO_BUILD_ON = 3


@dataclass
class BuildHandler:
    """Offers each way to build that is possible now: afresh, on verified programs, from a parent, and for a task."""

    config: RunnerConfig
    builder: Builder
    actions = (Build,)

    async def list_offers(self, view: VillageView) -> list[Offer]:
        if view.resources.shell_problem or view.resources.home_is_full:
            return []
        me = view.resident.id
        programs = [item for item in view.seen.keep_seen(view.agenda.artifacts)[::-1] if item.form == "program"]
        verified = [program for program in programs if program.state == "verified"]
        parents = [program.id for program in programs if program.state in ("disputed", "refuted") and not program.task]
        # The residents' own tasks are too vague to be a program's purpose, so those can be built but are not offered.
        commissions = view.seen.keep_seen(view.agenda.list_commissions(me))
        tasks = [task.id for task in commissions]
        # A small model keeps to the form of its first example, so each form asks whether it is for a task.
        for_task = {"task": [*tasks, NO_TASK]} if tasks else {}
        offers = [self._offer("", _PURPOSE, **for_task), _TEXT_OFFER]
        if parents:
            offers.append(self._offer("from_parent", _PURPOSE, parent=parents, **for_task))
        if len(verified) >= _CHOICES_TO_BUILD_ON:
            offers.append(self._offer_to_build_on([*verified[:_CHOICES_TO_BUILD_ON], *view.programs], for_task))
        if tasks:
            offers.append(self._offer("for_task", None, task=tasks))
        for task in commissions:
            if task.best:
                offers.append(self._offer("on_the_best", None, parent=[task.best.program], task=[task.id]))
        return offers

    def _offer_to_build_on(self, programs: list[Artifact], for_task: dict[str, list[str]]) -> Offer:
        choices = describe_uses(list({program.id: program for program in programs}.values()))
        offer = self._offer("on_programs", make_purpose_pattern(choices), **for_task)
        example = self.config.wording.say("purpose_on_programs", name=choices[0].name, id=choices[0].id)
        return replace(offer, example={"purpose": example})

    def _offer(self, variant: str, purpose: str | None, **choices: list[str]) -> Offer:
        """Returns an offer of a program with these choices. With a pattern for its purpose, it needs samples too."""
        wanted = {*choices, "purpose", "samples"} if purpose else {*choices}
        hidden = tuple(name for name in _OPTIONAL_FIELDS if name not in wanted)
        return Offer(
            Build,
            choices,
            hidden=hidden,
            needs=tuple(name for name in _OPTIONAL_FIELDS if name in wanted),
            narrowed=tuple(
                entry for entry in (*_PROGRAM, ("purpose", "pattern", purpose or "")) if entry[0] not in hidden
            ),
            about=self.config.wording.say(f"build_{variant}") if variant else "",
            variant=variant,
        )

    async def perform(self, action: Build, context: ActionContext) -> str | NoChange:
        return await self.builder.build(action, context)
