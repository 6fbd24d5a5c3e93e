"""Computes keypoints, descriptors and spectrograms from decoded video and audio."""
