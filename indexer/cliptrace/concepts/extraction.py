"""Selects a proxy's keyframes, and computes a feature vector for each."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from cliptrace.concepts import dinov2, local_features
from cliptrace.concepts.choices import Features
from cliptrace.concepts.records import Extractor, Keyframes
from cliptrace.core.arrays import Array
from cliptrace.core.errors import DamagedDataError
from cliptrace.media import Proxy

# A keyframe is selected when the image has changed, within these bounds on the gap to the last one.
# Smaller gaps cover shorter shots, and cost proportionally more time.
MIN_GAP_S, MAX_GAP_S = 2.0, 10.0
# The mean absolute difference of two thumbnails, in 8-bit levels, that counts as a change.
MIN_CHANGE = 20.0
# A frame with a smaller range of 8-bit levels is blank, such as a fade between two shots.
BLANK_RANGE = 12
# The vocabulary is trained on at most this many references, and this many keyframes of each.
VOCABULARY_REFERENCES, VOCABULARY_KEYFRAMES = 200, 2
_SAMPLING_PERIOD_S = 0.5
_THUMBNAIL_SIZE = (16, 9)


def iterate_keyframes(proxy: Proxy) -> Iterator[tuple[float, Array]]:
    """Yield the time in seconds and the uint8 (h, w, 3) RGB image of each keyframe of `proxy`.

    A video that is blank throughout yields its first frame.
    """
    first_frame, last_thumbnail, last_time_s = None, None, 0.0
    for time_s, rgb in proxy.iterate_rgb_frames(_SAMPLING_PERIOD_S):
        first_frame = first_frame or (time_s, rgb)
        if (last_thumbnail is not None and time_s - last_time_s < MIN_GAP_S) or np.ptp(
            rgb
        ) < BLANK_RANGE:
            continue
        thumbnail = cv2.resize(rgb, _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA).astype(
            np.float32
        )
        if (
            last_thumbnail is None
            or time_s - last_time_s >= MAX_GAP_S
            or abs(thumbnail - last_thumbnail).mean() >= MIN_CHANGE
        ):
            last_thumbnail, last_time_s = thumbnail, time_s
            yield time_s, rgb
    if first_frame and last_thumbnail is None:
        yield first_frame


def extract_keyframe_features(
    path: Path, extractor: Extractor, progress: Callable[[float], None]
) -> Keyframes:
    """Return the times and feature vectors of the keyframes of the proxy at `path`."""
    compute_features = _create_feature_function(extractor)
    times_s, vectors = [], []
    with Proxy(path) as proxy:
        for time_s, rgb in iterate_keyframes(proxy):
            times_s.append(time_s)
            vectors.append(compute_features(rgb).astype(np.float16))
            progress(time_s / max(proxy.duration_s, time_s, 1))
    if not vectors:
        raise DamagedDataError("The reference's proxy has no video frames.")
    return Keyframes(np.array(times_s, np.float32).tobytes(), np.array(vectors).tobytes())


def train_vocabulary(paths: Sequence[Path], progress: Callable[[float], None]) -> bytes:
    """Return the float32 bytes of a visual vocabulary trained on the proxies at `paths`."""
    sampled_paths = paths[:: -(-len(paths) // VOCABULARY_REFERENCES)]
    frame_descriptors = []
    for index, path in enumerate(sampled_paths):
        with Proxy(path) as proxy:
            keyframes = islice(iterate_keyframes(proxy), VOCABULARY_KEYFRAMES)
            frame_descriptors += [local_features.compute_descriptors(rgb) for _, rgb in keyframes]
        progress(index / len(sampled_paths))
    return local_features.train_vocabulary(
        [np.concatenate(descriptors) for descriptors in zip(*frame_descriptors, strict=True)]
    ).tobytes()


def _create_feature_function(extractor: Extractor) -> Callable[[Array], Array]:
    """Return the function that maps an RGB frame to its feature vector under `extractor`."""
    if extractor.features == Features.PRETRAINED:
        return dinov2.load_model(extractor.model).embed_frame
    shape = (
        local_features.KEYPOINT_TYPE_COUNT,
        local_features.WORD_COUNT,
        local_features.DESCRIPTOR_LENGTH,
    )
    vocabulary = np.frombuffer(extractor.vocabulary, np.float32).reshape(shape)

    def compute_word_histogram(rgb: Array) -> Array:
        return local_features.compute_bag_of_words(
            local_features.compute_descriptors(rgb), vocabulary
        )

    if extractor.features == Features.LOCAL:
        return compute_word_histogram
    return lambda rgb: np.concatenate(
        [compute_word_histogram(rgb), local_features.compute_color_moments(rgb)]
    )
