"""Both starters, warm, from file to result, beside the papers' networks on the same cores."""

import resource
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import timm
import torch

from cinelabel import api
from cinelabel.cine.read import read_cine
from cinelabel.phantoms.files import write_phantom
from cinelabel.phantoms.sweep import sweep_phantom
from cinelabel.stanloc.model import ViewModel
from cinelabel.uland.evidence import gather
from cinelabel.uland.network import BayesianUNet
from cinelabel.uland.profile import PAPER
from common import DATA, SCRATCH, report


def best(work: Callable[[], object], runs: int = 3) -> float:
    """Milliseconds of the quickest run."""
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - started))
    return min(times)


@torch.inference_mode()
def main() -> None:
    path = DATA / "dicom" / "toshiba_jpeg_cine.dcm"
    frames, finder = len(read_cine(path)), api.model_of(ViewModel, None)

    def first_query() -> object:
        return ViewModel(finder.card, finder.network).locate(read_cine(path), view="femur")

    measuring, locating = best(lambda: api.measure(path)), best(first_query)
    again = best(lambda: finder.locate(read_cine(path), view="thorax"))
    sweep = sweep_phantom(0, frames=100).frames
    for count in (2_500, 10_000):
        long = read_cine(write_phantom(np.tile(sweep, (count // 100, 1, 1)), SCRATCH / f"{count}.dcm"))
        first, second = (best(partial(finder.locate, long, view=view), 1) for view in ("femur", "thorax"))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        report(f"locate, {count} synthetic frames", {"ms": first, "second_query_ms": second, "peak_mb_so_far": peak})

    paper, blank = BayesianUNet(PAPER, 2).eval(), [np.zeros((224, 224), np.uint8)]
    printed = frames * best(lambda: gather(paper, PAPER, np.zeros((2, 2)), blank, passes=PAPER.passes), 1)
    resnet = timm.create_model("resnet101").eval()
    backbone = frames / 4 * best(lambda: resnet(torch.zeros(4, 3, 224, 224)), 2)
    report("measure, 64 JPEG frames", {"ms": measuring, "paper_ms": printed, "ratio": printed / measuring})
    report(
        "locate, 64 JPEG frames",
        {"ms": locating, "resnet101_ms": backbone, "ratio": backbone / locating, "second_query_ms": again},
    )


if __name__ == "__main__":
    main()
