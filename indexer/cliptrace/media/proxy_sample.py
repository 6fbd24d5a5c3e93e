"""Creation of a short proxy from evenly spaced excerpts of a long one."""

from contextlib import closing
from pathlib import Path

import numpy as np

from cliptrace.media.proxy import Proxy
from cliptrace.media.proxy_writer import ProxyWriter

NEUTRAL_CHROMA = 128
# An excerpt's frames end this early, so that none collides with the next excerpt's first frame.
MARGIN_S = 0.002


def write_proxy_sample(
    source_path: Path, output_path: Path, excerpt_count: int, excerpt_s: float
) -> None:
    """Write `excerpt_count` evenly spaced excerpts of `excerpt_s` seconds as a grayscale proxy.

    A source that is no longer than the excerpts together is copied in full.
    """
    with Proxy(source_path) as proxy:
        step_s = proxy.duration_s / excerpt_count
        excerpt_s = min(excerpt_s, step_s)
        (width, height), audio_track_count = proxy.size, len(proxy.read_audio(0, 0))
        with closing(
            ProxyWriter(output_path, proxy.size if width else None, audio_track_count)
        ) as writer:
            chroma = np.full((height // 2, width), NEUTRAL_CHROMA, np.uint8)
            for index in range(excerpt_count):
                start_s = index * step_s + (step_s - excerpt_s) / 2
                times_s, frames = proxy.read_frames(start_s, start_s + excerpt_s - MARGIN_S)
                writer.write_chunk(
                    (times_s - start_s + index * excerpt_s).tolist(),
                    [np.vstack([frame, chroma]) for frame in frames],
                    proxy.read_audio(start_s, start_s + excerpt_s),
                )
            writer.finalize_file(excerpt_count * excerpt_s)
