"""The call in which a resident whose build gave no new program thinks of another."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

from village.commons.client import CommonsClient
from village.commons.schemas.workshop import MOST_INPUTS, Build, Sample, SimilarRequest
from village.runner.actions.base import ActionContext
from village.runner.config import RunnerConfig
from village.runner.digests.asides import AsideCaller, make_object_schema, make_text_schema, parse_answer
from village.runner.workshop.purposes import FILE_STEM, is_restated, make_purpose_pattern
from village.runner.workshop.used_programs import UsedProgram, describe_uses
from village.text.plain import Text

_PYTHON_FILE = f"^{FILE_STEM}[.]py$"
_FOLDER = "ideas"
_MOST_SHOWN = 20
_MOST_ASKED = 3
_SAMPLE_CHARS = 150


class _Idea(BaseModel):
    purpose: Text = Field(min_length=1, max_length=400)
    samples: list[Sample] = Field(max_length=MOST_INPUTS)
    save_as: str = Field(pattern=_PYTHON_FILE)


@dataclass(frozen=True)
class IdeaChooser:
    """Asks a resident whose build gave no new program for another, which is the `second_idea` factor.

    Within its episode a small model copies the purposes that it has read. With a short prompt, it does so less often.
    """

    config: RunnerConfig
    commons: CommonsClient
    asides: AsideCaller

    async def choose(self, purpose: str, context: ActionContext) -> Build | None:
        """Returns the second build, or None if the lane names none.

        In every other turn, it is to run the newest verified program by a peer.
        """
        request = SimilarRequest(resident=context.resident.id, purpose=purpose, parent=None)
        known = [program.purpose for program in await self.commons.list_similar(request, context.step("known"))]
        uses = (await self._list_programs_to_run(context))[:1] if context.resident.state.turns % 2 else []
        shown = [text for text in known if f"({uses[0].id})" in text] if uses else known
        question = self.config.wording.say("ask_for_idea", known=shown[:_MOST_SHOWN][::-1], uses=uses)
        schema = make_object_schema(
            purpose={"type": "string", "pattern": make_purpose_pattern(uses)},
            samples={"type": "array", "items": make_text_schema(_SAMPLE_CHARS), "minItems": 2, "maxItems": 2},
            save_as={"type": "string", "pattern": _PYTHON_FILE},
        )
        idea = None
        for number in range(_MOST_ASKED):  # asking again costs much less than building a copy
            key = context.step(f"idea-{number}").key
            idea = parse_answer(await self.asides.ask_once(context.resident, key, "idea", question, schema), _Idea)
            if idea is None or not is_restated(idea.purpose, [purpose, *known]):
                break
        if idea is None:
            return None
        # This call does not see the home, so its files are kept apart from those that the resident named.
        return Build(purpose=idea.purpose, inputs=idea.samples, path=f"{_FOLDER}/{idea.save_as}")

    async def _list_programs_to_run(self, context: ActionContext) -> list[UsedProgram]:
        """Returns the peers' newest verified programs that print more than yes or no."""
        commons = self.commons.acting_as(context.resident.token)
        newest = await commons.list_verified_programs("", _MOST_SHOWN)
        by_peers = [program for program in newest if program.author != context.resident.id]
        return [used for program in by_peers for used in describe_uses([program]) if not used.is_yes_or_no]
