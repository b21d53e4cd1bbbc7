"""STAN-LOC's parameters: as printed (TubeDETR's where the paper is silent), and as tuned for a CPU."""

from typing import Literal

from cinelabel.base.frozen import Frozen
from cinelabel.models.tasks import MOBILENET, EncoderName

DistanceName = Literal["euclidean", "cosine", "kl"]

START, END, INSIDE = range(3)  # the head's outputs, in order
OVERLAP = 32  # frames that two windows of the head share


class Profile(Frozen):
    encoder: EncoderName
    shallow: bool  # drop most of MobileNet's deep blocks: minutes of training then go much further
    size: int
    square: bool  # the input is size x size whatever the cines' shape
    grid: int  # tokens per side of a frame
    channels: int  # of a token
    width: int  # of the transformers
    heads: int
    spatial_layers: int
    temporal_layers: int
    convolutions: int  # dilated temporal convolutions ahead of the attention
    scores_frames: bool  # a third output, "this frame shows the view": it allows absent views and several clips
    boundary_loss: Literal["kl(p,t)", "kl(t,p)", "focal"]
    sigma: float
    positive_weight: float  # w_p
    negative_weight: float  # w_n
    temperature: float
    distance: DistanceName
    selected: int  # M; 0 turns query selection off
    mirror: bool  # a view is still itself in a mirror, as fetal views are
    degrees: float  # of rotation in training
    learning_rate: float  # of the head
    augments: bool = True  # changes the pictures in training, and adds synthetic ones of unknown views
    window: int | None = None  # frames that the head always sees at once; without it, any number
    stride: int = 1  # every so many frames are encoded first, and those between only where they could matter
    position_step: float | None = None  # between the bins of a frame's position, in planes; None: it is regressed

    @property
    def attends(self) -> bool:
        """Whether the head reads the frames' tokens, and not only the classifier's opinion of them."""
        return bool(self.spatial_layers or self.temporal_layers)

    def brought_up_to_date(self) -> "Profile":
        """The profile with which a stored model trains on: a fast one learns positions in bins."""
        return self.model_copy(update={"position_step": FAST.position_step}) if self.scores_frames else self


PAPER = Profile(
    encoder="resnet101.a1h_in1k",
    shallow=False,
    size=224,
    square=True,
    grid=7,
    channels=256,
    width=256,
    heads=8,
    spatial_layers=1,
    temporal_layers=6,
    convolutions=0,
    scores_frames=False,
    boundary_loss="kl(p,t)",
    sigma=1,
    positive_weight=1,
    negative_weight=1,
    temperature=0.2,
    distance="kl",
    selected=5,
    mirror=False,
    degrees=0,
    learning_rate=2e-4,
    augments=False,
    window=128,
)
FAST = Profile(
    encoder=MOBILENET,
    shallow=True,
    size=160,
    square=False,
    grid=2,
    channels=192,
    width=32,
    heads=2,
    spatial_layers=0,
    temporal_layers=0,
    convolutions=4,
    scores_frames=True,
    boundary_loss="kl(t,p)",
    sigma=1,
    positive_weight=0,
    negative_weight=0,
    temperature=0.2,
    distance="kl",
    selected=0,
    mirror=False,
    degrees=12,
    learning_rate=3e-3,
    stride=3,
    position_step=0.2,
)
PROFILES = {"paper": PAPER, "fast": FAST}
