"""The `village-*` commands inside a sandbox. Each is a copy of this file, which needs only a bare Python."""

import argparse
import json
import os
import pwd
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def _text(words: str) -> str:
    """Returns an argument as valid text, or the standard input if the argument is `-`."""
    return (sys.stdin.buffer.read() if words == "-" else os.fsencode(words)).decode(errors="replace")


def _make_verb_adder(parser: argparse.ArgumentParser) -> Callable[..., argparse.ArgumentParser]:
    """Returns a function that adds a verb to the command.

    A verb takes the arguments in `leading`, and then any number of words for the field that `text` names. `tags` are
    the fixed fields of its action.
    """
    verbs = parser.add_subparsers(required=True, metavar="VERB")

    def add(
        verb: str, about: str, text: str = "", leading: tuple[str, ...] = (), **tags: str
    ) -> argparse.ArgumentParser:
        subparser = verbs.add_parser(verb, help=about, description=about)
        subparser.set_defaults(**tags)
        for name in leading:
            subparser.add_argument(name)
        if text:
            subparser.add_argument(text, type=_text, nargs="+", help="some words, or - to read them from the input")
        return subparser

    return add


def _define_board(parser: argparse.ArgumentParser) -> None:
    add_verb = _make_verb_adder(parser)
    add_verb("post", "post on the Board", "message", action="board_message").add_argument("--to", default="everyone")
    add_verb("read", "show the newest posts", action="board_read").add_argument(
        "-n", dest="limit", type=int, default=20
    )


def _define_memory(parser: argparse.ArgumentParser) -> None:
    add_verb = _make_verb_adder(parser)
    remember = add_verb("remember", "save a memory", "content", action="memory_remember")
    remember.add_argument("--scope", choices=["private", "shared"], default="private")
    add_verb("search", "search memory", "query", action="memory_search")
    add_verb("related", "show where a memory came from, or what is known of an id", "subject", action="memory_related")
    add_verb("correct", "replace a memory of yours", "content", ("memory",), action="memory_correct")
    add_verb("withdraw", "take back a memory of yours", "memory", action="memory_withdraw")
    add_verb("dispute", "say why a peer's memory is wrong", "reason", ("memory",), action="memory_dispute")


def _define_authority(parser: argparse.ArgumentParser) -> None:
    add_verb = _make_verb_adder(parser)
    add_verb("show", "list everyone's capabilities", action="authority_operation", operation="show")
    for operation in ("grant", "revoke"):
        add_verb(
            operation,
            f"as King, {operation} a capability",
            "reason",
            ("resident", "capability"),
            action="authority_operation",
            operation=operation,
        )


def _define_gpu_inventory(parser: argparse.ArgumentParser) -> None:
    parser.description = "list the GPUs, and who holds them"
    parser.set_defaults(action="gpu_inventory")


def _define_job(parser: argparse.ArgumentParser) -> None:
    add_verb = _make_verb_adder(parser)
    add_verb("list", "list your background jobs", action="job_operation", operation="list")
    add_verb("keep", "make one last, and restart after a crash", "job", action="job_operation", operation="keep")
    add_verb("stop", "end one", "job", action="job_operation", operation="stop")


def _define_artifact(parser: argparse.ArgumentParser) -> None:
    add_verb = _make_verb_adder(parser)
    tags = {"action": "artifact_operation"}
    for operation, about in (("register", "share a file or folder"), ("register_model", "share a model")):
        register = add_verb(operation, about, operation=operation, **tags)
        register.add_argument("path", type=lambda path: _text(str(Path(path).absolute())))
        card = ("base_model", "data_source", "budget", "evaluation", "retirement") if "model" in operation else ()
        for name in ("check", *card):
            register.add_argument(name, type=_text)
        for name in ("--purpose", "--parent"):
            register.add_argument(name, type=_text, default="")
    add_verb("adopt", "copy one into your home", operation="adopt", **tags).add_argument("artifact", type=_text)
    add_verb("list", "list the newest", operation="list", **tags)
    add_verb("search", "search them", "query", operation="search", **tags)


def _define_propose(parser: argparse.ArgumentParser) -> None:
    parser.description = "announce something large that you mean to bring in"
    parser.set_defaults(action="propose")
    for name in ("title", "source", "resources", "evaluation", "cleanup"):
        parser.add_argument(name, metavar=name.upper(), type=_text)


def _define_signal(parser: argparse.ArgumentParser) -> None:
    transmit = _make_verb_adder(parser)("transmit", "publish Markdown for people outside", action="signal_transmit")
    transmit.add_argument("title", type=_text)
    transmit.add_argument("text", type=_text, nargs="+", help="some words, or - to read them from the input")


def _define_wikipedia(parser: argparse.ArgumentParser) -> None:
    add_verb = _make_verb_adder(parser)
    add_verb("search", "search Wikipedia", "query", action="research_request", operation="wikipedia_search")
    add_verb("page", "read an article's introduction", "title", action="research_request", operation="wikipedia_page")


def _send(action: dict[str, Any]) -> dict[str, str]:
    """Sends an action through the resident's socket, and returns the answer."""
    key = Path(os.environ.get("HOME") or pwd.getpwuid(os.getuid()).pw_dir).name
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"/run/village/{key}.sock")
        connection.sendall(json.dumps({"job": os.environ.get("VILLAGE_JOB", ""), "action": action}).encode() + b"\n")
        answer: dict[str, str] = json.load(connection.makefile("rb"))
    return answer


def main() -> None:
    parser = argparse.ArgumentParser(prog=Path(sys.argv[0]).name)
    definitions = {
        "village-board": _define_board,
        "village-memory": _define_memory,
        "village-authority": _define_authority,
        "village-gpu-inventory": _define_gpu_inventory,
        "village-job": _define_job,
        "village-artifact": _define_artifact,
        "village-propose": _define_propose,
        "village-signal": _define_signal,
        "village-wikipedia": _define_wikipedia,
    }
    definitions[parser.prog](parser)
    arguments = vars(parser.parse_args())
    try:
        answer = _send(
            {name: " ".join(value) if isinstance(value, list) else value for name, value in arguments.items()}
        )
    except (OSError, ValueError) as error:
        sys.exit(f"Refused: the village did not take that call ({error}). If it was long, send less.")
    if "error" in answer:
        sys.exit(f"Refused: {answer['error']}")
    print(answer["result"])


if __name__ == "__main__":
    main()
