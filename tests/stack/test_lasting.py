"""What keeps running in the habitat's container, and what the operator puts there."""

from tests.sandbox.contract import printed, run
from tests.stack.support import podman
from tests.support import eventually
from village.core.errors import Unavailable


async def test_a_lasting_server_answers_again_after_its_container_is_killed(shared, habitat):
    async def answers(client):
        try:
            return (await run(client, "curl -s localhost:8123/page.txt")).output.head == "herons\n"
        except Unavailable:
            return False

    async with habitat() as h:
        await printed(h.ada, "echo herons > page.txt")
        job = await run(h.ada, "exec python3 -m http.server 8123", wait=0)
        assert "lasting job now" in await printed(h.ada, f"village-job keep {job.id}")
        await eventually(lambda: answers(h.bo))
        podman("kill", f"{shared.name}-habitat")
        podman("start", f"{shared.name}-habitat")
        await eventually(lambda: answers(h.bo))
        (listed,) = [job for job in shared.lines("jobs", "--json") if job["lasting"]]
        shared.cli("jobs", "stop", listed["id"])
        assert not await answers(h.bo)


async def test_residents_can_change_what_the_operator_gives_them(shared, habitat, tmp_path):
    (tmp_path / "data/inner").mkdir(parents=True)
    (tmp_path / "data/inner/n.txt").write_text("7\n")
    async with habitat() as h:
        shared.cli("give", tmp_path / "data")
        shared.cli("give", tmp_path / "data", "--to", "bo")
        for folder in ("/commons/data", "~/data"):
            changed = await printed(h.bo, f"cd {folder}/inner && echo 8 >> n.txt && mv n.txt m.txt && cat m.txt")
            assert changed == "7\n8\n"


def test_the_operator_names_further_packages(shared):
    def has_tree():
        return podman("exec", f"{shared.name}-habitat", "sh", "-c", "command -v tree || true") == "/usr/bin/tree"

    assert not has_tree()
    with shared.changed(VILLAGE_HABITAT_PACKAGES="tree, bc"):
        assert has_tree()
        assert "VILLAGE_HABITAT_PACKAGES" in shared.cli("events").stdout.rpartition("intervention.applied")[2]
    shared.cli("up")
    assert not has_tree()
