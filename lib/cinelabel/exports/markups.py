"""A measurement as 3D Slicer markups, in the space of the volumes that `nrrd.py` writes."""

import json
from pathlib import Path

from cinelabel.arrays import Point
from cinelabel.cine.cine import Cine
from cinelabel.results import Measurement

SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)


def write_markups(result: Measurement, cine: Cine, path: Path) -> None:
    """Slicer takes every line for millimetres, so a length in pixels has Slicer's own figure switched off."""
    mm_x, mm_y = cine.mm_per_px or (1, 1)

    def markup(kind: str, name: str, frame: int, points: dict[str, Point], **more: object) -> dict[str, object]:
        places = [{"label": label, "position": [x * mm_x, y * mm_y, frame]} for label, (x, y) in points.items()]
        return {"type": kind, "name": name, "coordinateSystem": "LPS", "controlPoints": places, **more}

    markups = [
        markup(
            "Line",
            name if length.unit == "mm" else f"{name}: {length.summary()}",
            length.frame,
            dict(zip("AB", length.points, strict=True)),
            measurements=[{"name": "length", "enabled": length.unit == "mm"}],
        )
        for name, length in result.measurements.items()
    ]
    title = result.summary() if result.status == "declined" else "landmarks" + " (draft model)" * result.draft
    markups.append(markup("Fiducial", title, result.frame or 0, result.landmarks))
    path.write_text(json.dumps({"@schema": SCHEMA, "markups": markups}, indent=1))
