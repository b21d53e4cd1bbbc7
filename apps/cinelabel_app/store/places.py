"""Where things are kept: beside the studies, unless those are read-only."""

import hashlib
import os
from pathlib import Path

import typer

HIDDEN = ".cinelabel"


def writable(folder: Path) -> bool:
    """The mode counts too, since root may write anywhere and should still respect a folder marked read-only."""
    return os.access(folder, os.W_OK) and bool(folder.stat().st_mode & 0o222)


def default_app(studies: Path) -> Path:
    if writable(studies):
        return studies / HIDDEN / "app"
    return Path(typer.get_app_dir("cinelabel")) / _tag(studies)


def stores(studies: Path, app: Path) -> list[Path]:
    """The folder to write to, then the other. Both are read, since the studies may have been read-only before."""
    beside, inside = studies / HIDDEN, app / "store"
    return [beside, inside] if writable(beside if beside.is_dir() else studies) else [inside, beside]


def _tag(studies: Path) -> str:
    return hashlib.sha256(os.fsencode(studies.resolve())).hexdigest()[:12]
