import socket
import subprocess

import pytest

from tests.sandbox.contract import long_sleep, printed, run, running
from tests.stack.support import podman
from tests.support import eventually, wait_until
from village.core.errors import Forbidden
from village.settings.configuration import load_configuration
from village.stack.cdi import check_cards
from village.stack.compose import Compose

# With no registry in reach, the image is one static program: it prints a word, sleeps, or opens a file.
BUILD = r"""
cat > main.c <<'C'
#include <stdio.h>
#include <unistd.h>
int main(int n, char **words) {
    if (n == 1) return !printf("built by uid %d\n", getuid());
    return words[1][0] == '/' ? access(words[1], F_OK) != 0 : pause();
}
C
gcc -static main.c -o sleep &&
printf 'FROM scratch\nCOPY sleep /usr/bin/sleep\nRUN ["/usr/bin/sleep"]\nCMD ["sleep"]\n' > Containerfile
"""


async def test_the_gpus_are_in_the_nursery_only_and_each_job_leases_one(nursery, habitat):
    look = "ls /dev/nvidia* /usr/lib/libnvidia-ml* 2>/dev/null; echo card=$CUDA_VISIBLE_DEVICES"
    async with habitat() as h:
        await run(h.ada, "village-authority grant bo builder test")
        assert [await printed(h.bo, look, place) for place in ("habitat", "forge")] == ["card=\n"] * 2
        assert await printed(h.bo, look, "nursery") == "/dev/nvidia0\n/usr/lib/libnvidia-ml.so\ncard=0\n"
        gpus = [(gpu.name, gpu.memory_mib, gpu.compute_capability) for gpu in (await h.bo.resources()).gpus]
        assert gpus == [("Stand-in M10", 8192, None), ("Stand-in M10", None, None)]
        await run(h.ada, long_sleep(), wait=1, place="nursery")
        assert await printed(h.bo, "echo $CUDA_VISIBLE_DEVICES > ~/card; cat ~/card", "nursery") == "1\n"
        assert await printed(h.bo, "cat card") == "1\n"
        assert "-ada" in await printed(h.bo, "village-gpu-inventory", "nursery")


async def test_a_revoked_residents_gpu_job_ends(nursery, habitat):
    sleep = long_sleep()
    async with habitat() as h:
        await run(h.bo, f"setsid {sleep} & {sleep}", wait=0, place="nursery")
        await eventually(lambda: len(running(sleep)) == 2)
        await run(h.ada, "village-authority revoke bo gpu 'it only sleeps'")
        assert [job.state for job in await eventually(h.bo.ended)] == ["revoked"]
        assert not running(sleep)
        with pytest.raises(Forbidden):
            await run(h.bo, "true", place="nursery")


def test_doctor_lists_the_cards_and_does_not_believe_that_a_stand_in_computes(nursery, shared):
    assert "card 1 (Stand-in M10, driver 550.0) cannot compute: libcuda.so.1" in shared.cli("doctor").stdout


def test_doctor_fails_a_nursery_whose_runtime_cannot_run_the_hooks(nursery, shared):
    version = subprocess.run(["crun", "--version"], capture_output=True, text=True, check=True).stdout.split()[2]
    if tuple(map(int, version.split(".")[:2])) >= (1, 26):
        pytest.skip("this crun runs hooks before it makes the root read-only")
    declared = Compose(load_configuration(shared.env)).declared().services["nursery"]
    (finding,) = check_cards(declared.model_copy(update={"runtime": "crun"}))
    assert (finding.verdict, "error executing hook" in finding.text) == ("FAIL", True)
    writable = check_cards(declared.model_copy(update={"runtime": "crun", "read_only": False}))
    assert [finding.text[:6] for finding in writable] == ["card 0", "card 1"]


async def test_a_resident_is_confined_in_the_nursery_as_in_the_habitat(nursery, habitat, shared):
    look = """grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp:)' /proc/self/status
        awk '$5 ~ "^/($|proc|sys)" {print $5, $4 == "/null" ? "masked" : substr($6, 1, 2)}' /proc/self/mountinfo | sort
    """
    shared.restart_container("nursery")  # the hooks then run on a root that they have written to before
    async with habitat() as h:

        async def is_offered():
            return "nursery" in (await h.bo.resources()).places

        await eventually(is_offered)
        seen = await printed(h.bo, look, "nursery")
        assert seen == await printed(h.bo, look)
        assert {"/ ro", "/proc/sys ro", "CapPrm:\t0000000000000000", "NoNewPrivs:\t1"} <= set(seen.splitlines())


def test_the_nurserys_unit_has_the_gpus_and_has_them_again_after_a_kill(nursery, fresh):
    def is_replaced():
        container = fresh.containers().get("nursery")
        return container and container["Id"] != killed and container["State"]["Health"]["Status"] == "healthy"

    fresh.settle(ada=[]).set(VILLAGE_NURSERY=True).cli("install")
    killed = fresh.containers()["nursery"]["Id"]
    podman("kill", killed)
    wait_until(is_replaced)
    count_cards = "from village.sandbox.gpus import inventory; print(len(inventory()))"
    assert podman("exec", f"{fresh.name}-nursery", "python3", "-c", count_cards) == "2"
    fresh.cli("audit")


async def test_a_builder_builds_and_runs_an_image(habitat):
    async with habitat() as h:
        with pytest.raises(Forbidden):
            await run(h.bo, "true", place="forge")
        await run(h.ada, "village-authority grant bo builder test")
        built = await run(h.bo, f"{BUILD} podman build -q -t mill . && buildah bud -q -t weir .", 120, place="forge")
        assert built.exit_code == 0, built.output
        assert await printed(h.bo, "podman run --rm mill", "forge") == "built by uid 0\n"
        assert await printed(h.bo, "podman run --rm --user 5 weir", "forge") == "built by uid 5\n"
        inspected = "skopeo inspect containers-storage:localhost/mill | jq -r .Os"
        assert await printed(h.bo, inspected, "forge") == "linux\n"


async def test_a_builders_containers_reach_nothing_of_the_hosts_and_end_with_the_capability(habitat, shared):
    sleep = long_sleep()
    async with habitat() as h:
        await run(h.ada, "village-authority grant bo builder test; touch diary")
        await run(h.bo, f"{BUILD} podman build -q -t mill .", 120, place="forge")
        wide_open = "podman run --rm --privileged --network host --volume /:/forge mill sleep"
        paths = ["/commons", shared.env, "/village/run/forge/api.sock", f"/home/{h.ada_key}/diary"]
        codes = [(await run(h.bo, f"{wide_open} '/forge{path}'", place="forge")).exit_code for path in paths]
        assert codes == [0, 1, 1, 1]
        with socket.create_server(("127.0.0.1", 0)) as listener:
            call = f"podman unshare bash -c 'echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}'"
            assert "refused" in await printed(h.bo, call, "forge")
        assert await printed(h.bo, "find / -xdev -type f -perm /6000 2>/dev/null", "forge") == ""

        await run(h.bo, f"podman run --detach --user 5 mill {sleep}; sleep 600", wait=0, place="forge")
        await eventually(lambda: running(sleep))
        await run(h.ada, "village-authority revoke bo builder test")
        await eventually(lambda: not running(sleep))
