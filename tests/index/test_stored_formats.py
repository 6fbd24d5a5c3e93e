"""The array names of segments and models are file formats, which no rename may change."""

import numpy as np

from cliptrace.index.array_file import map_arrays
from cliptrace.index.codebooks import load_model, save_model
from cliptrace.index.segment import Fingerprint, Postings, open_segment, write_segment
from cliptrace.index.shipped_model import SHIPPED_MODEL

SEGMENT_DTYPES = {
    "digests": "|S1",
    "first_ticks": "<u4",
    "visual.used": "<u8",
    "visual.ranks": "<u4",
    "visual.starts": "<u4",
    "visual.codes": "<u8",
    "visual.payload": "<u4",
    "audio.used": "<u8",
    "audio.ranks": "<u4",
    "audio.starts": "<u4",
    "audio.codes": "<u8",
    "audio.payload": "<u4",
}
MODEL_ARRAY_NAMES = {
    "visual.mean",
    "visual.projection",
    "visual.centroids",
    "visual.rotation",
    "visual.medians",
    "visual.mirror",
    "audio.mean",
    "audio.projection",
    "audio.centroids",
    "audio.subquantizers",
}


def test_segment_array_names_and_dtypes_are_stable(tmp_path):
    path = tmp_path / "segment"
    visual = Postings(np.uint32([65]), np.uint64([7]), np.uint32([[3, 9]]))
    write_segment(path, {"a": Fingerprint(visual, Postings.from_parts("audio", []))})

    assert {name: array.dtype.str for name, array in map_arrays(path).items()} == SEGMENT_DTYPES
    postings = open_segment(path).lists["visual"].read_word_range(0, 128)
    assert postings.words.tolist() == [65]
    assert postings.codes.tolist() == [7]
    assert postings.payload.tolist() == [[3, 9]]


def test_model_array_names_are_stable(tmp_path):
    save_model(load_model(SHIPPED_MODEL), tmp_path / "model.npz")

    with np.load(tmp_path / "model.npz") as saved, np.load(SHIPPED_MODEL) as shipped:
        assert set(saved) == set(shipped) == MODEL_ARRAY_NAMES
        for name in MODEL_ARRAY_NAMES:
            np.testing.assert_array_equal(saved[name], shipped[name], err_msg=name, strict=True)
