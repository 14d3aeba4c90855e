"""Every server here is a container of the test's."""

from contextlib import ExitStack, contextmanager

import pytest

from tests.sandbox.contract import printed
from tests.stack.support import PYTHON_IMAGE, podman, sandbox_of
from tests.support import wait_until

# A documentation range, which the proxy takes for a public one.
FAR, FAR_SUBNET = "test-far", "203.0.113.0/24"
SERVER = """
import http.server, ssl, sys, threading
class Echo(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(" ".join([sys.argv[1], self.path, self.headers.get("Proxy-Authorization", "")]).encode())
    def do_CONNECT(self):
        print("tunnel to", self.path, flush=True)
        self.send_error(502)
plain, other, secure = (http.server.ThreadingHTTPServer(("", port), Echo) for port in (80, 81, 443))
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("/tls/cert.pem", "/tls/key.pem")
secure.socket = context.wrap_socket(secure.socket, server_side=True)
for server in (plain, other, secure):
    threading.Thread(target=server.serve_forever).start()
print("ready", flush=True)
"""


@pytest.fixture(scope="module")
def tls(started):
    folder = started.folder / "tls"
    folder.mkdir()
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=DNS:allowed.test"]
    files = ["-keyout", "/tls/key.pem", "-out", "/tls/cert.pem"]
    flags = ["--rm", "--pids-limit=0", "--network=none", "--user=0", f"--volume={folder}:/tls"]
    podman("run", *flags, PYTHON_IMAGE, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files)
    yield folder
    started.cli("up")


@pytest.fixture
def serve(shared, tls):
    with ExitStack() as stack:
        podman("network", "create", "--internal", "--subnet", FAR_SUBNET, FAR)
        stack.callback(podman, "network", "rm", FAR)

        def serve(name, network=FAR):
            flags = ["--user=0", f"--volume={tls}:/tls:ro"]
            address = stack.enter_context(shared.guest(name, network, "python3", "-c", SERVER, name, flags=flags))
            podman("exec", name, "curl", "-s", "--retry", 20, "--retry-connrefused", "--retry-delay", 1, "localhost")
            return address

        yield serve


@contextmanager
def egress(site, **keys):
    with site.changed(**keys):
        podman("network", "connect", FAR, f"{site.name}-egress")
        try:
            yield
        finally:
            podman("network", "disconnect", FAR, f"{site.name}-egress")


async def fetch(site, *urls):
    """What each server said, or the proxy's status."""
    async with site.reach() as clients:
        command = "curl -sf -m 10 -w ' %{{http_code}} %{{http_connect}}' {}"
        answers = [(await printed(sandbox_of(clients, "02"), command.format(url))).split() for url in urls]
    return [" ".join(words[:-2]) if len(words) > 2 else max(words) for words in answers]


async def test_only_what_is_listed_is_reached(shared, serve, tls):
    allowed, _ = serve("allowed.test"), serve("other.test")
    near, listed = (serve(name, f"{shared.name}-outside") for name in ("near.test", "listed.test"))
    with egress(shared, VILLAGE_EGRESS_ALLOW=f"allowed.test, near.test, {listed}:81", VILLAGE_CA_BUNDLE="tls/cert.pem"):
        reached = await fetch(shared, "http://allowed.test/a", "https://allowed.test/b", f"http://{listed}:81/c")
        assert [answer.split()[:2] for answer in reached] == [
            ["allowed.test", "/a"],
            ["allowed.test", "/b"],
            ["listed.test", "/c"],
        ]
        refused = ["http://other.test", "https://other.test", "http://allowed.test:81", f"http://{allowed}"]
        refused += ["http://near.test", f"http://{near}", f"http://{listed}", "--noproxy '' http://localhost:3128"]
        assert await fetch(shared, *refused) == ["403"] * len(refused)
        assert (
            await fetch(shared, f"--noproxy '*' http://{allowed}", "--noproxy '*' http://allowed.test") == ["000"] * 2
        )


async def test_the_list_can_be_emptied(shared, serve):
    serve("github.com")
    with egress(shared):
        assert (await fetch(shared, "http://github.com/x"))[0].startswith("github.com /x")
    with egress(shared, VILLAGE_EGRESS_ALLOW="none"):
        assert await fetch(shared, "http://github.com/x") == ["403"]


async def test_telemetry_has_the_proxys_counts(shared, serve):
    serve("counted.test")
    with egress(shared, VILLAGE_EGRESS_ALLOW="counted.test"):
        await fetch(shared, "http://counted.test/a", "http://other.test", "https://other.test")
        wait_until(lambda: shared.browse("/api/telemetry").json().get("egress") == {"allowed": 1, "refused": 2})


async def test_a_proxy_becomes_the_parent_and_the_list_still_holds(shared, serve):
    parent = serve("parent.test", f"{shared.name}-outside")
    for name in ("allowed.test", "direct.test", "other.test"):
        serve(name)
    proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), f"http://ada:p%40ss@{parent}:80")
    with egress(shared, VILLAGE_EGRESS_ALLOW="allowed.test direct.test", NO_PROXY="direct.test", **proxies):
        urls = ["http://allowed.test/a", "http://direct.test/b", "http://other.test", "https://allowed.test"]
        by_parent, direct, refused, _ = await fetch(shared, *urls)
        assert by_parent.startswith("parent.test http://allowed.test/a Basic YWRhOnBAc3M=")
        assert (direct.split()[:2], refused) == (["direct.test", "/b"], "403")
        assert "tunnel to allowed.test:443" in podman("logs", "parent.test")
