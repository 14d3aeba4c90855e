"""The actions on artifacts: registering, verifying, adopting, finding and retiring them."""

from dataclasses import dataclass

from village.commons.client import CommonsClient
from village.commons.schemas.artifacts import (
    Adopt,
    Artifact,
    ArtifactAnswer,
    ListArtifacts,
    ModelCard,
    NewArtifact,
    Register,
    RegisterModel,
    Retire,
    SearchArtifacts,
    Verify,
)
from village.contracts.events import short_digest
from village.contracts.ids import home_in_sandbox
from village.contracts.models import WEIGHT_SUFFIXES
from village.core.errors import Refused, TooLarge
from village.runner.actions.base import ActionContext, NoChange, Offer, offer_if_possible
from village.runner.config import RunnerConfig
from village.runner.prompt.items import describe_item, mark_seen
from village.runner.prompt.templates import is_plain_word
from village.runner.prompt.view import VillageView
from village.runner.store.state import add_new
from village.runner.workshop.checks import CheckVerifier
from village.runner.workshop.twins import TwinVerifier
from village.sandbox.client import SandboxClient
from village.sandbox.schemas import NewCopy
from village.sandbox.schemas.training import HomeModel, NewModelCopy

_MOST_LISTED = 10


@dataclass
class ArtifactHandler:
    """Moves artifacts between a resident's home and the archive, and has them verified."""

    config: RunnerConfig
    commons: CommonsClient
    sandbox: SandboxClient
    checks: CheckVerifier
    twins: TwinVerifier
    actions = (Verify, Adopt, Register, RegisterModel, ListArtifacts, SearchArtifacts, Retire)

    async def list_offers(self, view: VillageView) -> list[Offer]:
        me = view.resident.id
        agenda = view.agenda
        live = [artifact for artifact in view.seen.keep_seen(agenda.artifacts)[::-1] if artifact.state != "retired"]
        by_peers = [artifact for artifact in live if artifact.author != me]
        offers = []
        if not view.resources.shell_problem:
            offers += offer_if_possible(Verify, artifact=[item.id for item in by_peers if item.awaits_verdict_by(me)])
            if not view.resources.home_is_full:
                offers += offer_if_possible(
                    Adopt, artifact=[item.id for item in by_peers if me not in item.adopters and item.form != "program"]
                )
            # A program can be called where it is, and one twin is enough for it. So these are allowed, but not listed.
            if any(artifact.form == "program" for artifact in agenda.artifacts):
                offers += [Offer(Verify, is_listed=False), Offer(Adopt, is_listed=False)]
            offers += self._offer_registration(view, [artifact.id for artifact in by_peers if me in artifact.adopters])
        if agenda.has_artifacts:
            offers += [Offer(ListArtifacts), Offer(SearchArtifacts)]
        return offers + _offer_retirement([artifact for artifact in live if artifact.author == me])

    def _offer_registration(self, view: VillageView, adopted: list[str]) -> list[Offer]:
        """Offers the files that were shown. What is in the archive is not listed, unless it needs a better check."""
        latest = {artifact.path: artifact for artifact in view.agenda.artifacts if artifact.author == view.resident.id}
        faulty = {
            path for path, artifact in latest.items() if artifact.check and artifact.state in ("vacuous", "refuted")
        }
        untouched = tuple(f"{path}/" for path in view.seen.archived if path not in faulty)
        shown = view.seen.shown.files[::-1]
        folders = _list_folders(shown)
        new_files = [path for path in shown if path not in folders and not f"{path}/".startswith(untouched)]
        with_new_files = {*new_files, *_list_folders(new_files)}
        paths = [path for path in shown if path in with_new_files]
        weights = [path for path in paths if path.lower().endswith(WEIGHT_SUFFIXES)]
        with_weights = {*weights, *_list_folders(weights)}
        without_weights = [path for path in paths if path not in with_weights]
        models = [path for path in paths if path in with_weights or "model" in path.lower()]
        parents = {"parent": adopted} if adopted else {}
        hidden = () if adopted else ("parent",)
        offers = [Offer(Register, is_listed=False), Offer(RegisterModel, is_listed=False)] if untouched else []
        for action, choices in ((Register, without_weights), (RegisterModel, models)):
            if choices:
                check = self.config.wording.say("sample_check", path=next(filter(is_plain_word, choices), "<path>"))
                offers.append(Offer(action, {"path": choices, **parents}, hidden, example={"check": check}))
        return offers

    async def perform(
        self, action: Register | Verify | Adopt | Retire | ListArtifacts | SearchArtifacts, context: ActionContext
    ) -> str | NoChange:
        commons = self.commons.acting_as(context.resident.token)
        match action:
            case ListArtifacts():
                listing = await self._search("", context)
                is_new = add_new(context.seen.shown.artifact_listings, short_digest(str(listing)))
                return listing if is_new else NoChange(str(listing))
            case SearchArtifacts():
                return await self._search(action.query, context)
            case Register():
                artifact, result = await self._register(action, context)
            case Verify():
                artifact, result = await self._verify(await commons.artifact(action.artifact), context)
            case Adopt():
                artifact, result = await self._adopt(await commons.artifact(action.artifact), context)
            case Retire():
                artifact = await commons.retire(action, context.origin)
                if artifact.weights:
                    await self.sandbox.delete_unused_weights()
                result = self.config.wording.say("retired", artifact=artifact)
        mark_seen(artifact, context.resident.id, context.seen)
        return result

    async def _register(self, action: Register, context: ActionContext) -> tuple[Artifact, str]:
        say = self.config.wording.say
        if f"{home_in_sandbox(context.resident.key)}/" in action.check:
            raise Refused(say("check_names_home"))
        if "\0" in action.check:
            raise Refused(say("past_limit", field="check", problem="it holds a NUL character"))
        path, answer = await self._store(action, context)
        context.seen.archived[path] = None
        return answer.artifact, say("artifact_existed" if answer.existed else "registered", artifact=answer.artifact)

    async def _store(self, action: Register, context: ActionContext) -> tuple[str, ArtifactAnswer]:
        """Copies the files to the archive, or a large model's to the weights store. Also returns where they lie."""
        sandbox = self.sandbox.acting_as(context.resident.token)
        card = ModelCard(**dict(action)) if isinstance(action, RegisterModel) else None
        details = {"check": action.check, "purpose": action.purpose, "parent": action.parent.strip() or None}
        try:
            bundle = await sandbox.pack(action.path)
        except TooLarge:
            if not card:
                raise
            answer = await sandbox.register_model(HomeModel(**details, path=action.path, card=card), context.origin)
            return answer.artifact.path, answer
        commons = self.commons.acting_as(context.resident.token)
        return bundle.path, await commons.register(NewArtifact(**details, bundle=bundle, card=card), context.origin)

    async def _verify(self, artifact: Artifact, context: ActionContext) -> tuple[Artifact, str]:
        if artifact.form == "program":
            artifact, result = await self.twins.verify(artifact.id, context)
        else:
            artifact, result = await self.checks.verify(artifact, context)
        context.seen.last_test = "passed" if artifact.state == "verified" else "failed"
        return artifact, result

    async def _adopt(self, artifact: Artifact, context: ActionContext) -> tuple[Artifact, str]:
        if context.resident.id not in artifact.adopters:
            artifact.check_usable()
        commons = self.commons.acting_as(context.resident.token)
        sandbox = self.sandbox.acting_as(context.resident.token)
        if artifact.weights:
            path = await sandbox.copy_model(
                NewModelCopy(path=artifact.path, weights=artifact.weights, label=artifact.id)
            )
        else:
            path = await sandbox.unpack(NewCopy(bundle=await commons.files(artifact), label=artifact.id))
        artifact = await commons.record_adoption(artifact, path, context.origin)
        context.seen.archived[path] = None
        return artifact, self.config.wording.say("adopted", artifact=artifact, path=path)

    async def _search(self, query: str, context: ActionContext) -> str | NoChange:
        """Lists the artifacts that match the query. When they do not all fit, the worst are dropped."""
        artifacts = await self.commons.acting_as(context.resident.token).search_artifacts(query, _MOST_LISTED + 1)
        room = self.config.room(context.resident) // 2
        lines: list[str] = []
        for artifact in artifacts:
            if room < 0 or len(lines) == _MOST_LISTED:
                return "\n".join([*lines, self.config.wording.say("more_artifacts")])
            lines.append(describe_item(artifact, context.resident.id, context.seen, self.config, whole=True))
            room -= len(lines[-1])
        return "\n".join(lines) or NoChange(self.config.wording.say("no_artifacts"))


def _list_folders(paths: list[str]) -> set[str]:
    """Returns every folder that holds one of these paths, at any depth."""
    return {path[:end] for path in paths for end, character in enumerate(path) if character == "/"}


def _offer_retirement(own: list[Artifact]) -> list[Offer]:
    """A small model takes an operation as soon as it hears of it, so what may be of use is not listed."""

    def is_listed(artifact: Artifact) -> bool:
        if artifact.form == "program":
            return artifact.state == "refuted"
        return artifact.basis != "evaluation" and not artifact.imports

    listed = [artifact.id for artifact in own if is_listed(artifact)]
    return offer_if_possible(Retire, artifact=listed) + ([Offer(Retire, is_listed=False)] if own else [])
