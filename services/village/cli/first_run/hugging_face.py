"""Downloads a model's weights from Hugging Face, and has a lane convert them."""

import hashlib
import io
from contextlib import closing
from pathlib import Path
from typing import Any

import httpx
from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.utils import tqdm  # type: ignore[attr-defined]

from village.cli.output import Downloads, megabytes, say
from village.core.blocks import ResidentSettings
from village.core.client import is_loopback
from village.core.errors import Unavailable

_FILES = ["config.json", "generation_config.json", "*token*.json", "vocab.json", "merges.txt", "model.safetensors"]


def import_model(resident: ResidentSettings, repository: str, quantization: str) -> None:
    try:
        files = _download(repository)
    except Exception as error:  # the hub's errors, its HTTP library's and the disk's share no base class
        reason = str(error).partition("\n")[0]
        raise Unavailable(
            f"{repository} could not be downloaded ({reason}). Check the network and the disk."
        ) from error
    say(f"Converting it to {resident.model} for Ollama. This takes a minute or so.")
    headers = {"Authorization": f"Bearer {resident.api_token}"} if resident.api_token else {}
    try:
        with httpx.Client(
            base_url=resident.endpoint, headers=headers, timeout=1800, trust_env=not is_loopback(resident.url)
        ) as lane:
            digests = {name: _upload(lane, path) for name, path in files.items()}
            request = {"model": resident.model, "files": digests, "quantize": quantization, "stream": False}
            answer = lane.post("/api/create", json=request)
    except httpx.HTTPError as error:
        raise Unavailable(f"{resident.url} did not take the model ({error}). See its log.") from error
    if not answer.is_success:
        raise Unavailable(f"{resident.url} could not convert the model: {answer.text[:300]}")


def _download(repository: str) -> dict[str, Path]:
    wanted = snapshot_download(repository, allow_patterns=_FILES, dry_run=True, tqdm_class=_Silent)
    total, done = sum(file.file_size or 0 for file in wanted if file.will_download), 0
    if total:
        say(f"Downloading {repository} ({megabytes(total)}) from Hugging Face, once.")
    with closing(Downloads()) as downloads:

        class Reporting(_Silent):
            def update(self, n: float | None = 1) -> None:
                nonlocal done
                done += int(n or 0)
                downloads.show(repository, min(done, total), total)

        # One by one on this thread, so that Ctrl-C ends it at once.
        return {
            file.filename: Path(
                hf_hub_download(repository, file.filename, revision=file.commit_hash, tqdm_class=Reporting)
            )
            for file in wanted
        }


class _Silent(tqdm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"file": io.StringIO()})  # type: ignore[no-untyped-call]


def _upload(lane: httpx.Client, path: Path) -> str:
    with path.open("rb") as file:
        digest = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        if not lane.head(f"/api/blobs/{digest}").is_success:
            file.seek(0)
            lane.post(f"/api/blobs/{digest}", content=file).raise_for_status()
    return digest
