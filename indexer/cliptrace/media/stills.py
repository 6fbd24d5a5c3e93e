"""Extraction of single proxy frames as color JPEG images, for reports."""

from pathlib import Path

import cv2

from cliptrace.core.still_frames import Still
from cliptrace.media.proxy import Proxy

JPEG_QUALITY = 85


def extract_still(proxy_path: Path, time_s: float) -> Still:
    """Return the frame nearest to `time_s` as a JPEG image. The proxy must have video."""
    with Proxy(proxy_path) as proxy:
        frame_time_s, image = proxy.read_nearest_bgr_frame(time_s)
    height, width, _ = image.shape
    _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return Still(frame_time_s, width, height, jpeg.tobytes())
