from dataclasses import dataclass
from pathlib import PurePosixPath

from village.core.ids import home_of
from village.runner.plugins import Rules, View

_NAMED_PER_TURN = 8
_MOST_KEPT = 40


@dataclass
class HomeSource:
    rules: Rules

    async def observe(self, view: View) -> list[str]:
        """Names the files that can be registered, each once."""
        if view.resources is None or not self.rules.policy.artifact_archive:
            return []
        files, shown, home = view.resources.files, view.attention.shown, home_of(view.resident.key)
        # An adopted copy is nothing to register until a command has had to do with it.
        command = str(view.resident.state.last_action.get("command", ""))
        shown["untouched"] = [path for path in shown.get("untouched", ()) if PurePosixPath(path).name not in command]
        if view.opening and not files and not view.resources.shell_problem:
            return [self.rules.wording.say("home_empty", path=home)]
        known = [path for path in shown.get("file", ()) if path in files]
        listed_before = shown.get("listed", ())
        new = [path for path in files if path not in listed_before][:_NAMED_PER_TURN]
        shown |= {"file": [*known, *new][-_MOST_KEPT:], "listed": files}
        return [self.rules.wording.say("home", path=home, files=new, opening=view.opening)] if new else []
