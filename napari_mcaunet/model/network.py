"""MCA-UNet: a U-Net whose decoders attend to every encoder level, with a side output at each."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDTHS = (24, 32, 64, 128, 256)
ENCODER_BLOCKS = (2, 2, 2, 3, 4)
DECODER_BLOCKS = (2, 2, 2, 3)
SKIP_WIDTHS = ((24, 24, 32, 64), (24, 32, 32, 64), (24, 32, 64, 64), (24, 32, 64, 128))
"""By decoder level, then by encoder level."""
ALL_SKIPS = ((0, 1, 2, 3),) * 4
STRIDE = 16
"""Sides of the input are padded to a multiple of this."""

BlockType = Callable[[int, int], nn.Module]
SkipType = Callable[[int, int], "Skip"]


def enlarge(x: Tensor, factor: int) -> Tensor:
    return x if factor == 1 else F.interpolate(x, scale_factor=float(factor), mode="nearest")


def pad_input(x: Tensor) -> Tensor:
    return F.pad(x, (0, -x.shape[-1] % STRIDE, 0, -x.shape[-2] % STRIDE))


class ConvNorm(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, *, transposed: bool = False) -> None:
        super().__init__()
        self.conv: nn.Conv2d | nn.ConvTranspose2d = (
            nn.ConvTranspose2d(inputs, outputs, kernel, stride=kernel, bias=False)
            if transposed
            else nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
        )
        self.norm: nn.Module = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.norm(self.conv(x))
        return y


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = ConvNorm(inputs, outputs, 3)
        self.second = ConvNorm(outputs, outputs, 3)
        self.shortcut = nn.Identity() if inputs == outputs else ConvNorm(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.second(F.relu(self.first(x))) + self.shortcut(x))


class Skip(nn.Module):
    """Brings one encoder level to a decoder's size. Subclasses weigh it by attention."""

    def __init__(self, encoder: int, decoder: int) -> None:
        super().__init__()
        self.width = SKIP_WIDTHS[decoder][encoder]
        self.shrink = 2 ** max(decoder - encoder, 0)
        self.grow = 2 ** max(encoder - decoder, 0)
        self.project = ConvNorm(WIDTHS[encoder], self.width, 1) if encoder > decoder else None

    def forward(self, x: Tensor, query: Tensor) -> Tensor:
        if self.project is not None:
            x = F.relu(self.project(x))
        elif self.shrink > 1:
            x = F.max_pool2d(x, self.shrink)
        return self.attend(x, query)

    def attend(self, x: Tensor, query: Tensor) -> Tensor:
        """`x` is still `self.grow` times smaller than `query`, so that pointwise work on it is cheap."""
        return enlarge(x, self.grow)


class CoAttentionSkip(Skip):
    """Cross co-attention: channel and spatial gates, side by side, each from the skip and the decoder's query."""

    def __init__(self, encoder: int, decoder: int) -> None:
        super().__init__(encoder, decoder)
        width = WIDTHS[decoder]
        self.channel_key, self.channel_query = (
            nn.Sequential(nn.Linear(inputs, width // 2), nn.ReLU(), nn.Linear(width // 2, self.width))
            for inputs in (self.width, width)
        )
        self.spatial_key = nn.Conv2d(self.width, width, 1, bias=False)
        self.spatial_query = nn.Conv2d(width, width, 1)
        self.spatial_score = nn.Conv2d(width, 1, 1)

    def channel_gate(self, x: Tensor, query: Tensor) -> Tensor:
        return torch.sigmoid(self.channel_key(x.mean((2, 3))) + self.channel_query(query.mean((2, 3))))[..., None, None]

    def spatial_gate(self, key: Tensor, query: Tensor) -> Tensor:
        return torch.sigmoid(self.spatial_score(F.relu(self.spatial_query(query) + key)))

    def attend(self, x: Tensor, query: Tensor) -> Tensor:
        spatial = self.spatial_gate(enlarge(self.spatial_key(x), self.grow), query)
        return enlarge(x, self.grow) * (self.channel_gate(x, query) + spatial)


def _stage(block: BlockType, inputs: int, outputs: int, count: int) -> nn.Sequential:
    return nn.Sequential(block(inputs, outputs), *(block(outputs, outputs) for _ in range(count - 1)))


class Decoder(nn.Module):
    def __init__(self, level: int, outputs: int, block: BlockType, sources: Sequence[int], skip: SkipType) -> None:
        super().__init__()
        width, deeper = WIDTHS[level : level + 2]
        self.nearest = ConvNorm(deeper, width // 2, 3)
        self.deconv = ConvNorm(deeper, width // 2, 2, transposed=True)
        self.skips = nn.ModuleDict({str(source): skip(source, level) for source in sources})
        inputs = width + sum(SKIP_WIDTHS[level][source] for source in sources)
        self.blocks = _stage(block, inputs, width, DECODER_BLOCKS[level])
        self.head: nn.Conv2d | nn.ConvTranspose2d = (
            nn.ConvTranspose2d(width, outputs, 2**level, stride=2**level) if level else nn.Conv2d(width, outputs, 1)
        )
        assert self.head.bias is not None
        nn.init.normal_(self.head.weight, std=0.02)
        nn.init.constant_(self.head.bias, -4.0)  # lesions are rare

    def forward(self, deeper: Tensor, encoded: list[Tensor]) -> Tensor:
        query = torch.cat([enlarge(F.relu(self.nearest(deeper)), 2), F.relu(self.deconv(deeper))], 1)
        skips = [skip(encoded[int(source)], query) for source, skip in self.skips.items()]
        features: Tensor = self.blocks(torch.cat([*skips, query], 1))
        return features


class MCAUNet(nn.Module):
    """`skips[L]` lists the encoder levels that feed decoder level L; `attention(encoder, decoder)` makes each skip."""

    def __init__(
        self,
        channels: int,
        outputs: int,
        block: BlockType = ResidualBlock,
        skips: Sequence[Sequence[int]] = ALL_SKIPS,
        attention: SkipType = CoAttentionSkip,
    ) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            _stage(block, inputs, width, count)
            for inputs, width, count in zip((channels, *WIDTHS), WIDTHS, ENCODER_BLOCKS, strict=False)
        )
        self.decoder = nn.ModuleList(Decoder(level, outputs, block, skips[level], attention) for level in range(4))

    def sides(self, padded: Tensor) -> list[Tensor]:
        """`forward` for an input whose sides are multiples of 16."""
        x, encoded = padded, []
        for level, stage in enumerate(self.encoder):
            x = stage(F.max_pool2d(x, 2) if level else x)
            encoded.append(x)
        sides: list[Tensor] = []
        for decoder in reversed(list(self.decoder)):
            assert isinstance(decoder, Decoder)
            x = decoder(x, encoded)
            sides.insert(0, decoder.head(x))
        return sides

    def forward(self, x: Tensor) -> list[Tensor]:
        """Logits of side outputs 1 to 4, each (batch, output, rows, columns). The first is the prediction."""
        return [side[..., : x.shape[-2], : x.shape[-1]] for side in self.sides(pad_input(x))]
