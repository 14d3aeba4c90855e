"""A program that reads one message as JSON, sends it with Apprise, and exits with 0 if it was taken.

Apprise is slow to import, blocks while it sends, and never gives its memory back. In a process of its own it holds up
nothing, and can be ended.
"""

import json
import os
import sys


def send() -> bool:
    os.nice(10)
    import apprise

    message = json.load(sys.stdin)
    service = apprise.Apprise.instantiate(message["url"])
    if service is None:
        return False
    service.port = message["port"] or service.port
    sender = apprise.Apprise()
    sender.add(service)
    # Once Apprise knows that this is plain text, it escapes it for each service that shows HTML or Markdown.
    return bool(sender.notify(message["body"], message["title"], message["type"], body_format="text"))


if __name__ == "__main__":
    sys.exit(0 if send() else 1)
