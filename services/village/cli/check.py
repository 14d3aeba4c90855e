"""`village check` and `village token`, which need only the .env."""

import json
from pathlib import Path

from village.console.output import say
from village.contracts.ids import OBSERVER, OPERATOR, find_resident, resident_key
from village.core.errors import BadSettings, NotFound
from village.core.files import bundled
from village.embedded.configuration import load_and_warn, load_env
from village.runtime.tokens import Keyring
from village.settings.channels import list_channel_problems
from village.settings.own_wording import find_own_wording, read_own_wording

_JSON_FIELDS = "id name role model url num_ctx num_predict think_level keep_alive temperament focus"


def check_configuration(env: Path, as_json: bool) -> None:
    """Validates the .env, the policy, the wording and any scenario, and lists the residents."""
    from village.cli.scenarios import check_scenario  # slow to import, and `village token` does without
    from village.runner.prompt.wording import Wording

    configuration = load_and_warn(env)
    Wording(bundled("config"), read_own_wording(configuration.path.parent)).check()
    if problems := list_channel_problems(configuration.settings.alert_urls):
        raise BadSettings(env, problems)
    residents = configuration.residents
    scenario = check_scenario(configuration)
    if as_json:
        rows = [{name: getattr(resident, name) for name in _JSON_FIELDS.split()} for resident in residents]
        print(json.dumps({"residents": rows}))
        return
    width = max(len(resident.id) for resident in residents)
    for resident in residents:
        say(f"{resident.id:{width}}  {resident.role:8}  {resident.model} at {resident.url}, context {resident.num_ctx}")
    for name, path in find_own_wording(configuration.path.parent).items():
        say(f"{path} overrides the shipped {name}.")
    if scenario:
        say(f"It plays the scenario {scenario}.")
    say(f"{env} is valid. The village's state goes in {configuration.layout.root}.")


def print_token(env: Path, who: str) -> None:
    configuration = load_env(env)
    ids = [resident.id for resident in configuration.residents]
    holder = who.lower() if who.lower() in (OPERATOR, OBSERVER) else find_resident(who, ids)
    if holder is None:
        raise NotFound(f"Nobody is called {who!r}. Choose from {', '.join([OPERATOR, OBSERVER, *ids[:30]])}.")
    print(Keyring(configuration.layout.secrets).token(resident_key(holder)))
