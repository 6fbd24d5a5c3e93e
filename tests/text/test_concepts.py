import json
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from cliptrace.cli import app
from cliptrace.concepts import context
from cliptrace.concepts.choices import Features
from cliptrace.concepts.records import Example, Keyframes, Models, Rule, RuleKind, TrainingOptions
from cliptrace.core.errors import InvalidInputError, ModelUnavailableError, NotFoundError
from cliptrace.core.records import Details
from cliptrace.text.spreadsheets import Label
from support.footage import ClipSpec, write_clips

requires_concepts_extra = pytest.mark.skipif(
    not all(map(find_spec, ("sklearn", "onnxruntime"))), reason="needs cliptrace[concepts]"
)
OFFLINE_OPTIONS = TrainingOptions(Features.LOCAL_COLOUR, related_words=False)


def test_context_similarity_matches_equations_2_and_3():
    occurrences = np.array([[1, 1, 0], [1, 1, 0], [1, 0, 0], [1, 0, 1], *[[0, 0, 0]] * 4], bool)
    distances = np.array([np.log(4 / 2) / np.log(8 / 2), np.log(4 / 1) / np.log(8 / 1)])
    a, b = np.exp(-distances / distances.mean())
    assert context.compute_context_similarity(occurrences) == pytest.approx(
        np.array([[1, a, b], [a, 1, 0], [b, 0, 1]])
    )


def test_the_random_walk_is_the_fixed_point_of_equation_1_with_rules_applied():
    rules = [Rule("Car", RuleKind.IMPLIES, "vehicle"), Rule("room", RuleKind.EXCLUDES, "car")]
    strengths = context.apply_rules(0.3 + 0.7 * np.eye(3), ["car", "vehicle", "room"], rules)
    assert strengths.tolist() == [[1, 1, 0], [0.3, 1, 0.3], [0, 0.3, 1]]
    transitions, weight = strengths / strengths.sum(1, keepdims=True), context.RANDOM_WALK_WEIGHT
    scores = initial = np.array([0.9, 0.1, 0.4])
    for _ in range(50):
        scores = weight * scores @ transitions + (1 - weight) * initial
    assert initial @ context.compute_random_walk_matrix(strengths) == pytest.approx(scores)


def test_agreement_uses_the_three_nearest_concepts_only():
    strengths = np.eye(6)
    strengths[1:5, 0] = 0.1, 0.2, 0.3, 0.5
    fusion = context.compute_agreement_matrix(strengths)
    assert fusion[:, 0] == pytest.approx([0.8, 0, 0.04, 0.06, 0.1, 0])
    assert fusion[:, 5].tolist() == [0, 0, 0, 0, 0, 1]


@requires_concepts_extra
def test_scores_are_smoothed_towards_references_with_similar_text():
    from cliptrace.concepts.smoothing import smooth_scores

    scores = {1: {"dog": 0.0}, 2: {"dog": 0.9}, 3: {"dog": 0.2}}
    smoothed = smooth_scores(scores, {1: "my pet", 2: "my pet", 3: "tax"})
    assert [smoothed[number]["dog"] for number in scores] == pytest.approx([0.3, 0.6, 0.2])


@requires_concepts_extra
def test_stored_detectors_are_calibrated_on_new_references():
    from cliptrace.concepts import detectors, training

    random = np.random.default_rng(0)

    def draw_samples(count):
        is_positive = random.random(count) < 0.3
        return is_positive, (random.normal(size=(count, 4)) + is_positive[:, None]).astype(
            np.float16
        )

    examples = {
        number: Example(
            Keyframes(bytes(4), vector.tobytes()), (Label("", "a" if is_shown else "b"),)
        )
        for number, (is_shown, vector) in enumerate(zip(*draw_samples(400), strict=True))
    }
    trained, trained_concepts = training.train_detectors(
        ["a", "absent"], examples, {}, TrainingOptions()
    )
    assert [concept.name for concept in trained_concepts] == ["a"]
    is_positive, vectors = draw_samples(4000)
    scores = detectors.load_detectors(trained.to_bytes()).score_vectors(vectors)[:, 0]
    for in_bin in (scores < 0.2, (scores >= 0.2) & (scores < 0.6), scores >= 0.6):
        assert scores[in_bin].mean() == pytest.approx(is_positive[in_bin].mean(), abs=0.1)
    assert is_positive[scores >= 0.6].mean() > 0.7


@requires_concepts_extra
def test_an_interval_labels_its_keyframes_or_else_the_preceding_one():
    from cliptrace.concepts.training import label_keyframes

    labels = [Label("", "a", 4, 20), Label("", "b", 11, 12), Label("", "c")]
    is_positive = label_keyframes(np.array([0, 5, 10, 20]), labels, ["a", "b", "c"])
    assert is_positive.T.tolist() == [[0, 1, 1, 0], [0, 0, 1, 0], [1, 1, 1, 1]]


