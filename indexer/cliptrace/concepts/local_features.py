"""The paper's features (section 1.1): a bag of visual words, and color moments on a grid."""

from collections.abc import Sequence

import cv2
import numpy as np

from cliptrace.core.arrays import Array

# One vocabulary per keypoint type: blobs (difference of Gaussians) and Harris corners.
KEYPOINT_TYPE_COUNT, WORD_COUNT, DESCRIPTOR_LENGTH = 2, 500, 128
BAG_LENGTH = KEYPOINT_TYPE_COUNT * WORD_COUNT
GRID_SIZE = 5
# Per keypoint type and frame. Extraction time is proportional to it.
MAX_KEYPOINTS = 300
# Both are below OpenCV's defaults, so that a small, blurry proxy frame still has keypoints.
MIN_BLOB_CONTRAST, MIN_CORNER_QUALITY = 0.02, 0.001
_CORNER_GAP_PIXELS, _CORNER_PATCH_PIXELS = 4, 5


def compute_descriptors(rgb: Array) -> list[Array]:
    """Return, for each keypoint type, the float32 (n, 128) RootSIFT descriptors of `rgb`."""
    gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    sift = cv2.SIFT.create(MAX_KEYPOINTS, contrastThreshold=MIN_BLOB_CONTRAST)
    harris = cv2.GFTTDetector.create(
        MAX_KEYPOINTS, MIN_CORNER_QUALITY, _CORNER_GAP_PIXELS, _CORNER_PATCH_PIXELS, True
    )
    corners = [
        cv2.KeyPoint(corner.pt[0], corner.pt[1], corner.size, 0) for corner in harris.detect(gray)
    ]
    descriptors_by_type = [
        sift.detectAndCompute(gray, None)[1],
        sift.compute(gray, corners)[1] if corners else None,
    ]
    return [
        _apply_hellinger_normalization(
            np.zeros((0, DESCRIPTOR_LENGTH), np.float32) if descriptors is None else descriptors
        )
        for descriptors in descriptors_by_type
    ]


def train_vocabulary(samples: Sequence[Array]) -> Array:
    """Return float32 (keypoint types, words, 128) centroids, from each type's descriptor sample."""
    from sklearn.cluster import MiniBatchKMeans

    vocabulary = np.zeros((KEYPOINT_TYPE_COUNT, WORD_COUNT, DESCRIPTOR_LENGTH), np.float32)
    for words, sample in zip(vocabulary, samples, strict=True):
        if len(sample) <= WORD_COUNT:
            words[: len(sample)] = sample
        else:
            kmeans = MiniBatchKMeans(
                WORD_COUNT, init="random", n_init=1, max_iter=10, random_state=0
            )
            words[:] = kmeans.fit(sample).cluster_centers_
    return vocabulary


def compute_bag_of_words(descriptors_by_type: Sequence[Array], vocabulary: Array) -> Array:
    """Return the (1000,) square roots of the visual words' frequencies.

    The Euclidean distance between two such vectors is proportional to the Hellinger distance.
    """
    counts = [
        np.bincount(
            (descriptors @ words.T - np.square(words).sum(1) / 2).argmax(1), minlength=WORD_COUNT
        )
        for descriptors, words in zip(descriptors_by_type, vocabulary, strict=True)
    ]
    return _apply_hellinger_normalization(np.array(counts, np.float32)).ravel()


def compute_color_moments(rgb: Array) -> Array:
    """Return the (225,) Lab color moments of the grid cells of the image `rgb`.

    Each channel of each cell has three moments: the mean, the standard deviation, and the cube root
    of the third central moment.
    """
    height, width = (max(side // GRID_SIZE, 1) for side in rgb.shape[:2])
    resized = cv2.resize(rgb, (GRID_SIZE * width, GRID_SIZE * height), interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(resized.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    cells = lab.reshape(GRID_SIZE, height, GRID_SIZE, width, 3).transpose(0, 2, 4, 1, 3)
    cells = cells.reshape(GRID_SIZE * GRID_SIZE * 3, -1)
    centered = cells - cells.mean(1, keepdims=True)
    squares = np.square(centered)
    moments = cells.mean(1), np.sqrt(squares.mean(1)), np.cbrt((squares * centered).mean(1))
    return np.concatenate(moments)


def _apply_hellinger_normalization(rows: Array) -> Array:
    """Return the square roots of the L1-normalized `rows`."""
    result: Array = np.sqrt(rows / np.maximum(rows.sum(1, keepdims=True), 1))
    return result
