"""Time and peak memory of `measure` over trees of 1,000 and 10,000 small synthetic cines."""

import typer

from cinelabel.cine.read import read_cine
from cinelabel.phantoms.beat import beat_phantom
from cinelabel.phantoms.files import write_phantom
from common import CINELABEL, SCRATCH, report, timed


def main(frames: int = 4) -> None:
    content = write_phantom(beat_phantom(0).frames[:frames], SCRATCH / "one.dcm").read_bytes()
    ids = read_cine(SCRATCH / "one.dcm").dicom
    assert ids and ids.study_uid and ids.instance_uid
    for count in (1_000, 10_000):
        for number in range(count):
            (study := SCRATCH / f"{count}" / f"{number // 20}").mkdir(parents=True, exist_ok=True)
            own = content
            for uid, serial in ((ids.study_uid, number // 20), (ids.instance_uid, number)):
                own = own.replace(uid.encode(), f"{uid[:-6]}{serial:06}".encode())
            (study / f"IM{number}").write_bytes(own)
        seconds, peak = timed(CINELABEL, "measure", SCRATCH / f"{count}", "--out", SCRATCH / "out.csv")
        assert len((SCRATCH / "out.csv").read_text().splitlines()) == count + 1
        report(f"{count} cines of {frames} frames", {"s": seconds, "ms_each": 1000 * seconds / count, "peak_mb": peak})


if __name__ == "__main__":
    typer.run(main)
