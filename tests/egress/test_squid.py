"""What is written for Squid. tests/stack has what a real one then does."""

import pytest

from village.egress.squid import list_destinations, render_squid_configuration
from village.settings.allowlist import Destination, parse_allowlist


@pytest.mark.parametrize(
    ("typed", "host", "port"),
    [
        ("Example.ORG", "example.org", None),
        ("https://example.org/", "example.org", None),
        ("*.example.org:8443", ".example.org", 8443),
        ("example.org.", "example.org", None),
        ("192.0.2.7:8080", "192.0.2.7", 8080),
        ("[2001:db8::1]:81", "2001:db8::1", 81),
        ("2001:db8:0::1", "2001:db8::1", None),
    ],
)
def test_an_entry_is_read_as_people_type_it(typed, host, port):
    assert parse_allowlist(f" {typed}, ").added == [Destination(host, port)]


@pytest.mark.parametrize(
    "typed", ["*", ".", "192.0.2.0/24", "example.org/path", "a.org:0", "a.org:99999", '"/etc/x"', "0x7f.1"]
)
def test_anything_else_is_refused(typed):
    with pytest.raises(ValueError, match="not a name or one address"):
        parse_allowlist(typed)


def test_the_setting_extends_or_empties_the_list():
    def hosts(typed):
        return [destination.host for destination in list_destinations(typed, ["mirror.test"])]

    assert {"mirror.test", ".github.com", ".docker.io", "a.test"} < set(hosts("a.test"))
    assert (hosts("none"), hosts("NONE, a.test")) == ([], ["a.test"])
    assert "http_access allow" not in render_squid_configuration("none", ["mirror.test"], {})


def test_a_local_address_is_opened_only_by_the_operators_own_entry():
    assert "allow address" not in render_squid_configuration("", ["127.0.0.1:3142"], {})
    rules = [
        line
        for line in render_squid_configuration("127.0.0.1:3142", [], {}).splitlines()
        if line.startswith("http_access")
    ]
    assert [rule.split()[1:3] for rule in rules[1:]] == [
        ["deny", "!named"],
        ["allow", "address4"],
        ["deny", "local"],
        ["allow", "all"],
    ]


def test_a_proxys_password_cannot_add_a_line():
    lines = render_squid_configuration(
        "", [], {"https": "http://ada:a%0Ahttp_access%20allow@proxy.test:8080"}
    ).splitlines()
    (peer,) = [line for line in lines if "login=" in line]
    assert peer.startswith("cache_peer proxy.test parent 8080 ")
    assert peer.endswith("login=ada:a%0Ahttp_access%20allow")
    assert "cache_peer" not in render_squid_configuration("", [], {"https": "proxy.test", "no": "*"})
