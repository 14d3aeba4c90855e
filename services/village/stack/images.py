"""Builds the images that are missing, or were built from other sources."""

import hashlib
from pathlib import Path

from village.console.output import say
from village.core.errors import Unavailable
from village.core.files import PACKAGE, bundled, make_private_folder, write_if_changed
from village.settings.configuration import Configuration
from village.stack.compose import build_variables
from village.stack.declaration import Service, Stack
from village.stack.podman import attempt, inspect, summarise_failure
from village.text.plain import to_json

SOURCE_LABEL = "ai-village.source"
_OUR_PREFIX = "localhost/ai-village-"
_HOST_CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
_NOT_IN_IMAGES = {"__pycache__", "bundled", "cli", "lab"}
_DOWNLOADS = {"nursery-torch": "3 GB", "habitat": "100 MB", "forge": "70 MB", "commons": "60 MB", "egress": "25 MB"}
_DOWNLOADS |= {"memory-full": "150 MB", "tools-full": "150 MB", "arcadedb": "100 MB", "habitat-browser": "300 MB"}


def _digest_sources() -> str:
    """Returns a digest of all that goes into the images. It is the same for a checkout and for its wheel."""
    digest = hashlib.sha256(bundled("requirements.lock").read_bytes())
    for folder in (PACKAGE, bundled("config"), bundled("images")):
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            name = path.relative_to(folder)
            if _NOT_IN_IMAGES.isdisjoint(name.parts):
                digest.update(f"{name}\0".encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def build_missing(configuration: Configuration, stack: Stack, *, afresh: bool = False) -> None:
    """Builds or downloads the images one by one, so that each finds the shared layers in the cache."""
    sources = _digest_sources()
    variables = build_variables(configuration)
    log = make_private_folder(configuration.layout.logs) / "build.log"
    for number, service in enumerate(sorted(stack.services.values(), key=_rank_for_building)):
        existing = inspect("image", service.image)
        if not service.image.startswith(_OUR_PREFIX):
            if not existing:
                _pull(service.image)
            continue
        packages = configuration.settings.habitat_packages if service is stack.services["habitat"] else ""
        digest = f"{sources} {packages}".strip()
        if existing and not afresh and (existing[0]["Labels"] or {}).get(SOURCE_LABEL) == digest:
            continue
        build = service.build or stack.services["commons"].build | {"target": service.image.removeprefix(_OUR_PREFIX)}
        target = build["target"]
        size = f", which downloads up to {_DOWNLOADS[target]}" if target in _DOWNLOADS else ""
        say(f"Building {service.image}{size}.")
        # The first image has the layers that all share. The others must follow it, and keep those.
        cache_flags = ["--no-cache", "--pull=newer"] if afresh and not number else []
        result = attempt(
            *("podman", "build", "--file", bundled("images") / "Containerfile", "--target", target, *cache_flags),
            *("--tag", service.image, "--label", f"{SOURCE_LABEL}={digest}", f"--build-context=package={PACKAGE}"),
            f"--secret=id=ca,src={variables['VILLAGE_CA_BUNDLE'] or _HOST_CA_BUNDLE}",
            *(f"--build-arg={argument}" for argument in build["args"] if "_proxy=" not in argument),
            build["context"],
        )
        if result.returncode:
            log.write_text(result.stdout + result.stderr, encoding="utf-8")
            has_base = inspect("image", configuration.settings.base_image)
            remedy = (
                "" if has_base else " If no image registry can be reached, `make base-image` builds the base image."
            )
            remedy += " Check the names in VILLAGE_HABITAT_PACKAGES." if packages else ""
            raise Unavailable(f"{service.image} could not be built: {summarise_failure(result)} See {log}.{remedy}")
    ids = {name: inspect("image", service.image)[0]["Id"] for name, service in sorted(stack.services.items())}
    write_if_changed(configuration.layout.image_ids, to_json(ids))


def _pull(image: str) -> None:
    say(f"Downloading {image}.")
    result = attempt("podman", "pull", image)
    if result.returncode:
        remedy = f"If no image registry can be reached, set MEMORY_NEO4J_IMAGE={_OUR_PREFIX}arcadedb."
        raise Unavailable(f"{image} could not be downloaded: {summarise_failure(result)} {remedy}")


def _rank_for_building(service: Service) -> tuple[bool, bool]:
    """Returns a sort key that puts the commons' image first and the habitat's second."""
    return service.build.get("target") != "commons", service.build.get("target") != "habitat"
