"""The blocks and skips that the paper sets against its own."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from napari_mcaunet.model.network import WIDTHS, CoAttentionSkip, ConvNorm, Skip, enlarge


def plain_block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(ConvNorm(inputs, outputs, 3), nn.ReLU(), ConvNorm(outputs, outputs, 3), nn.ReLU())


class MultiResBlock(nn.Module):
    """Three chained 3×3 convolutions, all of whose outputs are kept (Ibtehaz and Rahman, 2020)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        widths = (outputs // 6, outputs // 3, outputs - outputs // 6 - outputs // 3)
        self.chain = nn.ModuleList(ConvNorm(a, b, 3) for a, b in zip((inputs, *widths), widths, strict=False))
        self.shortcut = ConvNorm(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        scales = [x]
        for link in self.chain:
            scales.append(F.relu(link(scales[-1])))
        return F.relu(torch.cat(scales[1:], 1) + self.shortcut(x))


class ResPathSkip(Skip):
    """MultiResUNet's skip: the shallower the level, the more residual convolutions."""

    def __init__(self, encoder: int, decoder: int) -> None:
        super().__init__(encoder, decoder)
        self.wide, self.narrow = (
            nn.ModuleList(ConvNorm(self.width, self.width, kernel) for _ in range(4 - decoder)) for kernel in (3, 1)
        )

    def attend(self, x: Tensor, query: Tensor) -> Tensor:
        for wide, narrow in zip(self.wide, self.narrow, strict=True):
            x = F.relu(wide(x) + narrow(x))
        return enlarge(x, self.grow)


class SequentialSkip(CoAttentionSkip):
    """Cross co-attention with the spatial gate after the channel gate."""

    def attend(self, x: Tensor, query: Tensor) -> Tensor:
        x = x * self.channel_gate(x, query)
        return enlarge(x, self.grow) * self.spatial_gate(enlarge(self.spatial_key(x), self.grow), query)


class SelfAttention(nn.Module):
    def __init__(self, width: int, hidden: int, *, channel: bool = True) -> None:
        super().__init__()
        self.spatial = nn.Sequential(nn.Conv2d(width, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, 1, 1), nn.Sigmoid())
        squeeze = (nn.AdaptiveAvgPool2d(1), nn.Conv2d(width, hidden // 2, 1), nn.ReLU())
        self.channel = nn.Sequential(*squeeze, nn.Conv2d(hidden // 2, width, 1), nn.Sigmoid()) if channel else None

    def forward(self, x: Tensor) -> Tensor:
        gated: Tensor = x * (self.spatial(x) + (0 if self.channel is None else self.channel(x)))
        return gated


class SelfAttentionSkip(Skip):
    """Gates that look at the encoder's features alone."""

    def __init__(self, encoder: int, decoder: int, *, channel: bool = True) -> None:
        super().__init__(encoder, decoder)
        self.gate = SelfAttention(self.width, WIDTHS[decoder], channel=channel)

    def attend(self, x: Tensor, query: Tensor) -> Tensor:
        return enlarge(self.gate(x), self.grow)
