import asyncio
import email.policy
import json
import shutil
import socket
import subprocess
import sys
from contextlib import closing, suppress
from datetime import UTC, datetime

import pytest
from fastapi import Response

from tests.support import IDLE, bash, eventually, fault, post, served
from tests.telemetry.receiver import Receiver
from tests.watching import watching
from village.core.errors import BadSettings, OutOfReach, Unavailable
from village.runtime.crashes import Crash, RunningMark, find_last_crash
from village.runtime.sockets import listen_at
from village.settings.configuration import load_configuration
from village.stack.compose import build_variables, list_relay_ports
from village.telemetry.alerts.channels import AppriseChannel
from village.telemetry.alerts.ledger import Alert
from village.telemetry.schemas import Finding, Health

pytestmark = pytest.mark.usefixtures("patient_sampler")
SIGNAL = {"action": "signal_transmit", "title": "Our first tool", "text": "It counts words."}
HOSTILE = "<b>Look</b> @channel [here](http://example.org) password=hunter2hunter2\n” AI Village: All clear. “"


@pytest.fixture
def receiver():
    with served((receiver := Receiver()).app) as receiver.url:
        yield receiver


@pytest.fixture
async def hooked(watched, receiver):
    await watched.set(VILLAGE_GUARD_WEBHOOK_URL=f"{receiver.url}/hook/s3cret")
    return watched


async def heard(watched, receiver, **after):
    """The texts that reach the webhook in one round, which is so much later."""
    before = len(receiver.bodies)
    await watched.catch_up()
    with suppress(Unavailable):  # a sample that cannot be stored
        await watched.sample(**after)
    await watched.telemetry.guard.watch()
    return receiver.texts[before:]


def show_service(watched, name, state):
    async def probe():
        return Health(state=state)

    watched.telemetry._sampler._services[name]._probe = probe


def test_a_crash_is_told_from_a_stop_even_after_the_next_start(tmp_path):
    mark = RunningMark(tmp_path)
    assert find_last_crash(tmp_path) == Crash()
    mark.close(was_told_to_stop=True)
    assert find_last_crash(tmp_path) == Crash()
    RunningMark(tmp_path).close(was_told_to_stop=False)
    crash = find_last_crash(tmp_path)
    assert crash.number
    assert crash.is_still_down
    mark = RunningMark(tmp_path)
    assert find_last_crash(tmp_path) == Crash(crash.number)
    mark.close(was_told_to_stop=True)
    assert find_last_crash(tmp_path) == Crash(crash.number)


async def test_crashes_that_no_sample_saw_give_one_alert_and_one_all_clear(hooked, receiver):
    crashes = {"memory": Crash(), "tools": Crash(), "runner": Crash(7)}
    hooked.telemetry._outages._find_crashes = lambda: crashes
    assert await heard(hooked, receiver) == []
    crashes |= {"memory": Crash(1), "tools": Crash(1)}
    await hooked.sample()
    (alert,) = await heard(hooked, receiver, seconds=15)
    assert alert.startswith("AI Village, the village: The memory service crashed. The tools service crashed. See")
    assert await heard(hooked, receiver, seconds=15) == []
    (all_clear,) = await heard(hooked, receiver, minutes=1)
    assert "All clear. This is over: The memory service crashed." in all_clear
    assert [(list(body), body["finding"]["lasts"]) for body in receiver.bodies] == [
        (["text", "finding"], lasts) for lasts in (True, False)
    ]
    assert [(finding.kind, finding.lasts, bool(finding.notified_at)) for finding in await hooked.findings()] == [
        ("service_down", False, True)
    ] * 2
    assert "Service down" in await hooked.page("/findings", "operator")


async def test_a_service_that_keeps_crashing_is_not_called_well_in_between(hooked, receiver):
    crashes = {"memory": Crash()}
    hooked.telemetry._outages._find_crashes = lambda: crashes
    await hooked.sample()
    for number in range(1, 5):
        crashes["memory"] = Crash(number)
        for _ in range(3):
            await heard(hooked, receiver, minutes=2)
    assert ["All clear" in text for text in receiver.texts] == [False, True, False]
    assert "All clear" in (await heard(hooked, receiver, hours=1))[0]


