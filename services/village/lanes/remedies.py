"""What an operator can do about each failure."""

from dataclasses import dataclass
from functools import partial

from village.core.blocks import block_key
from village.core.settings import key_for
from village.lanes.errors import Failure


@dataclass(frozen=True)
class Remedy:
    setting: str | None
    advice: str


def remedy(failure: Failure, block: int) -> Remedy:
    key = partial(block_key, block)
    setting, advice = {
        "unreachable": (key("url"), "Start the lane, or correct {}."),
        "timed_out": (key_for("ollama_timeout_seconds"), "Check the lane, or raise {}."),
        "model_missing": (key("model"), "Pull the model on its lane, or correct {}."),
        "overflow": (key("num_ctx"), f"If it goes on, raise {{}} or lower {key('num_predict')}."),
        "server_error": (None, "See the lane's own log."),
        "cut_off": (key("num_predict"), "If it goes on, raise {}."),
        "only_thinking": (key("think_level"), f"Lower {{}}, or raise {key('num_predict')}."),
        "invalid": (key("think_level"), "If it goes on, the lane ignores the schema: upgrade it, or change {}."),
    }[failure]
    return Remedy(setting, advice.format(setting))
