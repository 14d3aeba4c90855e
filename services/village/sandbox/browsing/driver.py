"""Drives Chromium inside the sandbox, as the resident. Standard input is a socket, with one line of JSON each way.

It imports nothing of the village, since it is copied to /etc/village. The service trusts nothing that it says.
"""

import base64
import json
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from playwright.sync_api import BrowserContext, Error, Page, Request, Response, sync_playwright

Node = dict[str, Any]
PROFILE = Path.home() / ".browser"
LAST_PAGE = PROFILE / "last-page"
_LOAD_MS, _ACT_MS, _SETTLE_MS = 15_000, 4000, 300
_REFUSED_BY_PROXY = "ERR_TUNNEL_CONNECTION_FAILED"


class Window:
    def __init__(self, context: BrowserContext, height: int) -> None:
        self._context, self._height = context, height
        self._response: Response | None = None
        self._failure = ""
        context.set_default_timeout(_ACT_MS)
        context.set_default_navigation_timeout(_LOAD_MS)
        context.on("response", self._note_response)
        context.on("requestfailed", self._note_failure)

    @property
    def page(self) -> Page:
        """A page that opens another gives way to it."""
        *older, newest = self._context.pages or [self._context.new_page()]
        for page in older:
            page.close()
        return newest

    def answer(self, asked: dict[str, Any]) -> dict[str, Any]:
        problem, detail, self._failure = None, "", ""
        last = LAST_PAGE.read_text(encoding="utf-8") if LAST_PAGE.exists() else ""
        LAST_PAGE.unlink(missing_ok=True)  # so that a page which hangs is not opened again
        try:
            if asked["operation"] == "open" or self.page.url != "about:blank":
                self._do(asked)
            elif last:
                self.page.goto(last, wait_until="domcontentloaded")
                problem = None if asked["operation"] == "look" else "reopened"
            else:
                return {"problem": "no_page"}
        except Error as error:
            problem, detail = "not_done", error.message.partition("\n")[0].partition(": ")[2][:200]
        self.page.wait_for_timeout(_SETTLE_MS)
        is_denied = self._response and "ERR_ACCESS_DENIED" in self._response.headers.get("x-squid-error", "")
        if is_denied or self._failure:
            detail = self._failure
            problem = "not_allowed" if is_denied or _REFUSED_BY_PROXY in self._failure else "unreachable"
            self._response = None
            with suppress(Error):
                self.page.go_back(wait_until="domcontentloaded")
            if self.page.url.startswith(("about:", "chrome-error:")):
                self._context.new_page()
                return {"problem": problem, "detail": detail}
        with suppress(Error):
            self.page.wait_for_load_state(timeout=_ACT_MS)
        seen = self._see()
        LAST_PAGE.write_text(self.page.url, encoding="utf-8")
        return {"problem": problem, "detail": detail, **seen}

    def _do(self, asked: dict[str, Any]) -> None:
        page = self.page
        element = page.locator(f"aria-ref={asked.get('ref')}")
        match asked["operation"]:
            case "open":
                page.goto(asked["url"], wait_until="domcontentloaded")
            case "click":
                element.click()
            case "click_at":
                page.mouse.click(asked["x"], asked["y"])
            case "type":
                is_list = element.evaluate("one => one.tagName === 'SELECT'")
                element.select_option(label=asked["text"]) if is_list else element.fill(asked["text"])
                if asked["press_enter"]:
                    element.press("Enter")
            case "scroll":
                page.mouse.move(self._height / 2, self._height / 2)
                page.mouse.wheel(0, self._height * (0.8 if asked["direction"] == "down" else -0.8))
            case "back":
                page.go_back(wait_until="domcontentloaded")

    def _see(self) -> dict[str, Any]:
        page, directions = self.page, set[str]()
        tree = self._in_window(page.aria_snapshot_json(mode="ai", boxes=True, timeout=_LOAD_MS), True, directions)
        history = self._context.new_cdp_session(page)
        visited = history.send("Page.getNavigationHistory")
        history.detach()
        return {
            "page": {
                "url": page.url[:2000],
                "title": page.title()[:300],
                "status": self._response.status if self._response and self._response.url == page.url else None,
                "directions": sorted(directions),
                "has_history": any(
                    one["url"] != "about:blank" for one in visited["entries"][: visited["currentIndex"]]
                ),
                "lines": [],
            },
            "tree": tree,
            "screenshot": base64.b64encode(page.screenshot(type="jpeg", quality=60, timeout=_LOAD_MS)).decode(),
        }

    def _in_window(self, nodes: list[Node | str], parent_shows: bool, directions: set[str]) -> list[Node | str]:
        """A child may lie outside its parent's box. What has no size, such as an option, goes by its parent."""
        kept: list[Node | str] = []
        for node in nodes:
            if isinstance(node, str):
                kept += [node] if parent_shows else []
                continue
            box, shows = node.pop("box", None), parent_shows
            if box and box["height"]:
                way = "up" if box["y"] + box["height"] <= 0 else "down" if box["y"] >= self._height else None
                shows = not way
                directions |= {way} if way else set()
                directions |= {"down"} if box["y"] + box["height"] > self._height + 1 and "text" in node else set()
            if not shows and node["role"] == "iframe":
                continue
            children = self._in_window(node.get("children", []), shows, directions)
            kept += [node | {"children": children}] if shows else children
        return kept

    def _note_response(self, response: Response) -> None:
        with suppress(Error):  # a worker's request has no frame
            if response.request.is_navigation_request() and not response.frame.parent_frame:
                self._response, self._failure = response, ""

    def _note_failure(self, request: Request) -> None:
        with suppress(Error):
            failure = request.failure or ""
            if request.is_navigation_request() and not request.frame.parent_frame and "ABORTED" not in failure:
                self._failure = failure


def main(chromium: str, width: int, height: int) -> None:
    PROFILE.mkdir(mode=0o700, exist_ok=True)
    for lock in PROFILE.glob("Singleton*"):  # left by a browser that was killed
        lock.unlink()
    flags = ["--disk-cache-size=16000000", "--renderer-process-limit=2", "--disable-quic"]
    flags += [f"--proxy-server={proxy}"] if (proxy := os.environ.get("http_proxy")) else []
    with socket.socket(fileno=0).makefile("rw", encoding="utf-8") as service, sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            PROFILE,
            executable_path=chromium,
            args=flags,
            viewport={"width": width, "height": height},
            accept_downloads=False,
        )
        window = Window(context, height)
        for line in service:
            print(json.dumps(window.answer(json.loads(line))), file=service, flush=True)
        context.close()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
