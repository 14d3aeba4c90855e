from tests.sandbox.contract import long_sleep, run
from tests.stack.support import podman
from tests.support import wait_until
from tests.watching import LOGIN


def sample_where(site, holds):
    return wait_until(
        lambda: (answer := site.browse("/api/telemetry")).is_success and holds(answer.json()) and answer.json()
    )


async def test_telemetry_reaches_lanes_services_and_the_nurserys_gpus(nursery, habitat, shared):
    headers = {"Authorization": f"Bearer {shared.cli('token', 'observer').stdout.strip()}"}
    async with habitat(VILLAGE_TELEMETRY_INTERVAL_SECONDS=0.5, VILLAGE_GPU_IDLE_SECONDS=1) as h:
        await run(h.bo, long_sleep(), wait=1, place="nursery")
        sample = sample_where(
            shared, lambda sample: sample["resident_gpus"] and sample["resident_gpus"][0]["leased_to"]
        )
        assert [(gpu["name"], gpu["used_mib"]) for gpu in sample["resident_gpus"]] == [
            ("Stand-in M10", 1024),
            ("Stand-in M10", None),
        ]
        sample = sample_where(
            shared,
            lambda sample: all(
                part["state"] == "up" for part in (*sample["services"].values(), *sample["lanes"].values())
            ),
        )
        assert (len(sample["services"]), len(sample["lanes"]), sample["host_gpus"]) == (7, 1, [])
        wait_until(lambda: "idle_gpu" in shared.browse("/api/findings", headers=headers).text)
    assert 'village_resident_gpu_busy_percent{resident_gpu="0"} 0.0' in shared.browse("/metrics", headers=headers).text
    assert "has done nothing" in shared.cli("findings").stdout


def test_the_pages_and_the_form_work_and_a_proxy_on_the_host_can_be_trusted(shared):
    keys = {"VILLAGE_WEBUI_TRUSTED_PROXIES": "127.0.0.1", "VILLAGE_WEBUI_MESSAGES_PER_HOUR": 1}
    said = (
        shared.set(VILLAGE_SIGNAL_AUTH_USER=LOGIN[0], VILLAGE_SIGNAL_AUTH_PASSWORD=LOGIN[1], **keys).cli("apply").stdout
    )
    assert "Nothing to change" not in said
    sent = [
        shared.browse("/contact", "POST", data={"message": "Hello."}, auth=LOGIN, headers={"X-Forwarded-For": address})
        for address in ("198.51.100.1", "198.51.100.2", "198.51.100.1")
    ]
    assert [answer.status_code for answer in sent] == [201, 201, 429]
    for path in (
        "/",
        "/activity?q=hello",
        "/residents/cy",
        "/artifacts",
        "/talk",
        "/dashboard",
        "/signals.atom",
        "/static/live.js",
    ):
        assert shared.browse(path).status_code == 200, path
    assert LOGIN[1] not in podman("inspect", *(container["Id"] for container in shared.containers().values()))


def test_residents_go_on_while_the_observers_hang_or_are_stopped(fresh):
    fresh.settle(ada=[]).policy(idle_wait_seconds=0.1).cli("up")
    telemetry, observatory = (f"{fresh.name}-{name}" for name in ("telemetry", "observatory"))
    podman("kill", "--signal=STOP", telemetry)
    podman("unshare", "pkill", "-STOP", "--parent", fresh.containers()["telemetry"]["State"]["Pid"])
    fresh.wait_for_turns(3)
    assert "Telemetry does not answer" in fresh.browse("/").text
    podman("stop", "--time=0", telemetry, observatory)
    fresh.wait_for_turns(3)
    fresh.cli("pause")
    turns = fresh.lines("turns")
    assert {turn["outcome"] for turn in turns} == {"ok"}
    assert fresh.lines("metrics", "--json")[0]["turns"] >= len(turns)
