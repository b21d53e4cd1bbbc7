"""Label tables: CSV files of landmarks or of clips, with paths relative to the table."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cinelabel.arrays import Point
from cinelabel.errors import InputError
from cinelabel.labels import ClipLabel, Label, LandmarkLabel

SCALE = "mm_per_px"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
DELIMITERS = ",;\t"


@dataclass(frozen=True)
class Table:
    path: Path
    landmarks: tuple[str, ...]  # empty in a table of clips
    labels: tuple[Label, ...]
    names_patients: bool  # without a patient column, each file counts as a patient

    def named(self, landmarks: Sequence[str]) -> "Table":
        """With only these landmarks, spelt as they are here."""
        own = {name.lower(): name for name in self.landmarks}
        spelt = {own[name.lower()]: name for name in landmarks if name.lower() in own}
        if not spelt:
            raise InputError(f"{self.path}: it has no columns for any of the landmarks {', '.join(landmarks)}.")
        labels = tuple(
            replace(label, points={spelt[name]: point for name, point in label.points.items() if name in spelt})
            for label in self.labels
            if isinstance(label, LandmarkLabel) and (not label.points or label.points.keys() & spelt)
        )
        return replace(self, landmarks=tuple(spelt.values()), labels=labels)

    def split(self, name: str | None) -> list[Label]:
        """The rows of one split, or all of them."""
        chosen = [label for label in self.labels if name is None or label.split == name.lower()]
        if not chosen:
            found = sorted({label.split for label in self.labels if label.split})
            raise InputError(f"{self.path}: no row has the split '{name}'; it has {', '.join(found) or 'none'}.")
        return chosen

    def lessons(self) -> list[Label]:
        """The rows to train on. Where the table names splits, those that are not `train` stay unseen."""
        if not any(label.split for label in self.labels):
            return list(self.labels)
        return [label for label in self.labels if label.split in (None, "train", "training")] or self.split("train")


@dataclass(frozen=True)
class _Row:
    origin: str
    cells: Mapping[str, str]
    decimal_comma: bool

    def text(self, column: str) -> str | None:
        cell = self.cells.get(column.lower(), "").strip()
        return (cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell) or None

    def error(self, column: str, problem: str) -> InputError:
        return InputError(f"{self.origin}, column {column}: {problem}")

    def number(self, column: str) -> float | None:
        cell = self.text(column)
        if cell is None or cell.lower() in ("na", "nan", "n/a"):
            return None
        try:
            value = float(cell.replace(",", ".") if self.decimal_comma else cell)
        except ValueError:
            raise self.error(column, f"'{cell}' is not a number.") from None
        if not math.isfinite(value):
            raise self.error(column, f"'{cell}' is not a finite number.")
        return value

    def frame(self, column: str) -> int | None:
        value = self.number(column)
        if value is not None and (value < 0 or not value.is_integer()):
            raise self.error(column, f"'{self.text(column)}' is not a frame number; they count 0, 1, 2 and so on.")
        return None if value is None else int(value)

    def pair(self, name: str) -> Point | None:
        x, y = self.number(f"{name}_x"), self.number(f"{name}_y")
        if x is None or y is None:
            if x is not y:
                raise self.error(f"{name}_{'x' if x is None else 'y'}", "it is empty, but its partner is not.")
            return None
        return x, y


def read_table(path: Path) -> Table:
    """Raises `InputError` with the file, row and column of the first fault."""
    header, rows = _read_rows(path)
    columns = [name.lower() for name in header]
    landmarks = tuple(
        name[:-2] for name in header if name.lower().endswith("_x") and name[:-2].lower() != SCALE and len(name) > 2
    )
    clips = {"view", "start_frame", "end_frame"} <= set(columns)
    if not clips and not landmarks:
        raise InputError(f"{path}: it needs the columns NAME_x and NAME_y, or view, start_frame and end_frame.")
    for name in () if clips else landmarks:
        if f"{name}_y".lower() not in columns:
            raise InputError(f"{path}: there is a column {name}_x but no {name}_y.")
    if not rows:
        raise InputError(f"{path}: it has a header but no rows.")
    labels = [_clip(row, path) if clips else _landmarks(row, path, landmarks) for row in rows]
    return Table(path, () if clips else landmarks, tuple(labels), "patient" in columns)


def _read_rows(path: Path) -> tuple[list[str], list[_Row]]:
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8'.") from None

    # The header is the first line with a `file` column, which also tells the delimiter. A title may stand above it.
    for delimiter in DELIMITERS:
        try:
            lines = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{path} is not a CSV table: {error}.") from error
        top = next((n for n, line in enumerate(lines) if "file" in (cell.strip().lower() for cell in line)), None)
        if top is not None:
            break
    else:
        raise InputError(f"{path}: no header row has a column named 'file'.")

    header = [cell.strip() for cell in lines[top]]
    columns = [name.lower() for name in header]
    if twice := next((name for name in columns if name and columns.count(name) > 1), None):
        raise InputError(f"{path}: the column {twice} appears twice.")
    rows = []
    for number, line in enumerate(lines[top + 1 :], top + 2):
        if not any(cell.strip() for cell in line):
            continue
        if any(cell.strip() for cell in line[len(columns) :]):
            raise InputError(f"{path}, row {number}: it has more cells than the header has columns.")
        rows.append(_Row(f"{path}, row {number}", dict(zip(columns, line, strict=False)), delimiter != ","))
    return header, rows


def _common(row: _Row, table: Path) -> dict[str, Any]:
    name = row.text("file")
    if name is None:
        raise row.error("file", "it is empty.")
    name = name.replace("\\", "/")
    return {
        "path": table.parent / name,
        "patient": row.text("patient") or name,
        "origin": row.origin,
        "split": (row.text("split") or "").lower() or None,
        "rater": row.text("rater"),
        "independent": (row.text("accepted_unchanged") or "").lower() != "true",
    }


def _landmarks(row: _Row, table: Path, names: Sequence[str]) -> LandmarkLabel:
    points = {name: point for name in names if (point := row.pair(name))}
    scale, frame = row.pair(SCALE), row.frame("frame")
    if scale and min(scale) <= 0:
        raise row.error(f"{SCALE}_x", "a scale must be above zero.")
    return LandmarkLabel(
        **_common(row, table),
        frame=frame or 0,
        frame_given=frame is not None,
        points=points,
        mm_per_px=scale,
    )


def _clip(row: _Row, table: Path) -> ClipLabel:
    start, end, view = row.frame("start_frame"), row.frame("end_frame"), row.text("view")
    if (start is None) != (end is None):
        raise row.error("start_frame" if start is None else "end_frame", "it is empty, but its partner is not.")
    if start is not None and view is None:
        raise row.error("view", "a clip needs the name of its view.")
    return ClipLabel(
        **_common(row, table),
        view=view,
        span=None if start is None or end is None else (start, end),
        query=table.parent / query.replace("\\", "/") if (query := row.text("query")) else None,
    )


def format_table(rows: Iterable[Mapping[str, object]], columns: Sequence[str]) -> bytes:
    """CSV that a spreadsheet opens as UTF-8, and in which text that looks like a formula stays text."""
    text = io.StringIO()
    writer = csv.writer(text)
    for cells in (columns, *([row.get(column) for column in columns] for row in rows)):
        writer.writerow(f"'{c}" if isinstance(c, str) and c.startswith(FORMULA_STARTS) else c for c in cells)
    content = text.getvalue()
    return content.encode("utf-8" if content.isascii() else "utf-8-sig", "replace")
