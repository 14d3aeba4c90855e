"""The operator's way from a base to a resident, and back."""

import base64
import json

import pytest

from tests.downloads.model_hosts import TakesFiles, gguf_with
from tests.nursery.support import CARD, add_base, list_examples, share_data, to_lines, train, write_base
from tests.observatory.reading import boxes_of
from tests.stage import artifact, staged
from tests.support import bash, served
from tests.watching import watching
from village.cli.trainings import train_as_operator
from village.core.errors import BadSettings


@pytest.fixture
def ollama(site):
    ollama = TakesFiles()
    ollama.url = site.stack.enter_context(served(ollama.app()))
    return ollama


def test_a_base_is_copied_without_code_or_pickles_and_recorded(site, tmp_path):
    folder = write_base(tmp_path / "Tiny-1")
    for name in ("modeling.py", "pytorch_model.bin"):
        (folder / name).touch()
    site.settle(ada=[]).cli("nursery", "base", "add", folder)
    assert {path.suffix for path in (site.root / "sandbox/bases/tiny-1").iterdir()} == {".json", ".safetensors"}
    assert "already" in site.cli("nursery", "base", "add", folder, status=1).stderr
    assert "--name" in site.cli("nursery", "base", "add", folder, "--name", "../up", status=1).stderr
    assert "There is no folder" in site.cli("nursery", "base", "add", tmp_path / "nope", status=1).stderr
    assert "Bases: tiny-1" in site.cli("nursery").stdout
    site.cli("nursery", "base", "remove", "tiny-1")
    assert list((site.root / "sandbox/bases").iterdir()) == []
    kinds = [event["kind"] for event in site.lines("events")]
    assert [kind for kind in kinds if "base" in kind] == ["intervention.base_added", "intervention.base_removed"]


def test_the_operator_trains_in_a_stopped_village_on_a_file_as_people_save_it(site, tmp_path, capsys):
    site.settle(ada=[]).cli("nursery", "base", "add", write_base(tmp_path / "tiny"))
    data = tmp_path / "data.jsonl"
    data.write_text(to_lines(list_examples()) + '{"prompt": "a"}\n')
    with pytest.raises(BadSettings, match="Line 121 must have the keys input and output"):
        train_as_operator(site.env, "tiny", [str(data)], 1, None)
    data.write_text(to_lines(list_examples()) + "\n", encoding="utf-8-sig", newline="\r\n")
    train_as_operator(site.env, "tiny", [str(data)], 1, 7)
    assert "A1 is verified: it is better on its own data. It has 30 of 30" in " ".join(capsys.readouterr().out.split())
    (model,) = site.lines("artifacts", "--json")
    assert (model["author"], model["training"]["seed"], model["training"]["data"]) == ("operator", 7, ["file"])
    assert "item1" not in site.cli("events").stdout
    site.cli("verify")


async def test_a_descendant_is_born_shows_its_lineage_and_retires(site, ollama):
    async with staged(site.settle(ada=[])) as stage:
        await add_base(stage.village)
        await stage.does("ada", *share_data(list_examples()), train())
        await stage.village.clients.sandbox.wait_for_training("N1", 60)
    assert "no model" in site.cli("model", "import", "A1", "--name", "kid", "--url", ollama.url, status=1).stderr
    printed = site.cli("model", "import", "A2", "--name", "kid", "--url", ollama.url).stdout
    assert ollama.content_of("kid").startswith(b"GGUF")
    site.set(**dict(line.split("=") for line in printed.splitlines() if line.startswith("OLLAMA_AGENT_2_")))
    ollama.lane.scripts["copy"] = ollama.lane.scripts["kid"]
    ollama.created["copy"] = ollama.created["kid"]
    await site.block(2, model="copy").run(1)

    parentage = {"artifact": "A2", "base": "learns", "trainer": "01-ada"}
    (status,) = site.lines("status", "--json")
    assert [resident["parentage"] for resident in status["residents"]] == [None, parentage]
    assert "descends from A2, trained from learns by 01-ada" in site.cli("status").stdout
    async with staged(site) as stage, watching(stage) as watched:
        manifest = (await stage.events("manifest.written"))[-1].data["manifest"]
        residents = json.loads(await stage.village.clients.runner.manifest(manifest))["residents"]
        assert residents["02-kid"]["parentage"] == parentage
        assert "trained from learns" in await watched.page("/residents/02-kid")
        assert "30 of 30 held-out items right" in await watched.page("/artifacts/A2")
        for path in ("/", "/artifacts/A2", "/residents/02-kid"):
            page = await watched.page(path)
            assert (boxes_of(page), "a base model" in page) == ({"A2": 1, "02-kid": 2}, True), path
        await watched.page("/artifacts/A2/download", "operator", 404)

    assert "02-kid runs on A2" in site.cli("model", "retire", "A2", status=1).stderr
    assert "village model retire A2" in site.cli("nursery", "base", "remove", "learns", status=1).stderr
    site.remove(2).cli("apply")
    site.cli("model", "retire", "A2", "--url", ollama.url)
    assert (ollama.created, list((site.root / "sandbox/weights").iterdir())) == ({}, [])
    model = site.lines("artifacts", "--json")[1]
    assert (model["state"], model["training"]["evaluation"]["items"], len(model["imports"])) == ("retired", 30, 1)
    site.cli("verify")


async def test_a_registered_model_is_imported_only_if_it_is_a_gguf_file(site, ollama):
    files = {"x.gguf": b"random", "x.pt": b"pickle", "y.gguf": gguf_with("<|im_start|>")}
    replies = [
        reply
        for name, content in files.items()
        for reply in (
            bash(f"echo {base64.b64encode(content).decode()} | base64 -d > {name}"),
            artifact("register_model", path=name, check="true", **CARD),
        )
    ]
    await site.settle(ada=[*replies, artifact("register_model", path="y.gguf", check="ls", **CARD)]).run(7)
    flags = ("--name", "kid", "--url", ollama.url)
    assert "A1 is not a GGUF file" in site.cli("model", "import", "A1", *flags, status=1).stderr
    assert "exactly one .gguf" in site.cli("model", "import", "A2", *flags, status=1).stderr
    assert "A3 is unverified" in site.cli("model", "import", "A3", *flags).stderr
    assert ollama.content_of("kid") == files["y.gguf"]

    site.cli("model", "import", "A4", "--name", "twin", "--url", ollama.url)
    site.cli("model", "retire", "A3", "--url", ollama.url)
    assert set(ollama.created) == {"kid", "twin"}, "A4 is the same model"
