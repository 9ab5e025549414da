"""imagecodecs as a pydicom decoder plug-in, for the compressions that Pillow lacks or decodes slowly."""

from typing import Any

import imagecodecs
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.pixels import get_decoder, pixel_array

_DECODERS = {
    uid.JPEGExtended12Bit: "jpeg8_decode",
    uid.JPEGLossless: "jpeg8_decode",
    uid.JPEGLosslessSV1: "jpeg8_decode",
    uid.JPEGLSLossless: "jpegls_decode",
    uid.JPEGLSNearLossless: "jpegls_decode",
    uid.JPEG2000Lossless: "jpeg2k_decode",
    uid.JPEG2000: "jpeg2k_decode",
    uid.HTJ2KLossless: "jpeg2k_decode",
    uid.HTJ2KLosslessRPCL: "jpeg2k_decode",
    uid.HTJ2K: "jpeg2k_decode",
}
DECODER_DEPENDENCIES = dict.fromkeys(_DECODERS, ("imagecodecs",))
_PLUGIN = "napari-mcaunet"


def is_available(syntax: str) -> bool:
    return syntax in _DECODERS


def decode_frame(source: bytes, runner: Any) -> bytes:
    name, options = _DECODERS[runner.transfer_syntax], {}
    if name == "jpeg8_decode" and runner.samples_per_pixel == 3:  # pydicom converts the colours itself
        options = {"colorspace": "RGB", "outcolorspace": "RGB"}
    frame = getattr(imagecodecs, name)(source, **options)
    runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", 8 * frame.itemsize)
    return bytes(frame.tobytes())


def _register() -> None:
    for syntax in _DECODERS:
        get_decoder(syntax).add_plugin(_PLUGIN, (__name__, decode_frame.__name__))


def decode(dataset: Dataset, index: int) -> NDArray[Any]:
    """The stored values of one frame, with colour as RGB."""
    syntax = dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
    return pixel_array(dataset, index=index, decoding_plugin=_PLUGIN if syntax in _DECODERS else "")


_register()
