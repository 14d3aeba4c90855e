"""What a stored village says. `python -m tests.releases.stored` stores this version's, once, before its release."""

import asyncio
import json
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from tests import story
from tests.lab.lives import STORY
from tests.nursery.support import STAND_IN, add_base, list_examples, share_data, train
from tests.sandbox.browser.pages import FORM, browse
from tests.stage import room, staged, task, team
from tests.support import Site, bash, post
from village import __version__
from village.commons.federation_client import FederationClient
from village.commons.schemas.agenda import KINDS
from village.commons.schemas.federation import Arrival, NewPeer, PeerMessage, SendMessage
from village.embedded.connection import connect
from village.lanes.scripted import Script
from village.settings.configuration import load_configuration

HERE = Path(__file__).parent
LATER = {
    "ada": [team("create", project="Mill", goal="Flour", coordination="Board"), room("join", room="#mill")],
    "bo": [bash(f"echo '{FORM}' > /commons/form.html"), browse("open", url="/commons/form.html")],
    "cy": [task("complete", task="T1", evidence="3"), {"action": "signal_transmit", "title": "Hi", "text": "We live."}],
}


async def contents(env):
    async with connect(load_configuration(env)) as clients:
        turns = await clients.runner.turns()
        found = {
            "events": await clients.commons.events(),
            "turns": turns,
            "last prompt": [await clients.runner.prompt(turns[-1].id)],
            "digests": await clients.runner.digests(),
            **{kind.noun: await clients.commons.list_all(kind) for kind in KINDS},
        }
        said = {name: [item.model_dump(mode="json") for item in items] for name, items in found.items()}
        said["events"] = [event["hash"] for event in said["events"][-1:]]  # it covers all the others
        said["memories"] = json.loads(await clients.memory._call("GET", "/v1/memories"))["items"]
        return said


async def live(site):
    site.set(VILLAGE_BROWSER=True).policy(rooms=["mill"], idle_wait_seconds=0)
    site.settle(**{name: Script(replies=[*STORY[name], *LATER[name]], can_see=True) for name in STORY})
    site.set(VILLAGE_SCHEDULER="rounds").cli("authority", "grant", "bo", "browser", "To read.")
    site.cli("goal", "set", "Build a mill.")
    await site.run(10)
    shutil.rmtree(site.root / "sandbox/homes/02/.browser")  # large, and Chromium's own format
    async with site.set(VILLAGE_SCHEDULER=None).open() as village:
        await village.clients.commons.add_peer(NewPeer(name="weir", key="ab" * 32, address="weir.example.org"))
        await village.clients.commons.post_parcel(SendMessage(village="weir", message="Hello."))
        gateway = FederationClient(village.clients.http("commons"), village.clients.keyring.token("federation"))
        await gateway.receive(
            Arrival(peer="N1", way="gateway", message=PeerMessage(id="1", sender="01-di", text="Hi."))
        )


async def train_a_model(site):
    with patch("village.embedded.village.find_host_recipe", lambda: STAND_IN):
        async with staged(site) as stage:
            await add_base(stage.village)
            await stage.does("bo", *share_data(list_examples()), train(data="A6"), post("It trains.", to="operator"))
            assert (await stage.village.clients.sandbox.wait_for_training("N1", 60)).artifact == "A7"


def work_in_the_workshop(site):
    """Leaves programs, twins, a trained model, open tasks with hidden cases and a scorer, a gift and a hidden item."""
    story.play(site, story.run_embedded_until)
    asyncio.run(train_a_model(site))
    cases = site.folder / "cases.jsonl"
    cases.write_text("".join(json.dumps({"input": word, "output": word.upper()}) + "\n" for word in ("a", "b", "c")))
    site.cli("tasks", "add", "Shout", "--about", "Print the text in capitals.", "--cases", cases)
    site.cli("tasks", "add", "--set", "bin-packing", "--seed", 1)
    (site.folder / "gift.txt").write_text("For Ada.\n")
    site.cli("give", site.folder / "gift.txt", "--to", "ada")
    site.cli("hide", "A3")


def store(site, folder, name):
    site.cli("snapshot", folder / f"{name}.tar.gz")
    (folder / f"{name}.json").write_text(json.dumps(asyncio.run(contents(site.env)), separators=(",", ":")) + "\n")


def main():
    (folder := HERE / __version__).mkdir()
    with ExitStack() as stack:
        folders = [Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(3)]
        village, granary, workshop = (Site(temporary, stack) for temporary in folders)
        asyncio.run(live(village.set(VILLAGE_ROOT="root")))
        village.cli("metrics")
        store(village, folder, "village")
        village.cli("export", village.folder / "export")
        shutil.make_archive(folder / "export", "gztar", village.folder / "export")
        granary.set(VILLAGE_ROOT="root").settle(ada=Script(then="random"))
        granary.cli("run", "--scenario", "granary", "--option", "villagers=4", "--turns", 12, "--no-observers")
        store(granary, folder, "granary")
        work_in_the_workshop(workshop.set(VILLAGE_ROOT="root"))
        store(workshop, folder, "workshop")


if __name__ == "__main__":
    main()
