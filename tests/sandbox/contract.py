"""What every sandbox must do, seen only through its client.

A back end's test class inherits from Contract and gives a `habitat` fixture: an async context manager that takes
`.env` keys and yields a Habitat with the residents ada, who is King, and bo.
"""

import asyncio
import secrets
import socket
from dataclasses import dataclass

import psutil
import pytest

from tests.support import eventually
from village.core.errors import Refused
from village.runtime.client import Origin
from village.sandbox.client import SandboxClient
from village.sandbox.schemas import NewCheck, NewCopy, NewJob
from village.sandbox.schemas.trials import Code, NewTrial


@dataclass
class Habitat:
    ada: SandboxClient
    bo: SandboxClient
    runner: SandboxClient
    host_paths: list
    """Files and folders of the host that no command may see."""
    ada_key: str = "01"


async def run(client, command, wait=60, key=None, place="habitat"):
    return await client.run(NewJob(command=command, wait_seconds=wait, place=place), Origin(key=key))


async def printed(client, command, place="habitat"):
    return str((await run(client, command, place=place)).output)


def long_sleep():
    """A command that can be told from all others in the host's process table."""
    return f"sleep 600.{secrets.randbelow(10**9)}"


def running(command):
    return [process for process in psutil.process_iter(["cmdline"]) if process.info["cmdline"] == command.split()]