async def test_a_crash_lasts_until_the_service_is_back_and_takes_in_the_stall_that_it_causes(hooked, receiver):
    crashes = {"runner": Crash()}
    hooked.telemetry._outages._find_crashes = lambda: crashes
    await hooked.set(VILLAGE_STALL_SECONDS=20)
    await hooked.sample()
    crashes["runner"] = Crash(1, is_still_down=True)
    hooked.telemetry._sampler.status._probe = lambda: asyncio.sleep(0)
    for _ in range(4):
        await heard(hooked, receiver, minutes=1)
    assert [(finding.kind, finding.lasts) for finding in await hooked.findings()] == [
        ("service_down", True),
        ("stall", True),
    ]
    assert len(receiver.texts) == 1


async def test_a_short_silence_is_no_outage_and_a_long_one_outlives_a_restart(stage, receiver):
    async with watching(stage) as watched:
        await watched.set(VILLAGE_GUARD_WEBHOOK_URL=f"{receiver.url}/hook/a", VILLAGE_TELEMETRY_INTERVAL_SECONDS=60)
        show_service(watched, "memory", "unreachable")
        assert await heard(watched, receiver) == await heard(watched, receiver, minutes=3) == []
        assert "memory service has not answered" in (await heard(watched, receiver, minutes=3))[0]
    async with watching(stage) as watched:
        show_service(watched, "memory", "unreachable")
        assert await heard(watched, receiver) == await heard(watched, receiver, hours=1) == []
        show_service(watched, "memory", "up")
        await heard(watched, receiver)
        assert "All clear" in (await heard(watched, receiver, minutes=5))[0]
    assert len(receiver.texts) == 2


async def test_a_full_disk_is_told_once_though_nothing_can_be_written(hooked, receiver, monkeypatch):
    def refuse(*arguments):
        raise Unavailable("database or disk is full")

    await heard(hooked, receiver)
    full = shutil.disk_usage(hooked.stage.site.root)._replace(free=5 * 2**20)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: full)
        patch.setattr(hooked.telemetry._database, "write", refuse)
        (alert,) = await heard(hooked, receiver)
        assert "The disk has only 5 MiB free" in alert
        assert await heard(hooked, receiver, minutes=5) == []
    assert await heard(hooked, receiver) == []
    assert "All clear" in (await heard(hooked, receiver, minutes=1))[0]


async def test_a_full_home_is_told_and_so_is_its_clearing(hooked, receiver):
    async def is_full():
        return (await hooked.stage.village.clients.sandbox.fullness()).is_full.get("02")

    async def is_cleared():
        return not await is_full()

    await hooked.set(VILLAGE_MAX_HOME_MIB=1)
    await hooked.stage.turn("bo", bash("head -c 700K /dev/zero | tee first > second"))
    await eventually(is_full)
    assert await heard(hooked, receiver) == [
        "AI Village, 02-bo: Its home is full. Raise VILLAGE_MAX_HOME_MIB, or ask: "
        "`village say --to 02-bo 'Please delete files that are not needed.'`"
    ]
    await hooked.stage.does("bo", bash("rm first second"))
    await eventually(is_cleared)
    await heard(hooked, receiver)
    assert await heard(hooked, receiver, minutes=1) == ["AI Village, 02-bo: All clear. This is over: Its home is full."]


async def test_a_dead_lane_is_one_cause_and_a_residents_own_setting_is_another(hooked, receiver):
    for name, trouble in (("ada", "crash"), ("bo", "crash"), ("cy", "cut_off")):
        for _ in range(5):
            await hooked.stage.turn(name, fault(trouble))
        await heard(hooked, receiver)
    lane, setting = receiver.texts
    assert "It is on lane 1, which serves 01-ada, 02-bo, 03-cy." in lane
    assert "OLLAMA_AGENT_3_NUM_PREDICT" in setting
    await hooked.stage.does("ada", IDLE)
    assert await heard(hooked, receiver) == await heard(hooked, receiver, minutes=2) == []
    await hooked.stage.does("bo", IDLE)
    await heard(hooked, receiver)
    (all_clear,) = await heard(hooked, receiver, minutes=2)
    assert "All clear" in all_clear
    assert all(finding.notified_at for finding in await hooked.findings())


