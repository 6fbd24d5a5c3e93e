"""The path of the shipped codebooks. A data directory keeps its own copy of its model."""

from pathlib import Path

SHIPPED_MODEL = Path(__file__).with_name("shipped.npz")
