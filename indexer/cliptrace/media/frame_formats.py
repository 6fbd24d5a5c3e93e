"""Conversion of decoded frames to formats that swscale and NumPy accept."""

from functools import cache

import av
from av.audio.frame import AudioFrame
from av.audio.resampler import AudioResampler
from av.video.frame import VideoFrame

from cliptrace.media.resources import raise_if_ffmpeg_exhausted

# Matrix coefficients of ITU-T H.273. swscale rejects all others, such as YCgCo and ICtCp.
SUPPORTED_COLOR_MATRICES = frozenset({0, 1, 2, 4, 5, 6, 7, 9})
BT709_MATRIX = 1
# PyAV cannot make an array of these.
INT64_SAMPLE_FORMATS = frozenset({"s64", "s64p"})

# The sample rate in Hz, the sample format and the channel layout.
AudioFormat = tuple[int, str, str]


def normalize_color_matrix(frame: VideoFrame) -> None:
    """Retag an unsupported color matrix of `frame` as BT.709.

    Every matrix has luma in its first plane, so only hues are affected.
    """
    if frame.colorspace not in SUPPORTED_COLOR_MATRICES:
        frame.colorspace = BT709_MATRIX


@cache
def is_pixel_format_supported(name: str) -> bool:
    """Return whether swscale can convert the pixel format `name` to YUV 4:2:0."""
    try:
        VideoFrame(16, 16, name).reformat(8, 8, "yuv420p", threads=1)
    except av.FFmpegError as error:
        raise_if_ffmpeg_exhausted(error)
        return False
    return True


def get_audio_format(frame: AudioFrame) -> AudioFormat:
    """Return the properties that must be equal for audio frames to be concatenated."""
    return frame.sample_rate, frame.format.name, frame.layout.name


def convert_to_float(frame: AudioFrame) -> AudioFrame:
    """Return `frame` with packed 32-bit floating-point samples."""
    (converted,) = AudioResampler("flt", threads=1).resample(frame)
    return converted
