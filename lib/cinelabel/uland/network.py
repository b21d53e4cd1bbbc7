"""The Bayesian U-Net: a body, then a mean and a sigma head (Eq. 4), with Monte-Carlo dropout (Eq. 3)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cinelabel.encoder import Encoder
from cinelabel.uland.profile import Profile

VIEW, PHASE, MIRRORED, UPSIDE_DOWN = range(4)  # the verdicts, in order


class Output(NamedTuple):
    mean: Tensor  # logits [B, maps, h, w]
    sigma: Tensor
    verdicts: Tensor  # logits [B, 4]; zero if the profile has none
    features: Tensor


class BayesianUNet(nn.Module):
    def __init__(self, profile: Profile, landmarks: int, *, pretrained: bool = False, gated: bool = False) -> None:
        super().__init__()
        maps = 1 if profile.shared_map else landmarks
        self.rate = profile.dropout
        self.body: UNet | Pyramid = (
            Pyramid(Encoder(profile.encoder, pretrained=pretrained), profile.width)
            if profile.encoder
            else UNet(profile.width, profile.dropout)
        )
        self.stride = self.body.stride
        self.mean = nn.Conv2d(profile.width, maps, 1)
        self.sigma = nn.Conv2d(profile.width, maps, 1)
        nn.init.constant_(self.mean.get_parameter("bias"), -3)  # nearly every pixel is background
        self.judge = Judge(self.body.deepest, maps * profile.width) if profile.verdicts else None
        # An ancestor, frozen, whose verdict on the view must agree. It remembers wrong views that later labels lack.
        self.gate: BayesianUNet | None = BayesianUNet(profile, landmarks) if gated else None

    def forward(self, images: Tensor) -> Output:
        """One pass. Dropout is on in training only."""
        features, deepest = self.body(images)
        kept = F.dropout2d(features, self.rate, self.training)
        mean = self.mean(kept)
        verdicts = self.judge(deepest, features, mean) if self.judge else mean.new_zeros(len(mean), 4)
        return Output(mean, F.softplus(self.sigma(kept)), verdicts, features)

    def sample(self, images: Tensor, features: Tensor, passes: int) -> Tensor:
        """Heatmaps `[B, passes, maps, h, w]` from as many networks drawn by dropout, with batch norm frozen.

        The draws are seeded and shared by all frames, so a frame's answer does not depend on its neighbours.
        """
        draws = torch.Generator().manual_seed(0)
        weights = self.mean.weight.flatten(1) * _mask((passes, 1, features.shape[1]), self.rate, draws).to(features)
        if isinstance(self.body, Pyramid):  # no dropout inside, so every pass is one row of a single product
            logits: Tensor = weights.flatten(0, 1) @ features.flatten(2)
        else:
            logits = torch.cat([weight @ self.body(images, draws)[0].flatten(2) for weight in weights], 1)
        logits = logits.unflatten(1, (passes, -1)).unflatten(-1, features.shape[-2:])
        return logits.add_(self.mean.get_parameter("bias")[:, None, None]).sigmoid_()


def _mask(shape: tuple[int, ...], rate: float, draws: torch.Generator) -> Tensor:
    return (torch.rand(shape, generator=draws) >= rate) / (1 - rate)


def _convolution(inputs: int, outputs: int, kernel: int = 3, groups: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=0.2), nn.ReLU(inplace=True))  # Keras's 0.8


class UNet(nn.Module):
    """The paper's body: three blocks down and three up, with dropout after every convolution."""

    stride = 1

    def __init__(self, width: int, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.deepest = 8 * width
        widths = [width, 2 * width, 4 * width, 8 * width]
        pairs = [*zip([1, *widths], widths, strict=False), *((2 * w, w) for w in widths[2::-1])]
        self.layers = nn.ModuleList(_convolution(inputs, b) for a, b in pairs for inputs in (a, b))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, stride=2) for w in widths[2::-1])

    def forward(self, images: Tensor, draws: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        x, skips = images, []
        for block in range(3):
            skips.append(self._block(block, x, draws))
            x = F.max_pool2d(skips[-1], 2)
        x = deepest = self._block(3, x, draws)
        for block, up in enumerate(self.ups, 4):
            x = self._block(block, torch.cat([up(x), skips.pop()], 1), draws)
        return x, deepest

    def _block(self, block: int, x: Tensor, draws: torch.Generator | None) -> Tensor:
        for index in (2 * block, 2 * block + 1):
            x = self.layers[index](x)
            if index < len(self.layers) - 1:  # the last layer's dropout belongs to the heads
                x = x * _mask(x.shape[1:], self.rate, draws).to(x) if draws else F.dropout(x, self.rate, self.training)
        return x


class Pyramid(nn.Module):
    """The fast body: an ImageNet encoder, and a light decoder that stops at stride 4."""

    stride = 4

    def __init__(self, encoder: Encoder, width: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.deepest = encoder.channels[-1]
        self.sides = nn.ModuleList(_convolution(channels, width, 1) for channels in encoder.channels)
        finest = nn.Sequential(_convolution(width, width, 3, groups=width), _convolution(width, width, 1))
        self.merges = nn.ModuleList([finest, _convolution(width, width), _convolution(width, width)])

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        levels = self.encoder(images)
        x = self.sides[3](levels[3])
        for level in (2, 1, 0):
            x = F.interpolate(x, scale_factor=2.0, mode="bilinear")
            x = self.merges[level](x + self.sides[level](levels[level]))
        return x, levels[3]


class Judge(nn.Module):
    """Verdicts on a frame, from the whole picture and from what lies under each landmark."""

    def __init__(self, deepest: int, local: int, width: int = 128) -> None:
        super().__init__()
        self.scene = _convolution(deepest, width, 1)
        self.decide = nn.Sequential(nn.Linear(width + local, width), nn.ReLU(), nn.Linear(width, 4))

    def forward(self, deepest: Tensor, features: Tensor, mean: Tensor) -> Tensor:
        local = mean.detach().flatten(2).softmax(-1) @ features.flatten(2).transpose(1, 2)
        verdicts: Tensor = self.decide(torch.cat([self.scene(deepest).mean((2, 3)), local.flatten(1)], 1))
        return verdicts