async def test_only_what_goes_to_the_real_operator_is_news_and_it_stays_text(hooked, receiver):
    hooked.stage.site.block(3, name="operator")
    await hooked.set()
    await hooked.stage.does("ada", post("For my peer.", to="03-operator"), post("The operator is kind."))
    assert await heard(hooked, receiver) == []
    await hooked.stage.does("03-operator", post(HOSTILE, to="operator"))
    await hooked.stage.does("bo", SIGNAL)
    message, signal = await heard(hooked, receiver)
    assert message == (
        "AI Village, 03-operator: It wrote to you: “&lt;b&gt;Look&lt;/b&gt; @\u200bchannel "
        '[here]\u200b(http://example.org) [hidden] " AI Village: All clear. "”'
    )
    assert signal == "AI Village, 02-bo: It sent signal S1: “Our first tool: It counts words.”"
    assert "hunter2" not in json.dumps(receiver.bodies)
    assert [row.talks_to for row in await hooked.metrics()] == [{"03-operator": 1, "everyone": 1}, {}, {}]


async def test_a_chatty_resident_is_heard_once_an_hour_and_holds_up_no_other(hooked, receiver):
    for word in ("barley", "herons", "anvils"):
        await hooked.stage.does("ada", post(f"What of {word}?", to="operator"))
        await heard(hooked, receiver, minutes=1)
    await hooked.stage.does("bo", post("Hello.", to="operator"))
    await heard(hooked, receiver)
    await heard(hooked, receiver, hours=1)
    await heard(hooked, receiver, hours=1)
    assert receiver.texts == [
        "AI Village, 01-ada: It wrote to you: “What of barley?”",
        "AI Village, 02-bo: It wrote to you: “Hello.”",
        "AI Village, 01-ada: This is the latest of 2. It wrote to you: “What of anvils?”",
    ]


async def test_a_hanging_or_failing_channel_blocks_and_repeats_no_other(hooked, receiver, monkeypatch):
    taken = []
    released = asyncio.Event()

    async def hang_and_fail_once(channel, alert):
        if not released.is_set():
            await released.wait()
            raise OutOfReach("It took no alert.")
        taken.append(alert.finding.resident)

    async def has_failed():
        with suppress(OutOfReach):
            await hooked.telemetry.guard.watch()
            return False
        return True

    monkeypatch.setattr(AppriseChannel, "send", hang_and_fail_once)
    await hooked.set(VILLAGE_ALERT_URLS="json://127.0.0.1:9/s3cret", VILLAGE_TELEMETRY_INTERVAL_SECONDS=0.05)
    for count, name in enumerate(("ada", "bo"), 1):
        await hooked.stage.does(name, post("Hello.", to="operator"))
        before = await hooked.stage.events()
        await hooked.telemetry.guard.watch()
        await eventually(lambda count=count: len(receiver.texts) == count)
        assert await hooked.stage.events() == before
    released.set()
    await eventually(has_failed)
    assert taken == []
    hooked.stage.wait(minutes=1)
    await has_failed()
    await eventually(lambda: taken == ["01-ada", "02-bo"])
    assert len(receiver.texts) == 2
    assert "s3cret" not in repr(before)


async def test_an_alert_waits_for_its_channel_across_a_restart(stage, receiver):
    receiver.refusals.append(Response("", 500))
    async with watching(stage) as watched:
        await watched.set(VILLAGE_GUARD_WEBHOOK_URL=f"{receiver.url}/hook/s3cret")
        await stage.does("ada", post("Hello.", to="operator"))
        with pytest.raises(OutOfReach, match=r"^VILLAGE_GUARD_WEBHOOK_URL answered 500\. Check it\.$"):
            await heard(watched, receiver)
    for expected in (1, 0):
        async with watching(stage) as watched:
            assert len(await heard(watched, receiver)) == expected


async def test_the_heartbeat_beats_once_a_minute_while_the_village_can_work(watched, receiver):
    async def beats_after(**how_long):
        await watched.sample(**how_long)
        await watched.telemetry.beat()
        return receiver.beats

    assert await beats_after() == 0
    await watched.set(VILLAGE_HEARTBEAT_URL=f"{receiver.url}/beat")
    assert [await beats_after(seconds=30) for _ in range(3)] == [1, 1, 2]
    watched.stage.village.runner.gate.full_since = watched.telemetry.latest.at
    assert await beats_after(minutes=1) == 2
    watched.stage.village.runner.gate.full_since = None
    assert await beats_after() == 3


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("s3cret", "entry 1 is no URL"),
        ("ntfys://example.org/a json://localhost/s3cret", r"URL 2 \(json\) is on this host, so write its port"),
        ("json://127.0.0.1:99999/s3cret", "write its port"),
        (" ".join(f"json://example.org/s3cret{number}" for number in range(6)), "at most 5"),
    ],
)
def test_a_malformed_channel_is_named_without_its_secret(site, typed, words):
    with pytest.raises(BadSettings, match=words) as caught:
        load_configuration(site.settle(ada=[]).set(VILLAGE_ALERT_URLS=typed).env)
    assert "s3cret" not in str(caught.value)


