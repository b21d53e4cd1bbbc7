"""What people see: tables and progress bars. Programs get JSON lines on standard output, and nothing else there."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]


def print_json(content: Mapping[str, object]) -> None:
    print(json.dumps(content, allow_nan=False), flush=True)


def print_table(columns: Sequence[str], rows: Sequence[Sequence[str]], title: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, emoji=False, highlight=False)  # file names stay text
    if not console.is_terminal:
        console.width = 240
    headers = (Column(name, overflow="fold") for name in columns)
    table = Table(
        *headers, title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True
    )
    for row in rows:
        table.add_row(*(printable(cell) for cell in row))
    console.print(table)


def printable(text: str) -> str:
    """Without the control characters by which a file's name could drive the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else "?" for char in text)


def note(text: str) -> None:
    typer.echo(printable(text), err=True)


@contextmanager
def progress_bar(label: str, *, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """Call what it yields with the share that is done."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not (shown and console.is_terminal)
    ) as bar:
        row = bar.add_task(label, total=1)
        yield lambda done: bar.update(row, completed=done)


def number(value: object) -> str:
    if not isinstance(value, int | float):
        return "-" if value is None else str(value)
    return f"{value:.0f}" if value == int(value) else f"{value:.{1 if abs(value) >= 10 else 2}f}"
