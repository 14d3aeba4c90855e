"""Models that are too large for the archive."""

import hashlib
import json
import tracemalloc

from tests.nursery.support import CARD
from tests.stage import artifact, staged
from tests.support import bash, forked_command
from tests.workshop import WORDS

MIB = 2**20
WRITE = bash("mkdir net; head -c 35M /dev/zero > net/w.safetensors; echo {} > net/config.json")
DIGEST = hashlib.sha256(bytes(35 * MIB)).hexdigest()


def register(path="net", check="true"):
    return artifact("register_model", path=path, check=check, **CARD)


def stored(site):
    return {path.name for path in (site.root / "sandbox/weights").glob("*")}


async def test_a_large_model_is_streamed_stored_once_and_freed_with_its_last_artifact(stage):
    await stage.does("ada", WRITE)
    assert "net/w.safetensors" in (await stage.offers("ada"))["artifact_operation.register_model"]["path"]
    tracemalloc.start()
    await stage.does("ada", register())
    await stage.does("bo", artifact("adopt", artifact="A1"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * MIB
    assert DIGEST in await stage.does("bo", bash("sha256sum net/w.safetensors"))
    assert "A1 already" in await stage.does("bo", register())
    await stage.does("bo", register("net/w.safetensors"))
    assert (len(stored(stage.site)), (await stage.commons.artifact("A2")).parent) == (2, "A1")
    await stage.does("ada", artifact("retire", artifact="A1", reason="old"))
    assert stored(stage.site) == {DIGEST}
    await stage.does("bo", artifact("retire", artifact="A2", reason="old"))
    assert stored(stage.site) == set()
    assert (await stage.commons.artifact("A2")).weights[0].size == 35 * MIB


async def test_weights_have_a_quota_of_their_own(site):
    async with staged(site.settle(ada=[], bo=[]).set(VILLAGE_MAX_WEIGHTS_MIB=240)) as stage:
        await stage.does("ada", WRITE, register(), bash("echo more >> net/w.safetensors; echo [] > net/config.json"))
        assert "Your models may take 60 MiB" in await stage.is_refused("ada", register(check="ls"))
        await site.set(VILLAGE_MAX_HOME_MIB=30).apply(stage.village)
        assert "does not fit into your home" in await stage.is_refused("bo", artifact("adopt", artifact="A1"))
        assert len(stored(site)) == 2


async def test_no_check_verifies_random_bytes_as_a_model(stage):
    await stage.does("cy", WORDS)
    await stage.does("ada", bash("head -c 999 /dev/urandom > x.gguf; sha256sum x.gguf > /commons/sum"))
    check = f"sha256sum x.gguf | grep {(stage.site.root / 'sandbox/commons/sum').read_text()[:64]}"
    assert "no check can verify weights" in await stage.does("ada", register("x.gguf", check))
    assert (await stage.offers("bo"))["artifact_operation.verify"] == {"artifact": ["A1"]}
    assert "no check can verify weights" in await stage.is_refused("bo", artifact("verify", artifact="A2"))
    assert (await stage.commons.artifact("A2")).state == "unverified"


async def test_weights_are_in_a_backup_a_fork_and_a_private_export_and_are_verified(site, tmp_path):
    await site.settle(ada=[WRITE, register()]).run(2)
    site.cli("snapshot", tmp_path / "snapshot.tar.gz")
    forked_command("fork", tmp_path / "snapshot.tar.gz", tmp_path / "fork").check_returncode()
    assert [path.stat().st_size for path in (tmp_path / "fork").rglob(DIGEST)] == [35 * MIB]
    for view, flags in (("public", []), ("private", ["--private"])):
        site.cli("export", tmp_path / view, *flags)
        rows = map(json.loads, (tmp_path / view / "jsonl/weights.jsonl").read_text().splitlines())
        assert {"artifact": "A1", "path": "net/w.safetensors", "sha256": DIGEST, "size": 35 * MIB} in rows
        assert (tmp_path / view / "weights" / DIGEST).exists() == (view == "private")
    site.cli("verify", tmp_path / "private")
    site.cli("verify")
    with (site.root / "sandbox/weights" / DIGEST).open("r+b") as file:
        file.write(b"x")
    assert "does not match its hash" in site.cli("verify", status=1).stderr
