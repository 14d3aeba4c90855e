"""`village inbox messages`, which lists what residents have written to the operator."""

from pathlib import Path

from village.cli.filters import FilterOptions
from village.commons.schemas.board import Post
from village.console.output import format_local_time, print_json_lines, say
from village.embedded.clients import Clients
from village.embedded.configuration import load_leniently
from village.embedded.connection import ask_village
from village.text.plain import quote

_PAGE = 500


def list_messages(env: Path, options: FilterOptions, as_json: bool) -> None:
    """Prints each message whole, oldest first."""

    async def fetch_messages(clients: Clients) -> list[Post]:
        wanted = await options.resolve(clients)
        messages = []
        after = 0
        while posts := (await clients.commons.board(limit=0, before=0, read_up_to=after, unread_limit=_PAGE)).unread:
            messages += [post for post in posts if wanted.keeps(post.at, post.author)]
            after = posts[-1].id
        return messages

    configuration = load_leniently(env)
    messages = ask_village(configuration, fetch_messages) if configuration.layout.founded else []
    if as_json:
        print_json_lines(messages)
        return
    for message in messages:
        say(f"post {message.id}  {message.author}  {format_local_time(message.at)}\n{quote(message.message)}")
    if not messages:
        say("No message matches." if options.are_set else "No resident has written to you yet.")
