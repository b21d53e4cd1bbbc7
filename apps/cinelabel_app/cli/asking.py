"""Commands that ask something of cines."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cinelabel.errors import InputError
from cinelabel_app.cli.terminal import AsJson, note

if TYPE_CHECKING:
    from cinelabel.cine.cine import Cine
    from cinelabel.results import Location, Measurement

Paths = Annotated[list[str], Argument(metavar="PATH...", help="Cines, or folders of them.")]
ModelName = Annotated[str | None, Option(help="A model folder. Without it, the starter answers.")]
Out = Annotated[Path | None, Option(help="Write the results as a CSV table.")]
Figures = Annotated[Path | None, Option(help="Write a picture of each result into this folder.")]


def inspect(paths: Paths, as_json: AsJson = False) -> None:
    """Show each cine's size, rate and scale."""
    from cinelabel import results
    from cinelabel_app.cli.files import for_each

    def ask(cine: "Cine", name: str) -> results.Inspection:
        cine.frames[[0, -1]]  # a file that is cut short has a whole header
        return results.inspect(cine)

    for_each(paths, ask, as_json=as_json)


def measure(
    paths: Paths,
    model: ModelName = None,
    out: Out = None,
    figures: Figures = None,
    videos: Annotated[Path | None, Option(help="Write each cine with its calipers, as MP4, into this folder.")] = None,
    maps: Annotated[Path | None, Option(help="Write heatmap and uncertainty maps, as NRRD, into this folder.")] = None,
    sr: Annotated[Path | None, Option(help="Write each result as a DICOM structured report into this folder.")] = None,
    markups: Annotated[Path | None, Option(help="Write volume, markups and maps for Slicer into this folder.")] = None,
    view: Annotated[str | None, Option(help="Measure only inside the clips that show this view.")] = None,
    finder: Annotated[str | None, Option(help="The model that finds --view. Without it, the starter does.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure on the frames that the model is sure of, or decline."""
    from cinelabel import api
    from cinelabel.stanloc.model import ViewModel
    from cinelabel.uland.model import LandmarkModel
    from cinelabel_app.cli.files import for_each

    measurer = api.model_of(LandmarkModel, model)
    view = view or measurer.card.task.view
    seeker = api.model_of(ViewModel, finder) if view else None
    if seeker and view:
        seeker.view_named(view)

    def ask(cine: "Cine", name: str) -> "Measurement":
        reading = api.read(cine, measurer, view=view, finder=seeker, maps=bool(figures or maps or markups))
        result = reading.result()
        if figures:
            from cinelabel.figures.measurement import draw_measurement

            draw_measurement(reading, figures / f"{name}_measured.png")
        if videos:
            from cinelabel.exports.video import write_overlay

            write_overlay(reading, videos / f"{name}_measured.mp4")
        for folder in {maps, markups}:
            if folder:
                from cinelabel.exports.nrrd import write_maps

                write_maps(reading, folder / f"{name}_maps.nrrd")
        if markups:
            from cinelabel.exports.markups import write_markups
            from cinelabel.exports.nrrd import MAPS, write_map, write_volume

            write_volume(cine, markups / f"{name}_volume.nrrd")
            for kind in MAPS:
                write_map(reading, kind, markups / f"{name}_{kind}.nrrd")
            write_markups(result, cine, markups / f"{name}.mrk.json")
        if sr:
            from cinelabel.exports.report import NoReportError, machine_report

            try:
                (sr / f"{name}_report.dcm").write_bytes(machine_report(result, cine))
            except NoReportError as objection:
                note(f"No report for {result.file}: {objection}")
        return result

    for_each(paths, ask, as_json=as_json, out=out, folders=(figures, videos, maps, sr, markups))


def locate(
    paths: Paths,
    query: Annotated[Path | None, Option(help="A picture of the view: a still, or a cine with --query-frame.")] = None,
    query_frame: Annotated[int | None, Option(help="Which frame of --query shows the view.")] = None,
    view: Annotated[str | None, Option(help="The name of a view that the model knows.")] = None,
    model: ModelName = None,
    bank: Annotated[Path | None, Option(help="More examples: a folder with a subfolder of stills per view.")] = None,
    out: Out = None,
    figures: Figures = None,
    mp4: Annotated[Path | None, Option(help="Write each clip's imaging region, as MP4, into this folder.")] = None,
    dicom: Annotated[Path | None, Option(help="Write each clip as DICOM, not anonymised, into this folder.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find the clips that show a view, best first, or say that it is absent."""
    if (query is None) == (view is None):
        raise InputError("Say what to find, with either --query IMAGE or --view NAME.")
    from cinelabel import api
    from cinelabel.cine.read import read_cine
    from cinelabel.stanloc.model import ViewModel, query_index
    from cinelabel_app.cli.files import for_each

    finder = api.model_of(ViewModel, model)
    finder = finder.with_bank(bank) if bank else finder
    example = None
    if view:
        finder.view_named(view)
    elif query:
        try:
            example = read_cine(query)
            example.frames[query_index(example, query_frame)]
        except InputError as error:
            raise InputError(f"{query}: {error}") from error

    def ask(cine: "Cine", name: str) -> "Location":
        result = finder.locate(cine, view=view, query=example, query_frame=query_frame)
        if figures:
            from cinelabel.figures.location import draw_location

            draw_location(result, cine, figures / f"{name}_located.png")
        for clip in result.clips:
            frames, stem = range(clip.start, clip.end + 1), f"{name}_frames_{clip.start}-{clip.end}"
            if mp4:
                from cinelabel.exports.video import write_clip

                write_clip(cine, frames, mp4 / f"{stem}.mp4")
            if dicom:
                from cinelabel.exports.dicom import write_dicom

                write_dicom(cine, dicom / f"{stem}.dcm", frames)
        return result

    for_each(paths, ask, as_json=as_json, out=out, folders=(figures, mp4, dicom))
