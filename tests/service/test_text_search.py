from importlib.util import find_spec

import pytest

from cliptrace.text.subtitles import MAX_BYTES


def test_uploaded_subtitles_can_be_searched_listed_and_deleted(admin):
    reference = admin.list_items("/v1/references")[1]
    route = f"/v1/references/{reference['id']}"
    content = "\ufeff1\r\n00:00:04,500 --> 00:00:06,000\r\nThe <b>éléphants</b> swim\r\n"
    assert admin.put(f"{route}/subtitles/en", content=content.encode()).status_code == 204
    for invalid_content, status in ((b"\xff", 422), (b"words", 422), (b" " * (MAX_BYTES + 1), 413)):
        assert admin.put(f"{route}/subtitles/en", content=invalid_content).status_code == status
    assert admin.put("/v1/references/absent/subtitles/en", content=content).status_code == 404

    search_fields = {"score": 1, "snippet": "The éléphants swim", "time": 4.5}
    assert admin.list_items("/v1/references", q='an "elephant* swimming') == [
        reference | search_fields
    ]
    assert admin.list_items("/v1/references", q=" ") == admin.list_items("/v1/references")
    assert admin.get("/v1/references", params={"q": "a" * 1001}).status_code == 422
    cues = [{"time": 4.5, "text": search_fields["snippet"]}]
    transcript = {"source": "upload/en", "kind": "subtitles", "cues": cues}
    assert admin.get(f"{route}/transcripts").json() == {"items": [transcript]}

    assert [admin.delete(f"{route}/subtitles/en").status_code for _ in range(2)] == [204, 404]
    assert admin.list_items("/v1/references", q="elephant") == []


def test_transcription_runs_as_a_job_or_reports_the_missing_extra(admin):
    response = admin.post("/v1/transcriptions", json={"references": []})
    if find_spec("faster_whisper"):
        result = admin.wait_for_job(response)["result"]
        assert result == {"references": 0, "with_speech": 0, "warnings": []}
    else:
        assert (response.status_code, response.json()["code"]) == (501, "model_unavailable")


@pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs cliptrace[concepts]")
def test_concepts_are_trained_and_detected_as_jobs(admin):
    labels = [{"reference": f"film{n}", "concept": "ab"[n % 2] + "/zorb"} for n in range(4)]
    options = {"features": "local", "related_words": False}
    reversed_interval = {"labels": [labels[0] | {"start": 5, "end": 1}]}
    assert admin.post("/v1/concepts/train", json=reversed_interval).status_code == 422
    training = admin.post("/v1/concepts/train", json={"labels": labels, "options": options})
    concepts = admin.wait_for_job(training)["result"]["concepts"]
    assert [(item["name"], item["examples"]) for item in concepts] == [("a/zorb", 2), ("b/zorb", 2)]
    assert admin.get("/v1/concepts").json() == {"items": concepts}
    assert admin.wait_for_job(admin.post("/v1/concepts/detect"))["result"]["references"] == 4

    best, *others = admin.list_items("/v1/concepts/references", concept="a/zorb", limit=3)
    assert len(others) == 3
    detections = admin.get(f"/v1/references/{best['id']}/concepts").json()["items"]
    assert {"concept": "a/zorb", "score": best["score"], "time": best["time"]} in detections
    assert admin.get("/v1/concepts/references", params={"concept": "c"}).status_code == 404
