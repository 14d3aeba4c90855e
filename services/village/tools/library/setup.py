"""Where the Library's folders and models are."""

from dataclasses import dataclass
from pathlib import Path

from village.core.errors import Unavailable
from village.core.extras import require_extra
from village.search.models import IMAGE_EMBEDDER, ModelFiles, locate_embedder
from village.settings.groups import LibrarySettings, ProjectionSettings
from village.tools.library.folder import ConfinedFolder, LibraryFolders
from village.tools.schemas.library import DOCUMENTS


def _exposes_state(folder: Path, root: Path) -> bool:
    """Tells whether a Library in this folder would show private parts of the village's state under `root`."""
    if root.is_relative_to(folder):
        return not any(part.startswith(".") for part in root.relative_to(folder).parts)
    public = ("tools/library", "sandbox/commons", "sandbox/stewardship")
    return folder.is_relative_to(root) and not any(folder.is_relative_to(root / name) for name in public)


@dataclass(frozen=True)
class LibrarySetup:
    """The folders and models that a Library is to use. Without `notes`, it keeps its notes in its own state."""

    settings: LibrarySettings
    embeddings: ProjectionSettings
    state: Path
    notes: Path | None = None
    documents: Path | None = None
    beside: Path = Path()
    """The folder from which a model's relative path starts."""

    @property
    def folders(self) -> LibraryFolders:
        notes = ConfinedFolder(self.notes or self.state / "library")
        documents = ConfinedFolder(self.documents, DOCUMENTS) if self.documents else None
        return LibraryFolders(notes, documents, self.settings.library_max_file_mib * 2**20)

    @property
    def text_model(self) -> ModelFiles | None:
        model = locate_embedder(self.embeddings, self.beside, self.state / "models")
        return model if self.settings.library_semantic else None

    @property
    def image_model(self) -> ModelFiles | None:
        name = self.settings.library_image_model
        model = ModelFiles(name, IMAGE_EMBEDDER, "VILLAGE_LIBRARY_IMAGE_MODEL", self.beside, self.state / "models")
        return model if name else None

    @property
    def models(self) -> list[ModelFiles]:
        return [model for model in (self.text_model, self.image_model) if model]

    def check_folders(self) -> None:
        """Refuses a folder that is missing, or that would show residents the village's state."""
        for key, folder in (("VILLAGE_LIBRARY_DIR", self.notes), ("VILLAGE_LIBRARY_DOCUMENTS", self.documents)):
            if folder and not folder.is_dir():
                raise Unavailable(f"There is no folder {folder}. Make it, or correct {key}.")
            if folder and _exposes_state(folder.resolve(), self.state.resolve().parent):
                raise Unavailable(f"{key} would show residents the village's own state. Choose a folder apart from it.")

    def check_installed(self) -> None:
        """Refuses to go on if a model is asked for and the packages that run it are missing."""
        if self.settings.library_semantic or self.image_model:
            require_extra("semantic", "A model for the Library")
