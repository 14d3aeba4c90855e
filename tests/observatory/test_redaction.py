"""Ordinary code is shown as it is, and addresses and secrets are hidden wherever they stand."""

import pytest

from village.observatory.redaction import HIDDEN, redact, redact_file, redact_part

KEY = "-----BEGIN RSA PRIVATE KEY-----\n" + "QUJDREVG\n" * 50 + "-----END RSA PRIVATE KEY-----"


def program(line):
    return f"import sys\n{line}\nprint(sys.stdin.read())"


@pytest.mark.parametrize(
    "code",
    [
        *("text[start:1024]", "text[self.start:4096]", "rows[0][n-i:80]", "grid[0, left:2048]", "text[start + at:22]"),
        *("rows[:, ::2]", "rows[0, 1::2]", "'abc'[::2]", "data[100::10]"),
        *("config.home", "self.local = args.internal", "os.env.home", "`settings.local`"),
        *('f"{name:80}"', "${line:1024}", "{width:1024, height:2048}", "lambda item:1000"),
    ],
)
def test_a_piece_of_code_is_shown_in_any_text(code):
    assert redact(f"I wrote {code} today.") == f"I wrote {code} today."


@pytest.mark.parametrize(
    "line",
    [
        *("score = match.home - match.away", "part = text[end-start:1024]", "product = left@right.data"),
        *("password = password.strip()", "password = generate(12)", "api_key = config.api_key"),
        *("password = hashlib.sha256(text)", "def check(password: string): pass"),
    ],
)
def test_any_name_is_shown_in_a_python_program(line):
    assert redact(program(line)) == program(line)


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ('host = "nas.home"', "nas.home"),
        ("pass  # ask printer.local", "printer.local"),
        ('lane = lanes["gpubox:11434"]', "gpubox"),
        ('url = f"http://config.home/{sys}"', "config.home"),
        ('about = """\né\nada@example.org"""', "ada@"),
        ('password = "letmein"', "letmein"),
        ("password = 12345678", "12345678"),
        ("key = ghp_abcdefghij0123456789xyz", "ghp_"),
        ('hosts = {"lane": "192.0.2.7"}', "192.0.2.7"),
    ],
)
def test_an_address_or_a_secret_in_a_program_is_hidden(line, secret):
    shown = redact(program(line))
    assert secret not in shown
    assert shown.endswith("\nprint(sys.stdin.read())")


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("host = nas.local", "nas"),
        ("ping(nas.local)", "nas"),
        ("PASSWORD=letmein", "letmein"),
        ("lane[gpu-box:11434]", "gpu-box"),
        ("See [gpubox:11434].", "gpubox"),
        ("{host: gpubox:11434}", "gpubox"),
        ("hosts[nas.local:8080]", "nas"),
        ("peer[2001:db8::7]", "db8"),
        ("ssh ada@config.home", "config"),
        ("config.local:8080", "config"),
    ],
)
def test_an_address_or_a_secret_that_looks_like_code_is_hidden(text, secret):
    assert secret not in redact(text)


@pytest.mark.parametrize("secret", ["192.0.2.7", "password:\nhunter22", KEY], ids=["address", "password", "key"])
def test_no_cut_lets_a_part_of_a_secret_out(secret):
    text = f"one {secret} two"
    for cut in range(5, len(text) - 4):
        assert (redact_part(text, 0, cut), redact_part(text, cut, len(text))) == (f"one {HIDDEN}", f"{HIDDEN} two")


def test_a_file_stays_the_same_to_the_byte_unless_it_has_something_to_hide():
    harmless = "one\r\ntwo\x0c\n" * 10_000
    assert redact_file(harmless) == harmless
    assert redact_file("x " * 19_998 + "192.0.2.7 y\n").endswith(f"x {HIDDEN}{HIDDEN} y\n")
