"""The input and output records of concept training and detection."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from cliptrace.concepts.choices import IMAGE_MODEL, WORD_MODEL, Features
from cliptrace.core.csv_reader import read_table
from cliptrace.core.errors import InvalidInputError
from cliptrace.core.names import escape_for_storage
from cliptrace.text.spreadsheets import Label

MAX_CONCEPT_CHARS = 100
# A detector is calibrated on references that it was not fitted to, so it needs at least two.
MIN_EXAMPLES = 2


class RuleKind(StrEnum):
    """The relation that a rule states between two concepts."""

    IMPLIES = "implies"
    EXCLUDES = "excludes"


@dataclass(frozen=True)
class Rule:
    """A relation between two concepts, such as car implies vehicle, or indoor excludes outdoor."""

    concept: str
    relation: RuleKind
    other: str


@dataclass(frozen=True)
class TrainingOptions:
    """The features and score refinements with which concept detectors are trained.

    `related_words` lets a query match a concept through words that are semantically close to its
    name. By default, `agreement` is on for the paper's features, which it improves, and off for the
    pretrained ones. The random walk improves neither.
    """

    features: Features = Features.PRETRAINED
    random_walk: bool = False
    agreement: bool | None = None
    related_words: bool = True
    rules: tuple[Rule, ...] = ()

    @property
    def is_agreement_enabled(self) -> bool:
        """The value of `agreement`, or its default for `features`."""
        return self.features != Features.PRETRAINED if self.agreement is None else self.agreement


@dataclass(frozen=True)
class Models:
    """The pretrained models. Each is a Hugging Face name, or a directory with the same files."""

    image: str = IMAGE_MODEL
    words: str = WORD_MODEL


@dataclass(frozen=True)
class Concept:
    """A trained concept, with its counts of positive references (`examples`) and `keyframes`."""

    name: str
    examples: int
    keyframes: int


@dataclass(frozen=True)
class Detection:
    """A concept's probability in a reference, from 0 to 1, and the time of its peak in seconds."""

    concept: str
    score: float
    time: float


@dataclass(frozen=True)
class Trained:
    """The concepts for which detectors were trained, and any warnings."""

    concepts: tuple[Concept, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Detected:
    """The number of references that were scored, and any warnings."""

    references: int
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Extractor:
    """A feature configuration, with an image `model` or a `vocabulary` of float32 visual words."""

    features: Features
    model: str = ""
    vocabulary: bytes = b""

    @cached_property
    def key(self) -> str:
        """The stored hash of this configuration. Features with the same key are comparable."""
        return sha256(f"{self.features} {self.model!a} ".encode() + self.vocabulary).hexdigest()


@dataclass(frozen=True)
class Keyframes:
    """The bytes of (n,) float32 times in seconds and (n, d) float16 features, as stored."""

    times: bytes
    vectors: bytes


@dataclass(frozen=True)
class Example:
    """A training reference's keyframes and labels."""

    keyframes: Keyframes
    labels: tuple[Label, ...]


@dataclass(frozen=True)
class Scores:
    """One concept's float16 score per keyframe of a reference, and the maximum with its time."""

    keyframe_scores: bytes
    max_score: float
    time_s: float


@dataclass(frozen=True)
class TrainedModel:
    """The trained detectors as .npz `arrays`, and each concept's related `terms`."""

    extractor: Extractor
    is_smoothing_enabled: bool
    arrays: bytes
    concepts: tuple[Concept, ...]
    terms: Mapping[str, Mapping[str, float]]


def normalize_concept_name(text: str) -> str:
    """Return `text` in lower case, with underscores and whitespace collapsed to single spaces."""
    name = " ".join(escape_for_storage(text).replace("_", " ").lower().split())
    if len(name) > MAX_CONCEPT_CHARS:
        raise InvalidInputError(
            f"A concept name has {len(name)} characters; the limit is {MAX_CONCEPT_CHARS}."
        )
    return name


def read_rules(path: Path) -> tuple[Rule, ...]:
    """Return the rules in the CSV at `path`, which has the columns concept, relation and other."""
    table = read_table(path, ["concept", "relation", "other"])
    rules = []
    for row in table.rows:
        relation = row.cells["relation"].lower()
        if relation not in set(RuleKind):
            raise table.build_row_error(
                row, f"relation must be implies or excludes, not {relation!r}."
            )
        if empty_columns := [column for column in ("concept", "other") if not row.cells[column]]:
            raise table.build_row_error(row, f"{empty_columns[0]} is empty.")
        rules.append(Rule(row.cells["concept"], RuleKind(relation), row.cells["other"]))
    return tuple(rules)
