"""The table distinguishes a query without a match from one that could not be compared."""

from support.footage import write_video


def test_search_table_reports_a_query_without_the_modality_as_not_searched(
    cli, data_directory, tmp_path
):
    silent = write_video(tmp_path / "silent.mp4", 80, 2, audio=False)
    assert "no match" in cli("search", silent).stdout
    result = cli("search", silent, "--modality", "audio")
    assert "not searched" in result.stdout
    assert "the query has no audio" in result.stderr
