"""The array names of a quality payload are a stored format, which no rename may change."""

import io

import numpy as np

from cliptrace.core.quality import QualityMeasurement

STORED_ARRAYS = {
    "damage_times_s": [0],
    "stream_counts": [1],
    "frame_rate_hz": 25.0,
    "is_deblocked": True,
    "frame_times_s": [4],
    "active_sizes": [5],
    "video_spectra_db": [6],
    "blockiness": [7],
    "thumbnails": [8],
    "saturations": [9],
    "audio_spectra_db": [10],
    "stereo_widths_db": [11],
    "envelope_db": [12],
    "is_blank": [13],
}


def test_payload_array_names_are_stable():
    np.savez(payload := io.BytesIO(), **STORED_ARRAYS)

    measurement = QualityMeasurement.from_bytes(payload.getvalue())

    assert np.isscalar(measurement.frame_rate_hz) and np.isscalar(measurement.is_deblocked)
    with np.load(io.BytesIO(measurement.to_bytes())) as arrays:
        assert {name: array.tolist() for name, array in arrays.items()} == STORED_ARRAYS
