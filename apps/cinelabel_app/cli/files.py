"""Ask the same of many files, going on past the bad ones."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

from cinelabel.cine.cine import Cine
from cinelabel.cine.read import find_cines, read_cine
from cinelabel.durable import write_file
from cinelabel.errors import InputError, NotUltrasoundError
from cinelabel.results import Inspection, Location, Measurement
from cinelabel.tables import format_table
from cinelabel_app.cli.terminal import note, print_json, print_table, progress_bar

Answer = Inspection | Measurement | Location


def for_each(
    paths: Sequence[str],
    ask: Callable[[Cine, str], Answer],
    *,
    as_json: bool,
    out: Path | None = None,
    folders: Sequence[Path | None] = (),
) -> None:
    """`ask` gets a cine, and a name for its output files that no other cine of the run has."""
    if out and (out.is_dir() or out.suffix.lower() not in (".csv", ".txt", "")):
        raise InputError(f"--out writes a CSV table, so {out} will not do.")
    for folder in filter(None, (*folders, out and out.parent)):
        folder.mkdir(parents=True, exist_ok=True)
    files = list(_files(paths, [folder.resolve() for folder in folders if folder]))
    lines, rows, names, failed = [], list[dict[str, Any]](), set[str](), False
    with progress_bar("Reading cines", shown=not as_json) as progress:
        for done, (file, named) in enumerate(files, 1):
            shown = os.fsencode(file).decode(errors="replace")
            try:
                answer = ask(read_cine(file), _free_name(Path(file).stem, names)).model_copy(update={"file": shown})
                content, summary, own_rows = answer.model_dump(mode="json"), answer.summary(), list(_rows(answer))
            except InputError as error:
                if isinstance(error, NotUltrasoundError) and not named:
                    note(f"Skipped {shown}: {error}")
                    continue
                content = {"file": shown, "status": "error", "reason": str(error)}
                summary, own_rows, failed = f"Error. {error}", [content], True
            if as_json:
                print_json(content)
            lines.append((shown, summary + " Draft model." * bool(content.get("draft"))))
            rows += own_rows
            progress(done / len(files))
    if not lines:
        raise InputError(f"There are no cines in {', '.join(paths)}.")
    if not as_json:
        print_table(("file", "result"), lines)
    if out:
        columns = dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row)
        write_file(out, format_table(rows, list(columns)))
    if failed:
        raise typer.Exit(1)


def _files(paths: Sequence[str], outputs: Sequence[Path]) -> Iterator[tuple[str, bool]]:
    """Each file, and whether the user named it. A folder's cines leave out an earlier run's pictures."""
    for path in paths:
        if (folder := Path(path)).is_dir():
            inner = [
                output for output in outputs if output != folder.resolve() and output.is_relative_to(folder.resolve())
            ]
            found = (file for file in find_cines(folder) if not any(map(file.resolve().is_relative_to, inner)))
            yield from ((str(file), False) for file in found)
        else:
            yield path, True


def _free_name(stem: str, taken: set[str]) -> str:
    name = next(name for n in range(len(taken) + 1) if (name := f"{stem}-{n + 1}" if n else stem).lower() not in taken)
    taken.add(name.lower())
    return name


def _rows(answer: Answer) -> Iterator[dict[str, Any]]:
    """A table has a row per measured cine, and a row per clip."""
    if isinstance(answer, Inspection):
        return
    row = {
        key: getattr(answer, key) for key in ("file", "status", "reason", "model", "draft", "study_uid", "instance_uid")
    }
    if isinstance(answer, Location):
        row |= {"view": answer.view, "untrained": answer.untrained}
        for rank, clip in enumerate(answer.clips, 1):
            yield row | {
                "rank": rank,
                "start_frame": clip.start,
                "end_frame": clip.end,
                "best_frame": clip.best_frame,
                "score": clip.score,
            }
        yield from [row] * (not answer.clips)
        return
    row |= {"frame": answer.frame}
    for name, length in answer.measurements.items():
        low, high = length.interval or (None, None)
        own = {
            "unit": length.unit,
            "low": low,
            "high": high,
            "frame": length.frame,
            "beats": len(length.beats),
            "spread": length.spread,
        }
        row |= {name: length.value} | {f"{name}_{key}": value for key, value in own.items()}
    yield row | {
        f"{name}_{axis}": value
        for name, point in answer.landmarks.items()
        for axis, value in zip("xy", point, strict=True)
    }
