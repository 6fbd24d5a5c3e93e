from support.collection_checks import get_reference_by_name
from support.corruption import flip_bit


def test_backup_reports_a_damaged_proxy_and_exits_with_status_1(cli, collection):
    flip_bit(collection.proxy(get_reference_by_name(collection, "film2.mp4").id))
    assert "film2.mp4" in cli("backup", "copy", status=1).stderr
    assert "film2.mp4" in cli("check", "--data", "copy", status=1).stdout
    assert "film3.mp4" in cli("references", "list", "--data", "copy").stdout
