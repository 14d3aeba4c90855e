"""Lets a command clean up when it is told to end."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def ending_as_on_ctrl_c() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP end the block with KeyboardInterrupt, as Ctrl-C does.

    Otherwise `timeout`, or a lost terminal, would leave an unpacked copy of the village behind.
    """
    was_told_to_end = False

    def interrupt(*_: object) -> None:
        nonlocal was_told_to_end
        was_told_to_end = True
        raise KeyboardInterrupt

    with ExitStack() as earlier_handlers:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # what nohup ignores stays ignored
                earlier_handler = signal.signal(number, interrupt)
                earlier_handlers.callback(signal.signal, number, earlier_handler)
        try:
            yield
        except Exception:
            if was_told_to_end:  # a library that is interrupted may raise an error of its own
                raise KeyboardInterrupt from None
            raise
