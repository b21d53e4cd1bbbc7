"""The ImageNet encoder that both methods start from, and the device that they run on."""

import logging
import os
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from cinelabel.arrays import Pixels
from cinelabel.errors import InputError

MOBILENET = "mobilenetv4_conv_small.e2400_r224_in1k"
FOLDER_VARIABLE = "CINELABEL_ENCODERS"

logging.getLogger("timm").setLevel(logging.ERROR)  # it warns that the classifier's weights go unused


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def as_batch(frames: Pixels, on: torch.device) -> Tensor:
    """Network inputs `[B, H, W]` as floats `[B, 1, H, W]` from 0 to 1."""
    return torch.from_numpy(frames).to(on)[:, None] / 255


def standardise(images: Tensor) -> Tensor:
    """Each frame to zero mean and unit spread, so that a scanner's gain does not matter."""
    centred = images - images.mean((1, 2, 3), keepdim=True)
    return centred / (centred.square().mean((1, 2, 3), keepdim=True).sqrt() + 0.01)


class Encoder(nn.Module):
    """A timm network for grey frames. It returns feature maps at strides 4, 8, 16 and 32."""

    def __init__(self, name: str, *, pretrained: bool, shallow: bool = False) -> None:
        super().__init__()
        if not timm.is_model(name):
            raise InputError(f"'{name}' is not an encoder that timm knows.")
        self.net = _pretrained(name) if pretrained else timm.create_model(name, in_chans=1, features_only=True)
        if name.startswith("mobilenetv4"):
            stages: Any = self.net.blocks
            stages[-1] = nn.Identity()  # it only widens the features for ImageNet's thousand classes
            if shallow:
                stages[2], stages[3] = stages[2][:3], stages[3][:2]
        with torch.no_grad():
            self.channels = [maps.shape[1] for maps in self.eval()(torch.zeros(1, 1, 64, 64))]
        self.train()

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.net(standardise(images))[-4:])

    def freeze_stem(self) -> None:
        """The first layers see the most pixels, so their gradients cost the most and teach the least."""
        for name, weight in self.net.named_parameters():
            if name.startswith(("conv_stem.", "conv1.", "bn1.", "blocks.0.")):
                weight.requires_grad_(False)


def _pretrained(name: str) -> nn.Module:
    folder = os.environ.get(FOLDER_VARIABLE)
    overlay = {"file": str(Path(folder, f"{name}.safetensors"))} if folder else None
    try:
        return timm.create_model(name, pretrained=True, in_chans=1, features_only=True, pretrained_cfg_overlay=overlay)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"The ImageNet weights of '{name}' could not be fetched. Choose another encoder, or put "
            f"{name}.safetensors in a folder and name that folder in {FOLDER_VARIABLE}."
        ) from error
