"""Detects and describes keypoints in frames."""
