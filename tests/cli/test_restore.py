"""`index` skips the files of deleted references, unless it is given `--restore`."""

import json
import shutil


def test_index_counts_deleted_files_and_restores_them_on_request(cli, short_clips, tmp_path):
    (tmp_path / "videos").mkdir()
    for name in ("film.mp4", "twin.mp4"):
        shutil.copy(short_clips[0], tmp_path / "videos" / name)
    cli("index", "videos")
    reference = json.loads(cli("references", "list", "--json").stdout)
    removal = cli("references", "remove", reference["id"]).stderr
    summary = cli("index", "videos").stderr
    assert cli("references", "list", "--json").stdout == ""
    assert "the one reference of 2 identical files" in removal
    assert "Added 0 references; 0 already in, 0 failed. Skipped 2 files" in summary
    assert "Added 1 reference; 1 already in" in cli("index", "videos", "--restore").stderr
    assert "Skipped" not in cli("index", "videos").stderr
