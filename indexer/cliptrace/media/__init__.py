"""Media decoding, and proxy writing and reading. This is the only package that imports PyAV."""

from cliptrace.media.chunks import AUDIO_RATE_HZ, PROXY_SAMPLING, Chunk, FrameSampling
from cliptrace.media.decoding import MediaDecoder, decode_media
from cliptrace.media.proxy import Proxy

__all__ = [
    "AUDIO_RATE_HZ",
    "PROXY_SAMPLING",
    "Chunk",
    "FrameSampling",
    "MediaDecoder",
    "Proxy",
    "decode_media",
]
