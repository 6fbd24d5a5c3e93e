"""Trains visual concept detectors from labeled references, and ranks references by their scores.

`choices`, `records`, `ranking` and `tasks` import quickly. The other modules load only in workers,
and need `cliptrace[concepts]`.
"""