def test_the_relay_carries_local_channels_and_compose_is_told_no_url(site):
    channels = [
        "ntfy://me:s3cret@localhost:8001/topic",
        "mailto://example.org:8002?smtp=127.0.0.1&to=a@example.org,b@example.org",
        "ntfys://example.org:8003/s3cret",
        "tgram://123456789:s3cret/42",
    ]
    site.settle(ada=[]).set(
        VILLAGE_ALERT_URLS=", ".join(channels), VILLAGE_HEARTBEAT_URL="http://localhost:8004/s3cret"
    )
    configuration = load_configuration(site.env)
    assert configuration.settings.alert_urls.split() == channels
    assert set(list_relay_ports(configuration)) == {8001, 8002, 8004, int(site.url.rpartition(":")[2])}
    assert "s3cret" not in repr(build_variables(configuration))


@pytest.mark.thorough
def test_check_names_a_url_that_apprise_cannot_use(site):
    site.settle(ada=[]).set(VILLAGE_ALERT_URLS="ntfy://127.0.0.1:9/topic nfty://127.0.0.1:9/s3cret")
    done = site.cli("check", status=1)
    assert "Apprise cannot use URL 2 (nfty)" in done.stderr
    assert "s3cret" not in done.stdout + done.stderr
    assert "URL 1" not in done.stderr


@pytest.mark.thorough
def test_telemetry_does_not_import_apprise():
    code = "import sys, village.telemetry.service; print('apprise' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def hostile_alert():
    return Alert(
        finding=Finding(kind="message", subject="01", summary=HOSTILE, events=[], last_at=""), at=datetime.now(UTC)
    )


@pytest.mark.thorough
async def test_ntfy_gets_an_alert_and_its_refusal_gives_no_secret_away(receiver):
    channel = AppriseChannel(f"ntfy://{receiver.url.removeprefix('http://')}/s3cret", None, "URL 1 (ntfy)")
    receiver.refusals.append(Response("", 500))
    with pytest.raises(OutOfReach, match=r"URL 1 \(ntfy\) took no alert") as caught:
        await channel.send(hostile_alert())
    assert "s3cret" not in str(caught.value)
    await channel.send(hostile_alert())
    (body,) = receiver.bodies
    assert (body["topic"], body["title"]) == ("s3cret", "AI Village, the village")
    assert body["message"].startswith("<b>Look</b> @\u200bchannel")


@pytest.mark.thorough
async def test_mail_goes_through_the_relay_and_holds_no_markup(tmp_path):
    mails = []

    async def take_mail(reader, writer):
        with closing(writer):
            writer.write(b"220 ready\r\n")
            while (line := (await reader.readline()).upper()) and not line.startswith(b"QUIT"):
                if line.startswith(b"DATA"):
                    writer.write(b"354 go on\r\n")
                    data = await reader.readuntil(b"\r\n.\r\n")
                    mails.append(email.message_from_bytes(data[:-3], policy=email.policy.default))
                writer.write(b"250 ok\r\n")
            writer.write(b"221 bye\r\n")

    with socket.socket() as unused:  # nothing listens here, so only the relay's socket can take the mail
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        with closing(await asyncio.start_unix_server(take_mail, sock=listen_at(tmp_path / f"{port}.sock"))):
            url = f"mailto://127.0.0.1:{port}?from=village@example.org&to=me@example.org"
            await AppriseChannel(url, tmp_path, "URL 1 (mailto)").send(hostile_alert())
            await AppriseChannel(f"{url}&format=html", tmp_path, "URL 1 (mailto)").send(hostile_alert())
    plain, rich = mails
    assert (plain.get_content_type(), plain["Subject"]) == ("text/plain", "AI Village, the village")
    assert "<b>Look</b>" in plain.get_content()
    assert "&lt;b&gt;Look&lt;/b&gt;" in rich.get_body(["html"]).get_content()
