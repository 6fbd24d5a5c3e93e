"""Routes that train concept detectors and list their detections."""
