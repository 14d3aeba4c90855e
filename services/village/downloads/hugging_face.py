"""Downloads a model's files from Hugging Face."""

import io
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.utils import tqdm  # type: ignore[attr-defined]

from village.console.output import DownloadProgress, format_size, say
from village.core.errors import Unavailable


def download(repository: str, filename: str | None = None, patterns: Sequence[str] = ()) -> dict[str, Path]:
    """Downloads the named file, or else those that match the patterns. Returns their paths by name."""
    try:
        return _download(repository, filename, list(patterns))
    except Exception as error:  # the hub's errors, its HTTP library's and the disk's share no base class
        reason = str(error).partition("\n")[0].rstrip(".")
        raise Unavailable(f"{repository} could not be downloaded ({reason}).") from error


def _download(repository: str, filename: str | None, patterns: list[str]) -> dict[str, Path]:
    if filename:
        files = [hf_hub_download(repository, filename, dry_run=True)]
    else:
        files = snapshot_download(repository, allow_patterns=patterns, dry_run=True, tqdm_class=_SilentBar)
    total = sum(file.file_size or 0 for file in files if file.will_download)
    received = 0
    if total:
        say(f"Downloading {repository} ({format_size(total)}) from Hugging Face, once.")
    with closing(DownloadProgress()) as downloads:

        class ProgressBar(_SilentBar):
            """A progress bar for the hub's client that reports to the village's own display."""

            def update(self, n: float | None = 1) -> None:
                nonlocal received
                received += int(n or 0)
                downloads.show(repository, min(received, total), total)

        # One by one on this thread, so that Ctrl-C ends it at once.
        return {
            file.filename: Path(
                hf_hub_download(repository, file.filename, revision=file.commit_hash, tqdm_class=ProgressBar)
            )
            for file in files
        }


class _SilentBar(tqdm):
    """A progress bar that prints nothing."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"file": io.StringIO()})  # type: ignore[no-untyped-call]
