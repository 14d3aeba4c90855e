import pytest

KEY = "village-key-" + "ab" * 32


def test_a_key_is_made_once_and_kept_private(site):
    site.settle(ada=[])
    assert site.cli("peer", "key").stdout == (key := site.cli("peer", "key").stdout)
    assert (site.root / "secrets/federation/key").stat().st_mode & 0o777 == 0o600
    assert "own key" in site.cli("peer", "add", "me", "--key", key, "--address", "localhost", status=1).stderr


@pytest.mark.thorough
def test_peers_are_added_listed_and_removed_with_what_waits_for_them(site):
    def refusal(*arguments):
        return site.cli("peer", *arguments, status=1).stderr

    assert "no peer yet" in site.settle(ada=[]).cli("peer", "list").stdout
    assert "both a key and an address" in refusal("add", "weir", "--key", KEY)
    assert "copy the whole line" in refusal("add", "weir", "--key", KEY[:-1], "--address", "192.0.2.7")
    added = site.cli("peer", "add", "Weir", "--key", KEY, "--address", "192.0.2.7")
    assert all(f"VILLAGE_FEDERATION{rest}" in added.stderr for rest in ("=gateway", "_BIND=0.0.0.0"))
    assert "village peer remove weir" in refusal("add", "mill", "--key", KEY, "--address", "192.0.2.8")
    site.cli("peer", "send", "WEIR", "Hello.")
    assert "There is no artifact 'A1'" in refusal("offer", "weir", "A1")
    assert all(line in site.cli("peer", "list").stdout for line in ("192.0.2.7:47042", "sent: 1 waiting"))
    site.cli("peer", "remove", "weir")
    assert "No other village is called 'weir'" in refusal("send", "weir", "Again.")
    events = site.lines("events")
    assert [event["data"]["state"] for event in events if event["kind"] == "parcel.ended"] == ["dropped"]
    assert "192.0.2.7" not in str([event for event in events if event["visibility"] == "public"])
    site.cli("verify")
