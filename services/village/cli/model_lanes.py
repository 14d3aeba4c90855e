"""Finds and reaches the Ollama that `village model` loads a model into, or deletes one from."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from village.core.errors import Refused, Unavailable
from village.downloads.ollama_servers import find_running_ollama, serving_ollama
from village.lanes.endpoints import make_helper_settings
from village.lanes.errors import LaneError, LoginRefused, Unreachable, WrongAddress
from village.settings.configuration import Configuration
from village.settings.residents import ResidentSettings
from village.settings.types import OLLAMA_PORT

_TRIAL_CONTEXT = 2048
_ADVICE: dict[type[LaneError], str] = {
    Unreachable: "Start Ollama there, or name another with --url.",
    WrongAddress: "Only an Ollama server can import a model. Give the address of one with --url.",
    LoginRefused: "Give the login as --url http://user:password@host.",
}


def list_ollama_residents(configuration: Configuration | None) -> list[ResidentSettings]:
    residents = configuration.residents if configuration else ()
    return [resident for resident in residents if resident.api_type == "ollama"]


def find_lane(configuration: Configuration | None, model: str, url: str | None) -> ResidentSettings:
    """Returns the settings for a model at `url`, or else on the first resident's Ollama, or else on this host's."""
    if not url:
        residents = list_ollama_residents(configuration)
        url = residents[0].url if residents else find_running_ollama() or f"http://127.0.0.1:{OLLAMA_PORT}"
    try:
        return make_helper_settings(model, url, "ollama", "", context=_TRIAL_CONTEXT, reply_tokens=1)
    except ValidationError as error:
        problem = error.errors()[0]
        flag = "--name" if problem["loc"][0] == "model" else "--url"
        raise Refused(f"{flag}: {problem['msg'].removeprefix('Value error, ')}.") from None


@contextmanager
def serving_lane(configuration: Configuration | None, lane: ResidentSettings) -> Iterator[ResidentSettings]:
    """Yields the lane, with its residents' token. If the village serves it itself, its Ollama runs meanwhile."""
    residents = [resident for resident in list_ollama_residents(configuration) if resident.endpoint == lane.endpoint]
    if not (configuration and residents):
        yield lane
        return
    with serving_ollama(dataclasses.replace(configuration, residents=residents)):
        yield lane.model_copy(update={"api_token": lane.api_token or residents[0].api_token})


@contextmanager
def explain_lane_errors(failure: str) -> Iterator[None]:
    """Turns a lane's error into a message that begins with `failure` and ends with advice."""
    try:
        yield
    except LaneError as error:
        advice = _ADVICE.get(type(error), "Check that the file is whole, and see Ollama's log.")
        raise Unavailable(f"{failure}: {str(error).rstrip('.')}. {advice}") from None
