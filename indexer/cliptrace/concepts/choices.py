"""The concept defaults that the command line's help shows. Every command imports this module."""

from enum import StrEnum

IMAGE_MODEL = "facebook/dinov2-small"
WORD_MODEL = "Xenova/all-MiniLM-L6-v2"


class Features(StrEnum):
    """The detectors' input features. The two local ones are the paper's, and need no model."""

    PRETRAINED = "pretrained"
    LOCAL = "local"
    LOCAL_COLOUR = "local-colour"