def apply_fence_style(rgb, _time_s):
    return np.where((np.indices(rgb.shape[:2]) // 12).sum(0)[..., None] % 2, rgb // 4, 230).astype(
        "u1"
    )


def apply_sunset_style(rgb, _time_s):
    return (cv2.blur(rgb, (25, 25)) * (1, 0.4, 0.1)).astype("u1")


@pytest.fixture(scope="module")
def scene_directory(tmp_path_factory):
    """Three clips in each visual style, and one that changes from the first to the second."""
    directory = tmp_path_factory.mktemp("scenes")
    for seed in range(6):
        clips = [ClipSpec(seed, 1, edit=(apply_fence_style, apply_sunset_style)[seed % 2])]
        write_clips(directory / f"{('fence', 'sunset')[seed % 2]}{seed}.mp4", clips, audio=False)
    write_clips(
        directory / "new.mp4",
        [ClipSpec(7, 3, edit=apply_fence_style), ClipSpec(8, 2, edit=apply_sunset_style)],
        audio=False,
    )
    return directory


@pytest.fixture
def tagged_collection(empty_collection, scene_directory):
    for added in empty_collection.add_all(scene_directory):
        if added.path.stem != "new":
            rare = ("rare",) * (added.path.stem == "fence0")
            empty_collection.edit(
                added.reference.id, Details(tags=(added.path.stem[:-1].title(), *rare))
            )
    return empty_collection


def assert_sunset_is_found(collection, query):
    item = next(item for item in collection.find(query).items if item.name == "new.mp4")
    assert (item.snippet, item.time) == ("sunset", pytest.approx(3.3, abs=0.4))
    best = [item.name[:3] for item in collection.concepts.showing("sunset", limit=4).items]
    assert sorted(best) == ["new", "sun", "sun", "sun"]


@requires_concepts_extra
def test_concepts_are_trained_from_tags_detected_once_and_found(tagged_collection, tmp_path):
    concepts = tagged_collection.concepts
    with pytest.raises(InvalidInputError, match="No concepts"):
        concepts.detect()
    trained = concepts.train(None, OFFLINE_OPTIONS)
    assert [(c.name, c.examples) for c in trained.concepts] == [("fence", 3), ("sunset", 3)]
    assert "rare" in trained.warnings[0]
    assert [concepts.detect().references for _ in range(2)] == [7, 0]
    assert_sunset_is_found(tagged_collection, "a clip of sunsets")

    with pytest.raises(NotFoundError, match="absent"):
        concepts.train([Label("absent", "x")], OFFLINE_OPTIONS)
    with pytest.raises(InvalidInputError, match="past its end"):
        concepts.train([Label("new", "x", 60)], OFFLINE_OPTIONS)
    with pytest.raises(ModelUnavailableError, match=r"has no config\.json"):
        concepts.train(models=Models(image=str(tmp_path)))
    assert concepts.listed() == list(trained.concepts)

    labels = [Label(f"fence{n}", "grid") for n in (0, 2)] + [
        Label(f"sunset{n}", "") for n in (1, 3)
    ]
    concepts.train(labels, TrainingOptions(Features.LOCAL, True, True, related_words=False))
    assert concepts.detect().references == 7
    assert [concept.name for concept in concepts.listed()] == ["grid"]
    assert "new.mp4" not in [item.name for item in tagged_collection.find("sunset").items]


@pytest.mark.models
def test_a_concept_detected_by_pretrained_models_is_found_by_a_related_word(tagged_collection):
    tagged_collection.concepts.train()
    tagged_collection.concepts.detect()
    assert_sunset_is_found(tagged_collection, "sunrise")


@requires_concepts_extra
def test_the_commands_train_from_spreadsheets_detect_and_list(
    tagged_collection, executor, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        "cliptrace.execution.local.executor.LocalExecutor", lambda *_, **__: executor
    )

    def run_command(*arguments):
        command = [
            "concepts",
            *map(str, arguments),
            "--data",
            str(tagged_collection.directory.root),
        ]
        return CliRunner().invoke(app, command)

    labels, rules = tmp_path / "labels.csv", tmp_path / "rules.csv"
    labels.write_text("file,concept\nfence0,grid\nfence2,grid\nsunset1,dusk\nsunset3,dusk\n")
    train = "train", labels, "--features=local-colour", "--no-related-words", "--rules", rules
    rules.write_text("concept,relation,other\ngrid,hates,dusk\n")
    assert "line 2: relation must be" in run_command(*train).stderr
    rules.write_text("concept,relation,other\ngrid,Excludes,dusk\nGrid,implies,fense\n")
    diagnostics = run_command(*train).stderr
    assert "Trained 2 concepts" in diagnostics
    assert diagnostics.count("no effect") == 1 and "about 'fense'" in diagnostics
    assert "Scored 7 references" in run_command("detect").stderr
    assert run_command("list").stdout.split()[3::3] == ["dusk", "grid"]
    best = json.loads(run_command("list", "grid", "--limit=1", "--json").stdout)
    assert not best["name"].startswith("sunset")
    assert "grid" in run_command("list", "--reference", best["id"]).stdout
