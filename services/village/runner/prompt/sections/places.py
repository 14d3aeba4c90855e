"""The places that a resident's capabilities open to it."""

from dataclasses import dataclass

from village.authority.schemas import Capability
from village.runner.config import RunnerConfig
from village.runner.prompt.view import VillageView
from village.sandbox.schemas import REQUIRED_CAPABILITY
from village.text.plain import one_line


@dataclass
class PlaceSection:
    """Shows rulings on a resident, and the places that have opened or closed. Handlers offer what was shown here."""

    config: RunnerConfig

    async def render(self, view: VillageView) -> list[str]:
        say = self.config.wording.say
        seen = view.seen
        resources = view.resources
        if resources.shell_problem:
            return []
        needed: dict[str, Capability] = {
            place: REQUIRED_CAPABILITY[place] for place in resources.places if place in REQUIRED_CAPABILITY
        }
        needed["stewardship"] = "steward"
        if resources.has_browser:
            needed["browser"] = "browser"
        seen.shown.useful_capabilities = list(dict.fromkeys([*needed.values(), *(["gpu"] if resources.bases else [])]))

        lines = []
        for ruling in view.held.rulings:
            if ruling.id > seen.cursors.rulings:
                seen.cursors.rulings = ruling.id
                is_useless = ruling.granted and ruling.capability not in seen.shown.useful_capabilities
                lines.append(say("ruling", ruling=ruling, reason=one_line(ruling.reason), is_useless=is_useless))
        before = seen.shown.places
        open_places = [place for place, capability in needed.items() if capability in view.held.capabilities]
        lines += [say(place, resources=resources) for place in open_places if place not in before]
        lines += [say("place_closed", place=place) for place in before if place not in open_places]
        seen.shown.places = open_places
        return ["\n".join(lines)]
