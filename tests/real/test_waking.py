"""Wake requests, at a real Mosquitto that wants a login."""

import os
import queue
import subprocess
import time

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from tests.real.conftest import program
from tests.real.test_projections import Server
from tests.support import free_port
from tests.tools.outside import asleep
from village.core.errors import OutOfReach

pytestmark = pytest.mark.real
LOGIN = {"WAKE_MQTT_USER": "village", "WAKE_MQTT_PASSWORD": "only-for-this-test"}


@pytest.fixture
def broker(tmp_path):
    """Its settings, and a function that gives what has arrived."""
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", tmp_path / "logins", *LOGIN.values()], check=True)
    lines = [f"listener {(port := free_port())} 127.0.0.1", f"password_file {tmp_path / 'logins'}"]
    (tmp_path / "conf").write_text("\n".join([*lines, *["user root"] * (os.geteuid() == 0), ""]))
    server, arrived = Server(tmp_path, port, [program("mosquitto"), "-c", "conf"]), queue.Queue()
    listener = Client(CallbackAPIVersion.VERSION2)
    listener.username_pw_set(*LOGIN.values())
    listener.on_message = lambda client, data, message: arrived.put((message.topic, message.payload.decode()))
    listener.connect("127.0.0.1", port)
    listener.subscribe("#", qos=1)
    listener.loop_start()

    def messages():
        listener.publish("end", qos=1)
        return list(iter(lambda: arrived.get(timeout=30), ("end", "")))

    assert messages() == []
    yield {"WAKE_MQTT_HOST": "127.0.0.1", "WAKE_MQTT_PORT": port, **LOGIN}, messages
    listener.disconnect()
    listener.loop_stop()
    server.kill()


async def test_the_tools_and_the_runner_each_ask_once_in_an_interval(stage, broker):
    keys, messages = broker
    with asleep() as url:
        keys |= {"VILLAGE_JUDGE_MODEL": "small", "VILLAGE_JUDGE_URL": url, "WAKE_MQTT_TOPIC": "power/{host}"}
        await stage.site.set(**keys, WAKE_MQTT_PAYLOAD="{on}").apply(stage.village)
        await stage.village.clients.tools.catalogue()
        assert messages() == []
        for _ in range(3):
            began = time.monotonic()
            with pytest.raises(OutOfReach, match="may be asleep") as error:
                await stage.village.clients.tools.evaluate("certainty")
            print(f"It gave up after {time.monotonic() - began:.2f} s.")
        assert "has been asked to wake" in str(error.value)
        assert messages() == [("power/127.0.0.1", "{on}")]

        await stage.site.block(2, url=url).set(WAKE_LANES=True, WAKE_MQTT_PAYLOAD=None).apply(stage.village)
        assert [(await stage.turn("bo")).failure for _ in range(2)] == ["unreachable"] * 2
        assert messages() == [("power/127.0.0.1", "127.0.0.1")]

        await stage.site.set(WAKE_INTERVAL_SECONDS=0.1, WAKE_MQTT_PASSWORD="wrong").apply(stage.village)
        await stage.turn("bo")
        await stage.site.set(WAKE_INTERVAL_SECONDS=300).apply(stage.village)
        assert "did not take the request" in (await stage.turn("bo")).call.error
        assert messages() == []
