"""A project's folder, its database connection and its settings."""

import json
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from napari_mcaunet.imaging.atomic import atomic_path
from napari_mcaunet.imaging.classes import STANDARD_CLASSES, ClassSet, Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.folders import home_folder

FORMAT = 1
DATABASE = "project.sqlite"


class StoreError(UserError):
    """The project could not be read or written."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def is_project(folder: Path) -> bool:
    return (folder / DATABASE).is_file()


class Project:
    """Any thread may use it: each transaction has a connection of its own, and is short."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).absolute()
        if not is_project(self.folder):
            raise UserError(f"{self.folder} is not a project.")
        with self.read() as db:
            (found,) = db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise UserError(f"{self.folder} has project format {found}; this version reads up to {FORMAT}, so upgrade.")
        if found < 1:
            raise UserError(f"{self.folder / DATABASE} is not a project's database.")

    @classmethod
    def create(cls, folder: Path | str | None = None, *, shared: bool = False) -> Self:
        """Open a project, and make it first if it is new. A new one is private unless `shared` with its group."""
        folder = Path(folder) if folder else home_folder() / "project"
        if not is_project(folder):
            from filelock import FileLock

            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if any(not each.name.startswith(".") for each in folder.iterdir()) and not is_project(folder):
                raise UserError(f"{folder} holds other files; name a new or empty folder for the project.")
            folder.chmod(0o700)
            with FileLock(folder / ".create.lock"):
                if not is_project(folder):
                    _create_database(folder / DATABASE)
        project = cls(folder)
        if shared:
            project.share()
        return project

    def share(self) -> None:
        """Let the folder's group read and write all of it."""
        for path in (self.folder, *self.folder.rglob("*")):
            wanted = path.stat().st_mode | (stat.S_ISGID | 0o070 if path.is_dir() else 0o060)
            if wanted != path.stat().st_mode:
                path.chmod(wanted)

    def subfolder(self, name: str) -> Path:
        """Made on demand, with the project's own permissions."""
        folder = self.folder / name
        if not folder.is_dir():
            folder.mkdir(exist_ok=True)
            folder.chmod(self.folder.stat().st_mode)
        return folder

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN", "read") as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN IMMEDIATE", "written") as db:
            yield db

    @contextmanager
    def _transaction(self, begin: str, verb: str) -> Iterator[sqlite3.Connection]:
        # The default rollback journal, unlike WAL, works on network shares. mode=rw never makes a new, empty file.
        address = (self.folder / DATABASE).as_uri().replace("file://", "file:////" if self._on_unc else "file://", 1)
        try:
            with closing(sqlite3.connect(f"{address}?mode=rw", uri=True, timeout=15, isolation_level=None)) as db:
                db.row_factory = sqlite3.Row
                db.execute(begin)
                yield db
                db.execute("COMMIT")
        except sqlite3.Error as error:
            raise StoreError(f"The project {self.folder} cannot be {verb}: {error}.") from error

    @property
    def _on_unc(self) -> bool:
        return self.folder.drive.startswith("\\\\")

    def setting(self, name: str, default: Any = None) -> Any:
        with self.read() as db:
            row = db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return json.loads(row["value"]) if row else default

    def set_setting(self, name: str, value: Any) -> None:
        with self.write() as db:
            put_setting(db, name, value)

    def classes(self, modality: Modality) -> ClassSet:
        stored = self.setting(f"classes/{modality}")
        return ClassSet.from_dict(stored) if stored else STANDARD_CLASSES[modality]


def put_setting(db: sqlite3.Connection, name: str, value: Any) -> None:
    db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))


def _create_database(path: Path) -> None:
    schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
    with atomic_path(path) as draft, closing(sqlite3.connect(draft)) as db:
        db.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT;")
