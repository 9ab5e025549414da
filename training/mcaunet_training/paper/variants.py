"""Every architecture of the paper's tables, by name."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

from mcaunet_training.paper import blocks
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.model.card import Card
from napari_mcaunet.model.network import WIDTHS, Decoder, MCAUNet, Skip, pad_input
from napari_mcaunet.model.prepare import CHANNELS

Builder = Callable[[int, int], nn.Module]


def _skips(feeds: Callable[[int, int], bool]) -> list[list[int]]:
    return [[encoder for encoder in range(4) if feeds(encoder, decoder)] for decoder in range(4)]


SAME_LEVEL = _skips(lambda encoder, decoder: encoder == decoder)

# The paper draws these and does not list them; a number is read as the most levels that feed one decoder.
MAPPINGS = {
    "4": _skips(lambda e, d: True),
    "4-no-up": _skips(lambda e, d: e <= d),
    "3": _skips(lambda e, d: abs(e - d) <= 1),
    "3-no-up": _skips(lambda e, d: d - 2 <= e <= d),
    "2-no-up": _skips(lambda e, d: d - 1 <= e <= d),
    "2-no-down": _skips(lambda e, d: d <= e <= d + 1),
    "1": SAME_LEVEL,
    **{f"from-e{level + 1}": [[level]] * 4 for level in range(4)},
    **{f"to-d{level + 1}": [[0, 1, 2, 3] if d == level else [] for d in range(4)] for level in range(4)},
}


class _OneOutput(nn.Module):
    """A library's network, with our padding and our list of outputs."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor) -> list[Tensor]:
        result = self.network(pad_input(x))
        return [(result[0] if isinstance(result, list) else result)[..., : x.shape[-2], : x.shape[-1]]]


def _from_monai(name: str, channels: int, outputs: int) -> nn.Module:
    try:
        from monai.networks import nets
    except ImportError as error:
        raise UserError(f"{name} comes from MONAI; install napari-mcaunet[baselines].") from error
    if name == "attention-unet":
        network = nets.AttentionUnet(2, channels, outputs, WIDTHS, (2, 2, 2, 2))
        heads = [network.model[-1].conv]
    else:
        network = nets.BasicUNetPlusPlus(2, channels, outputs, (*WIDTHS, WIDTHS[0]), act="relu", norm="batch")
        heads = [network.final_conv_0_4]
        for level in (1, 2, 3):  # computed, but unused without deep supervision
            setattr(network, f"final_conv_0_{level}", nn.Identity())
    for head in heads:
        nn.init.constant_(head.bias, -4.0)  # as MCA-UNet's heads start
    return _OneOutput(network)


def _self_attention_in_decoder(channels: int, outputs: int) -> nn.Module:
    network = MCAUNet(channels, outputs, attention=blocks.SelfAttentionSkip)
    for decoder, width in zip(network.decoder, WIDTHS, strict=False):
        assert isinstance(decoder, Decoder)
        decoder.blocks.append(blocks.SelfAttention(width, width))
    return network


VARIANTS: dict[str, Builder] = {
    "mca-unet": MCAUNet,
    "unet": partial(MCAUNet, block=blocks.plain_block, skips=SAME_LEVEL, attention=Skip),
    "res-unet": partial(MCAUNet, skips=SAME_LEVEL, attention=Skip),
    "multires-unet": partial(MCAUNet, block=blocks.MultiResBlock, skips=SAME_LEVEL, attention=blocks.ResPathSkip),
    "attention-unet": partial(_from_monai, "attention-unet"),
    "unet++": partial(_from_monai, "unet++"),
    "self-spatial": partial(MCAUNet, attention=partial(blocks.SelfAttentionSkip, channel=False)),
    "self-encoder": partial(MCAUNet, attention=blocks.SelfAttentionSkip),
    "self-both": _self_attention_in_decoder,
    "sequential": partial(MCAUNet, attention=blocks.SequentialSkip),
    **{f"skips-{name}": partial(MCAUNet, skips=skips) for name, skips in MAPPINGS.items() if name != "4"},
    **{
        f"plain-skips-{name}": partial(MCAUNet, skips=skips, attention=Skip)
        for name, skips in MAPPINGS.items()
        if name[0].isdigit()
    },
}


def build_network(architecture: str, card: Card) -> nn.Module:
    if architecture not in VARIANTS:
        raise UserError(f"'{architecture}' is no architecture; there are {', '.join(VARIANTS)}.")
    return VARIANTS[architecture](CHANNELS[card.modality], len(card.classes.outputs))