class Contract:
    async def test_output_and_exit_code(self, habitat):
        async with habitat() as h:
            job = await run(h.ada, "echo out; echo err >/dev/stderr; read nothing; exit 3")
            assert (job.state, job.exit_code, str(job.output)) == ("exited", 3, "out\nerr\n")
            assert await printed(h.ada, r"printf 'é你\xff\0'") == "é你\ufffd\0"
            assert (
                await printed(h.ada, 'x=é你; echo ${#x}; printf $x | wc -m; test "$PWD" = ~ && echo home')
                == "2\n2\nhome\n"
            )
            assert "not found" in await printed(h.ada, "--version")
            with pytest.raises(Refused, match="NUL"):
                await run(h.ada, "echo \0")

    async def test_long_output_keeps_both_ends_and_counts_the_rest(self, habitat):
        async with habitat(VILLAGE_MAX_OUTPUT_BYTES=100) as h:
            output = (await run(h.ada, "echo first; head -c 20000000 /dev/zero; echo last")).output
            assert (output.head[:5], output.tail[-5:], output.cut) == ("first", "last\n", 20_000_011 - 100)
            assert (await run(h.ada, "yes")).state == "flooded"

    async def test_a_home_lasts_and_is_private_and_the_commons_is_shared(self, habitat):
        async with habitat() as h:
            home = (await printed(h.ada, "echo mine > diary-of-ada; echo ours > /commons/gift; pwd")).strip()
            assert await printed(h.bo, "cat /commons/gift; whoami") == "ours\nbo\n"
            assert (await run(h.bo, f"cat {home}/diary-of-ada")).exit_code == 1
            assert await printed(h.bo, "find / -xdev -name diary-of-ada -not -path '/usr/*' 2>/dev/null") == ""
            await run(h.ada, "chmod 000 ~")
        async with habitat() as h:
            assert await printed(h.ada, "cat ~/diary-of-ada") == "mine\n"

    async def test_no_secret_and_no_database_is_in_sight(self, habitat, monkeypatch):
        monkeypatch.setenv("HOST_SECRET", "hunter2")
        async with habitat() as h:
            for path in [*h.host_paths, "/etc/shadow"]:
                assert (await run(h.ada, f"test -r '{path}'")).exit_code == 1, path
            everything = await printed(h.ada, "env; cat /proc/*/environ /proc/*/cmdline; ls -l /proc/self/fd/")
            assert "HOME=" in everything
            assert not any(word in everything for word in ("hunter2", "vlg_", ".db"))

    async def test_the_host_cannot_be_reached(self, habitat):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            async with habitat() as h:
                job = await run(h.ada, f"echo hello > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}")
            assert "refused" in str(job.output)

    async def test_the_system_is_read_only_and_nobody_is_root(self, habitat):
        async with habitat() as h:
            for path in ("/new", "/usr/new", "/etc/passwd", "/dev/new"):
                assert (await run(h.ada, f"echo x >> {path}")).exit_code == 1, path
            assert await printed(h.ada, "id -u") != "0\n"
            status = await printed(h.ada, "grep -E 'CapEff|NoNewPrivs' /proc/self/status")
            assert status.split() == ["CapEff:", "0" * 16, "NoNewPrivs:", "1"]

    async def test_a_timeout_ends_the_whole_tree(self, habitat):
        sleep = long_sleep()
        async with habitat(VILLAGE_COMMAND_TIMEOUT_SECONDS=8) as h:
            command = f"trap '' TERM; echo begun; setsid {sleep} & (nohup {sleep} >/dev/null 2>&1 &); {sleep}"
            job = asyncio.create_task(run(h.ada, command))
            await eventually(lambda: len(running(sleep)) == 3)
            assert ((await job).state, str((await job).output)) == ("timed_out", "begun\n")
            await eventually(lambda: not running(sleep))

    async def test_a_command_that_is_ended_as_it_starts_leaves_nothing(self, habitat):
        sleep = long_sleep()
        async with habitat(VILLAGE_COMMAND_TIMEOUT_SECONDS=0.001) as h:
            assert {(await run(h.ada, sleep)).state for _ in range(20)} == {"timed_out"}
            await eventually(lambda: not running(sleep))

    async def test_a_slow_command_goes_to_the_background_and_its_end_is_reported_once(self, habitat):
        async with habitat() as h:
            job = await run(h.ada, "until test -e go; do sleep 0.05; done; echo late", wait=0)
            assert (job.state, await h.ada.ended()) == ("running", [])
            await run(h.ada, "touch go")
            (ended,) = await eventually(h.ada.ended)
            assert (ended.id, ended.exit_code, str(ended.output)) == (job.id, 0, "late\n")
            assert await h.ada.ended(after=ended.ending) == await h.bo.ended() == []

    async def test_the_oldest_job_gives_way_to_one_too_many(self, habitat):
        async with habitat(VILLAGE_MAX_JOBS=2) as h:
            jobs = [await run(h.ada, long_sleep(), wait=0) for _ in range(3)]
            assert [(job.id, job.state) for job in await eventually(h.ada.ended)] == [(jobs[0].id, "displaced")]

    async def test_a_job_that_is_slow_to_die_takes_no_other_with_it(self, habitat):
        # Giving back much memory takes the kernel a while, and so does waiting for a core on a busy host.
        slow_to_die = "python3 -c \"import time; held = b'x' * 2**30; open('full', 'w'); time.sleep(600)\" & wait"
        async with habitat(VILLAGE_MAX_JOBS=2) as h:
            oldest = await run(h.ada, slow_to_die, wait=0)
            await run(h.ada, "until test -e full; do sleep 0.05; done")
            for _ in range(2):
                await run(h.ada, long_sleep(), wait=0)
            await eventually(h.ada.ended)
            assert await printed(h.ada, "echo fine") == "fine\n"
            assert [(job.id, job.state) for job in await h.ada.ended()] == [(oldest.id, "displaced")]

    async def test_a_repeated_request_runs_once_even_across_a_restart(self, habitat):
        quick, slow = "echo x >> count", f"echo x >> count; {(sleep := long_sleep())}"
        async with habitat() as h:
            first, again = await asyncio.gather(run(h.ada, quick, key="a"), run(h.ada, quick, key="a"))
            assert (first, first.state) == (again, "exited")
            await run(h.ada, slow, wait=0, key="b")
            await eventually(lambda: running(sleep))
        await eventually(lambda: not running(sleep))
        async with habitat() as h:
            assert (await run(h.ada, slow, key="b")).state == "interrupted"
            assert await printed(h.ada, "cat count") == "x\nx\n"

    async def test_an_interruption_ends_only_that_residents_jobs(self, habitat):
        async with habitat() as h:
            await run(h.ada, long_sleep(), wait=0)
            await run(h.bo, long_sleep(), wait=0)
            await h.runner.interrupt(h.ada_key)
            assert ([job.state for job in await h.ada.ended()], await h.bo.ended()) == (["interrupted"], [])

    async def test_too_many_processes_cost_only_their_owner(self, habitat):
        sleep = long_sleep()
        async with habitat(VILLAGE_MAX_PROCESSES=20) as h:
            await run(h.ada, f"for i in $(seq 200); do {sleep} & done; wait", wait=1)
            await eventually(lambda: len(running(sleep)) > 10)
            assert await printed(h.bo, "echo fine | cat") == "fine\n"
            assert len(running(sleep)) < 20

    async def test_memory_is_bounded_for_one_process_and_for_all(self, habitat):
        hold = "{{ head -c {}M /dev/zero; sleep 600; }} | tail -c 1G"
        async with habitat(VILLAGE_MAX_MEMORY_MIB=100) as h:
            # All at once: a process that grows up to its limit could be ended first, for what its whole job holds.
            assert "memory exhausted" in await printed(h.ada, "dd if=/dev/zero of=/dev/null bs=300M count=1")
            assert (await run(h.ada, f"for i in 1 2 3 4; do {hold.format(40)} & done; wait")).state == "out_of_memory"
            assert await printed(h.ada, "echo fine") == "fine\n"

    async def test_a_full_home_stops_writes_until_it_is_cleared(self, habitat):
        async def is_full():
            return (await h.ada.resources()).home_is_full

        async def is_cleared():
            return not await is_full()

        async with habitat(VILLAGE_MAX_HOME_MIB=4) as h:
            job = await run(h.ada, "for i in $(seq 400); do head -c 1M /dev/zero > $i; sleep 0.1; done")
            assert job.state == "out_of_disk"
            await eventually(is_full)
            assert (await run(h.ada, "echo x > more")).exit_code != 0
            assert (await run(h.bo, "echo x > more")).exit_code == 0
            await run(h.ada, "rm ./*")
            await eventually(is_cleared)
            assert (await run(h.ada, "echo x > more")).exit_code == 0

    async def test_a_homes_limit_holds_for_the_home_alone(self, habitat):
        async def is_full():
            return (await h.ada.resources()).home_is_full

        async with habitat(VILLAGE_MAX_HOME_MIB=4) as h:
            assert await printed(h.ada, "head -c 6M /dev/zero > /commons/big; wc -c < /commons/big") == "6291456\n"
            await run(h.ada, "head -c 3M /dev/zero > first")  # on its own, since what overfills the home may be ended
            await run(h.ada, "head -c 3M /dev/zero > second")
            await eventually(is_full)
            assert (await run(h.ada, "echo x >> first")).exit_code != 0
            assert (
                await printed(h.ada, "cd; mv first /commons && yes | head -1; wc -c < /commons/first") == "y\n3145728\n"
            )

    async def test_filling_the_commons_ends_the_writer_and_no_bystander(self, habitat):
        async with habitat(VILLAGE_MAX_COMMONS_MIB=4) as h:
            await run(h.bo, f"echo waiting; {long_sleep()}", wait=0)
            job = await run(h.ada, "for i in $(seq 400); do head -c 1M /dev/zero > /commons/$i; sleep 0.1; done")
            await asyncio.sleep(1.5)
            assert (job.state, await h.bo.ended()) == ("out_of_disk", [])

    async def test_a_commons_filled_by_a_quick_command_can_only_be_cleared(self, habitat):
        async def is_full():
            return (await h.bo.resources()).commons_is_full

        async with habitat(VILLAGE_MAX_COMMONS_MIB=4) as h:
            await run(h.bo, "while :; do echo busy | tee log; sleep 0.05; done", wait=1)
            await run(h.ada, "head -c 20M /dev/zero > /commons/big")
            await eventually(is_full)
            assert (await run(h.ada, "echo x > /commons/more")).exit_code == 1
            assert await printed(h.ada, "ls /commons") == "big\n"
            assert (await run(h.ada, "sleep 1; echo x > mine")).exit_code == 0
            assert (await run(h.bo, "rm /commons/big")).exit_code == 0
            assert await h.bo.ended() == []

    async def test_what_a_command_puts_in_the_background_is_waited_for(self, habitat):
        async with habitat() as h:
            job = await run(h.ada, "(sleep 0.3; echo later) & echo now; false")
            assert (job.exit_code, str(job.output)) == (1, "now\nlater\n")

    async def test_a_fork_bomb_costs_only_its_owner_and_leaves_nothing(self, habitat):
        sleep = long_sleep()
        async with habitat(VILLAGE_MAX_PROCESSES=40) as h:
            await run(h.bo, f"bomb() {{ bomb | bomb & {sleep}; }}; bomb", wait=1)
            await eventually(lambda: running(sleep))
            assert await printed(h.ada, "echo fine | cat") == "fine\n"
        await eventually(lambda: not running(sleep))

    async def test_only_a_steward_writes_to_the_stewardship_and_all_read_it(self, habitat):
        async with habitat() as h:
            assert (await run(h.ada, "echo fair > /stewardship/law")).exit_code == 0
            assert await printed(h.bo, "cat /stewardship/law") == "fair\n"
            for attempt in ("echo x >> /stewardship/law", "touch /stewardship/new", "rm -f /stewardship/law"):
                assert (await run(h.bo, attempt)).exit_code == 1, attempt
            assert (await run(h.ada, 'village-authority grant bo steward "keep the library"')).exit_code == 0
            assert (await run(h.bo, "echo x >> /stewardship/law && touch /stewardship/new")).exit_code == 0
            job = await run(h.bo, long_sleep(), wait=0)
            await run(h.ada, "village-authority revoke bo steward enough")
            assert (await run(h.bo, "echo x >> /stewardship/new")).exit_code == 1
            assert [(job.id, job.state) for job in await h.bo.ended()] == [(job.id, "revoked")]

    async def test_the_village_commands_act_as_their_caller(self, habitat):
        async with habitat() as h:
            await run(h.bo, "echo 'the mill turns' | village-board post -; village-memory remember heron by the weir")
            last = (await printed(h.ada, "village-board read -n 1")).strip()
            assert "-bo" in last
            assert "the mill turns" in last
            assert "heron by the weir" in await printed(h.bo, "village-memory search heron")
            assert "weir" not in await printed(h.ada, "village-memory search heron")
            refused = await run(h.bo, "village-authority grant bo builder please")
            assert (refused.exit_code, "Only the King" in str(refused.output)) == (1, True)
            as_ada = await run(h.bo, f"HOME=/home/{h.ada_key} village-authority grant bo builder please")
            assert as_ada.exit_code == 1
            assert "builder" not in await printed(h.bo, "village-authority show | grep -e -bo")
            assert (await run(h.bo, "village-gpu-inventory")).exit_code == 0

    async def test_files_go_from_one_home_to_another_and_overwrite_nothing(self, habitat):
        make = "mkdir -p kit/a/.git; touch empty kit/a/.git/x; echo 'echo é' > 'kit/a/run me'; chmod +x kit/a/run*"
        async with habitat() as h:
            await run(h.ada, make)
            assert list((await h.ada.resources()).files) == ["kit", "kit/a", "kit/a/run me"]
            bundle = await h.ada.pack("kit/a")
            for typed in ("~/kit/a/", "./kit/../kit/a", f"/home/{h.ada_key}/kit/a"):
                assert await h.ada.pack(typed) == bundle
            copy = NewCopy(bundle=bundle, label="A7")
            assert [await h.bo.unpack(copy) for _ in range(2)] == ["kit/a"] * 2
            assert await printed(h.bo, "kit/a/run*; ls -A kit/a; echo mine >> kit/a/run*") == "é\nrun me\n"
            assert await h.bo.unpack(copy) == "A7/kit/a"
            await run(h.bo, "mv kit mine; rm -r A7; ln -s /commons kit")
            assert await h.bo.unpack(copy) == "A7/kit/a"
            assert await printed(h.bo, "tail -1 mine/a/run*; ls /commons") == "mine\n"

    async def test_what_leaves_the_home_or_is_no_plain_file_or_is_too_large_is_not_packed(self, habitat):
        make = """ln -s /etc/passwd link; ln -s /etc out; mkdir kit many bare; ln -s ../../.. kit/up; mkfifo pipe
            truncate -s 17M big; (cd many; touch $(seq 501)); mkdir odd; touch odd/$'\\xff'"""
        reasons = {
            "../x": "outside",
            "/dev/zero": "outside",
            "kit/../..": "outside",
            ".": "whole home",
            "a\0": "control",
        }
        reasons |= {"link": "symbolic", "kit": "symbolic", "out/passwd": "through a link", "pipe": "a device"}
        reasons |= {"big": "16 MiB", "many": "500 files", "bare": "no files", "gone": "has no", "odd": "Rename"}
        async with habitat() as h:
            await run(h.ada, make)
            for path, reason in reasons.items():
                with pytest.raises(Refused, match=reason):
                    await h.ada.pack(path)

    async def test_a_residents_other_commands_cannot_look_into_its_trial(self, habitat):
        sleep = long_sleep()
        code = Code(language="bash", source=f"cat > /tmp/given; {sleep}")
        async with habitat() as h:
            trial = asyncio.create_task(h.ada.try_program(NewTrial(code=code, runs=[{"input": "kestrel"}], seconds=60)))
            await eventually(lambda: running(sleep))
            assert "kestrel" not in await printed(h.ada, "cat /proc/[0-9]*/root/tmp/given")
            await h.runner.interrupt(h.ada_key)
            assert (await trial).interrupted

    async def test_a_check_has_the_artifact_and_nothing_else_and_leaves_nothing(self, habitat):
        async def check(command, seconds=60):
            return await h.bo.check(NewCheck(command=command, bundle=bundle, wait_seconds=seconds))

        sleep = long_sleep()
        async with habitat() as h:
            await run(h.ada, "mkdir -p src/kit; echo 'print(7)' > src/kit/a.py; touch /commons/x")
            await run(h.bo, "touch diary")
            bundle = await h.ada.pack("src/kit")
            look = (
                "for p in src/kit/a.py kit/a.py ~/a.py; do cat <(python3 $p); done; ls -d /home/* /commons /run/village"
            )
            assert str((await check(f"({look}) 2>/dev/null")).output) == "7\n7\n7\n/home/check\n"
            links = "python3 -c 'import socket; print(socket.if_nameindex())'"
            assert str((await check(f"touch left; {links}")).output) == "[(1, 'lo')]\n"
            assert (await check("test -e left || test -e diary || env | grep -i proxy")).exit_code == 1
            assert (await check(f"setsid {sleep} & {sleep}", 1)).state == "timed_out"
            await eventually(lambda: not running(sleep))
