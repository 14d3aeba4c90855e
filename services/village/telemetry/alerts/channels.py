"""The ways to reach the operator: the webhook, and whatever Apprise can send to. No error names a URL."""

import asyncio
import html
import json
import os
import sys
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, ClassVar

import httpx

from village.core.errors import OutOfReach
from village.lanes.endpoints import make_lane_client
from village.settings.briefs import TelemetryBrief
from village.settings.channels import describe_channel, find_local_port, split_channels
from village.telemetry.alerts.bridge import open_bridge
from village.telemetry.alerts.ledger import Alert
from village.text.credentials import mask_credentials

_HTTP_SECONDS = 10
_APPRISE_SECONDS = 60
_APPRISE_SENDER = Path(__file__).with_name("apprise_sender.py")


async def call_url(setting: str, method: str, address: str, relay: Path | None, body: Any = None) -> None:
    """Makes a request to the URL of a setting, and raises OutOfReach unless it succeeds."""
    url = httpx.URL(address)
    try:
        async with (
            make_lane_client(str(url.join("/")), relay) as http,
            asyncio.timeout(_HTTP_SECONDS),
            http.stream(method, url, json=body) as answer,
        ):
            if not answer.is_success:
                raise OutOfReach(f"{setting} answered {answer.status_code}. Check it.")
    except (httpx.HTTPError, TimeoutError):
        raise OutOfReach(f"{setting} does not answer. Check it.") from None


def _write_message(alert: Alert) -> tuple[str, str]:
    """Returns an alert's title and text. Chat services would take @ for a call to everyone, and ]( for a link."""
    finding = alert.finding
    summary = mask_credentials(finding.summary, "[hidden]")
    text = f"All clear. This is over: {summary}" if alert.is_all_clear else f"{summary} {finding.advice}".strip()
    return f"AI Village, {finding.resident or 'the village'}", text.replace("@", "@\u200b").replace("](", "]\u200b(")


@dataclass(frozen=True)
class Webhook:
    """Posts an alert as JSON, with its text and its finding."""

    url: str
    relay: Path | None
    retry_after: ClassVar[timedelta] = timedelta(0)

    async def send(self, alert: Alert) -> None:
        finding = alert.finding.model_dump() | {"summary": mask_credentials(alert.finding.summary, "[hidden]")}
        body = {"text": html.escape(": ".join(_write_message(alert)), quote=False), "finding": finding}
        await call_url("VILLAGE_GUARD_WEBHOOK_URL", "POST", self.url, self.relay, body)


@dataclass(frozen=True)
class AppriseChannel:
    """Sends an alert to one Apprise URL."""

    url: str
    relay: Path | None
    name: str
    retry_after: ClassVar[timedelta] = timedelta(minutes=1)  # each try costs a second of the processor

    async def send(self, alert: Alert) -> None:
        title, text = _write_message(alert)
        tone = "success" if alert.is_all_clear else "warning" if alert.cause else "info"
        message: dict[str, Any] = {"url": self.url, "port": None, "title": title, "body": text, "type": tone}
        with suppress(OSError):  # this includes running out of time
            async with asyncio.timeout(_APPRISE_SECONDS), AsyncExitStack() as stack:
                if self.relay and (port := find_local_port(self.url)):
                    message["port"] = await stack.enter_async_context(open_bridge(self.relay / f"{port}.sock"))
                if await self._run_sender(message):
                    return
        raise OutOfReach(f"VILLAGE_ALERT_URLS: {self.name} took no alert. Check that service, and run `village check`.")

    async def _run_sender(self, message: dict[str, Any]) -> bool:
        """Returns whether the message was taken. The URL goes in by a pipe, since anyone can read a command line."""
        environment = dict(os.environ)
        if find_local_port(self.url):
            environment["no_proxy"] = "*"
        if certificates := environment.get("SSL_CERT_FILE"):
            environment.setdefault("REQUESTS_CA_BUNDLE", certificates)
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", _APPRISE_SENDER),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.DEVNULL,
            env=environment,
        )
        try:
            await process.communicate(json.dumps(message).encode())
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
        return process.returncode == 0


Channel = Webhook | AppriseChannel


def list_channels(brief: TelemetryBrief, relay: Path | None) -> list[Channel]:
    channels: list[Channel] = [Webhook(brief.guard_webhook_url, relay)] if brief.guard_webhook_url else []
    for number, url in enumerate(split_channels(brief.alert_urls), 1):
        channels.append(AppriseChannel(url, relay, describe_channel(number, url)))
    return channels
