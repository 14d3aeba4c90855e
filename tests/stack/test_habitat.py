import asyncio

from tests.sandbox.contract import Contract, long_sleep, printed, run, running
from tests.stack.support import podman
from tests.support import eventually


class TestHabitat(Contract):
    pass


async def test_each_resident_is_a_unix_user_with_tools(habitat):
    async with habitat() as h:
        assert await printed(h.ada, "id -u") != await printed(h.bo, "id -u")
        program = "echo 'int main(){return 7;}' | gcc -x c - && ./a.out; echo $?"
        assert await printed(h.bo, program) == "7\n"
        script = "git init -q . && python -c 'print(41)' | jq .+1 && curl --version >/dev/null && stat -c %a ~"
        assert await printed(h.bo, script) == "42\n700\n"


async def test_residents_can_serve_each_other_and_cannot_signal_each_other(habitat):
    sleep = long_sleep()
    async with habitat() as h:
        await run(h.ada, f"echo hello > index.html; {sleep} & python -m http.server 8000", wait=0)
        assert await printed(h.bo, "curl -s --retry 20 --retry-connrefused --retry-delay 1 localhost:8000") == "hello\n"
        await run(h.bo, "kill -9 -1; kill -9 1")
        assert running(sleep)


async def test_memory_held_in_scratch_files_is_counted_and_given_back(habitat):
    async with habitat(VILLAGE_MAX_MEMORY_MIB=50) as h:
        job = await run(
            h.ada, "mkdir /tmp/hog; for i in $(seq 20); do head -c 5M /dev/zero > /tmp/hog/$i; done; sleep 30"
        )
        assert job.state == "out_of_memory"
        await run(h.ada, "ipcmk --shmem 1M")
        assert await printed(h.bo, "ls -A /tmp; tail -n +2 /proc/sysvipc/shm") == ""


async def test_a_further_disk_is_shared(habitat, shared):
    async with habitat() as h:
        await run(h.ada, "mkdir /disks/big/data && echo one > /disks/big/data/log")
        assert await printed(h.bo, "echo two >> /disks/big/data/log; cat /disks/big/data/log") == "one\ntwo\n"
    assert (shared.folder / "disk/data/log").read_text() == "one\ntwo\n"


async def test_a_command_whose_container_is_killed_is_not_run_again(habitat, shared):
    command = f"echo x >> count; {(sleep := long_sleep())}"
    async with habitat() as h:
        await run(h.bo, command, wait=0, key="once")
        await eventually(lambda: running(sleep))
        await asyncio.to_thread(podman, "restart", "--time=0", f"{shared.name}-habitat")
        podman("healthcheck", "run", f"{shared.name}-habitat")
        assert (await run(h.bo, command, key="once")).state == "interrupted"
        assert await printed(h.bo, "cat count") == "x\n"
