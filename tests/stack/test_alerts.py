from tests.stack.support import podman
from tests.support import IDLE, post, served, wait_until
from tests.telemetry.receiver import Receiver


def test_a_killed_container_gives_one_alert_and_one_all_clear_and_a_stop_gives_none(fresh):
    """The receivers are on the host's loopback, so each is reached through the relay."""
    webhook, ntfy = Receiver(), Receiver()
    webhook_url, ntfy_url = (fresh.stack.enter_context(served(receiver.app)) for receiver in (webhook, ntfy))
    replies = {"ada": [post("Before.", to="operator")], "bo": []}
    fresh.settle(ada=[], bo=[]).policy(idle_wait_seconds=0.5)
    fresh.lane.decide = lambda request: replies[request["model"]].pop() if replies[request["model"]] else IDLE
    fresh.set(VILLAGE_GUARD_WEBHOOK_URL=f"{webhook_url}/hook/s3cret", VILLAGE_HEARTBEAT_URL=f"{webhook_url}/beat")
    fresh.set(VILLAGE_ALERT_URLS=f"{ntfy_url.replace('http', 'ntfy')}/s3cret", VILLAGE_TELEMETRY_INTERVAL_SECONDS=1)
    fresh.cli("install")

    def wait_for(words):
        wait_until(lambda: all(any(words in text for text in receiver.texts) for receiver in (webhook, ntfy)))

    wait_for("Before.")
    wait_until(lambda: webhook.beats)
    podman("kill", f"{fresh.name}-memory")
    wait_for("All clear")
    fresh.cli("down")
    replies["bo"].append(post("After.", to="operator"))
    fresh.cli("up")
    wait_for("After.")  # a channel takes its alerts in order, so any for the stop would have come first
    expected = ["Before.", "The memory service crashed. See", "This is over: The memory service crashed.", "After."]
    for receiver in (webhook, ntfy):
        assert len(receiver.texts) == len(expected), receiver.texts
        assert all(words in text for words, text in zip(expected, receiver.texts, strict=True)), receiver.texts
    assert "s3cret" not in podman("inspect", *(container["Id"] for container in fresh.containers().values()))
    fresh.cli("audit")
