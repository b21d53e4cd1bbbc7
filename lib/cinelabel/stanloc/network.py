"""STAN-LOC's network: one encoder for sweep and query, then the spatio-temporal fusion transformer."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cinelabel.base.arrays import Floats, covered
from cinelabel.models.encoder import Encoder, mixed_precision
from cinelabel.stanloc.profile import INSIDE, OVERLAP, Profile


def pool(maps: Tensor, grid: int) -> Tensor:
    """`[B, C, grid * grid]`: adaptive average pooling as one product, since ONNX has none for uneven cells."""

    def shares(side: int) -> Floats:
        inside = [covered([(n * side // grid, -(-(n + 1) * side // grid) - 1)], side) for n in range(grid)]
        return np.array([cell / cell.sum() for cell in inside], np.float32)

    return maps.flatten(2) @ torch.from_numpy(np.kron(*(shares(int(side)) for side in maps.shape[2:])).T).to(maps)


def position_bins(views: int, step: float | None) -> Tensor:
    """Places along the probe's path, on which planes lie 1 apart, from before the first to past the last."""
    reach = (views - 1) / 2 + 0.7
    return torch.linspace(-reach, reach, 1 + round(2 * reach / step) if step else 1)


class FrameEncoder(nn.Module):
    """The shared encoder, and the per-frame view classifier that query selection needs. Class 0 is "unknown"."""

    places: Tensor  # where each view lies along the probe's path; all zero if sweeps keep to no order
    bins: Tensor

    def __init__(self, profile: Profile, views: int, *, pretrained: bool) -> None:
        super().__init__()
        self.grid = profile.grid
        self.encoder = Encoder(profile.encoder, pretrained=pretrained, shallow=profile.shallow)
        self.embed = nn.Sequential(
            nn.Conv2d(self.encoder.channels[-1], profile.channels, 1, bias=False),
            nn.BatchNorm2d(profile.channels),
            nn.ReLU(inplace=True),
        )
        self.classifier = nn.Linear(profile.channels, views + 1)
        self.locator = nn.Linear(profile.channels, len(bins := position_bins(views, profile.position_step)))
        self.register_buffer("bins", bins, persistent=False)
        self.register_buffer("places", torch.zeros(views))

    def forward(self, images: Tensor) -> Tensor:
        """Tokens `[B, grid * grid, channels]`."""
        with mixed_precision(self, images):
            deep = self.encoder(images)[-1].float()
        return pool(self.embed(deep), self.grid).transpose(1, 2)

    def look(self, frames: Tensor) -> tuple[Tensor]:
        """From uint8 frames `[B, H, W]`."""
        return (self.forward(frames[:, None].float() / 255),)

    def classify(self, tokens: Tensor) -> Tensor:
        """Log-probabilities of the classes."""
        return F.log_softmax(self.classifier(tokens.mean(-2)), -1)

    def position(self, tokens: Tensor) -> Tensor:
        """Along the probe's path."""
        found: Tensor = self.locator(tokens.mean(-2))
        return found.softmax(-1) @ self.bins if len(self.bins) > 1 else found[..., 0]

    def hints(self, tokens: Tensor, belief: Tensor) -> Tensor:
        """`[B, T, 2]`: the log-odds that each frame shows the query's view, and how far past that plane it lies."""
        same = (self.classify(tokens)[..., 1:].exp() * belief[:, None]).sum(-1)
        offset = (self.position(tokens) - self.places[belief.argmax(-1), None]) * (self.places != 0).any()
        return torch.stack([torch.logit(same, 1e-3), offset], -1)


class Attention(nn.Module):
    """FFN(softmax(Q K^T / sqrt(d)) V), as in Eqs. 1 and 2, with a transformer's usual residuals and norms."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.norm = nn.LayerNorm(width)
        self.ffn = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)
        )

    def attend(self, queries: Tensor, context: Tensor) -> Tensor:
        q, k, v = (
            part.reshape(*part.shape[:2], self.heads, -1).transpose(1, 2)
            for part in (self.query(queries), self.key(context), self.value(context))
        )
        return F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)

    def forward(self, x: Tensor, context: Tensor | None = None) -> Tensor:
        queries = self.norm(x)
        x = x + self.out(self.attend(queries, queries if context is None else self.norm(context)))
        result: Tensor = x + self.ffn(x)
        return result


def sinusoids(length: int, width: int) -> Tensor:
    angles = torch.arange(length)[:, None] * torch.exp(-math.log(10_000) * torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class Head(nn.Module):
    def __init__(self, profile: Profile) -> None:
        super().__init__()
        width = profile.width
        self.attends = profile.attends
        projection = (nn.LayerNorm(profile.channels), nn.Linear(profile.channels, width)) if self.attends else ()
        self.project = nn.Sequential(*projection)
        self.spatial = nn.ModuleList(Attention(width, profile.heads) for _ in range(profile.spatial_layers))
        self.hints = nn.Linear(6, width) if profile.scores_frames else None
        self.convolutions = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding=2**n, dilation=2**n) for n in range(profile.convolutions)
        )
        self.temporal = nn.ModuleList(Attention(width, profile.heads) for _ in range(profile.temporal_layers))
        self.predict = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 3))
        # With the classifier's hints the head needs little else, and given more it learns its sweeps by heart.
        self.fused_dropout = 0.5 if profile.scores_frames else 0.1

    def forward(self, sweep: Tensor, query: Tensor, hints: Tensor) -> Tensor:
        """Logits `[B, T, 3]` from projected tokens of the sweep `[B, T, N, W]` and of the query `[B, N, W]`."""
        x = sweep.flatten(1, 2)
        for layer in self.spatial:
            x = layer(x, query)
        x = F.dropout(x.reshape(sweep.shape).mean(2), self.fused_dropout, self.training)
        agreement, offset = hints.unbind(-1)
        if self.hints:
            peak = F.max_pool1d(agreement[:, None], 2 * OVERLAP + 1, 1, OVERLAP)[:, 0]
            near = 3 * offset.clamp(-0.7, 0.7)
            cues = [agreement / 2, (agreement - peak) / 2, agreement.sigmoid(), near, near.abs(), offset.clamp(-2, 2)]
            x = self.hints(torch.stack(cues, -1)) + (0.25 * x if self.attends else 0)
        for convolution in self.convolutions:
            x = x + F.gelu(convolution(x.transpose(1, 2))).transpose(1, 2)
        if self.temporal:
            x = x + sinusoids(x.shape[1], x.shape[2]).to(x) * (0.1 if self.convolutions else 1)
        for layer in self.temporal:
            x = layer(x)
        logits: Tensor = self.predict(x)
        return logits + F.pad(agreement[..., None] / 2, (INSIDE, 0)) if self.hints else logits


class StanLoc(nn.Module):
    bank: Tensor  # the tokens of example frames; the card says which view each shows

    def __init__(self, profile: Profile, views: int, examples: int, *, pretrained: bool = False) -> None:
        super().__init__()
        self.frames = FrameEncoder(profile, views, pretrained=pretrained)
        self.head = Head(profile)
        self.register_buffer("bank", torch.zeros(examples, profile.grid**2, profile.channels))

    def look(self, tokens: Tensor, query: Tensor, belief: Tensor) -> tuple[Tensor]:
        """Logits `[T, 3]` from the tokens of one window `[T, N, C]` and of its query, and the query's views."""
        hints = self.frames.hints(tokens[None], belief[None])
        return (self.head(self.head.project(tokens[None]), self.head.project(query[None]), hints)[0],)
