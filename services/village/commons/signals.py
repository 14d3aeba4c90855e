"""The signals as a folder of Markdown. It is derived from the journal, and mended at each start."""

import logging
from collections.abc import Iterable
from pathlib import Path

from village.commons.schemas.notices import Signal
from village.core.files import write_if_changed
from village.text.plain import one_line, printable

log = logging.getLogger(__name__)


def write_out(folder: Path, signals: Iterable[Signal]) -> None:
    """Writes a file for each signal, and removes that of a hidden one.

    A failure is only logged, since the journal has the signals.
    """
    try:
        for signal in signals:
            path = folder / f"{signal.id}.md"
            if signal.hidden:
                path.unlink(missing_ok=True)
                continue
            text = f"# {one_line(signal.title)}\n\nFrom {signal.author}, {signal.at}\n\n{printable(signal.text)}\n"
            write_if_changed(path, text)
    except OSError as error:
        log.warning("The folder of signals is behind the journal: %s", error)
