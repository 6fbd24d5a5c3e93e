"""Resolving the names in a spreadsheet, and applying its rows."""

import random
from itertools import product

import pytest

from cliptrace import Details
from cliptrace.catalog import name_resolution, references, tables
from cliptrace.core.errors import InvalidInputError, NotFoundError
from cliptrace.operations import transcripts
from cliptrace.text.spreadsheets import Description
from support.collection_checks import get_reference_by_name


def find_ids_by_scan(paths, name):
    """Return the ids that `name` matches, by comparing it with the end of every path."""
    for normalize in (str, str.casefold):
        if ids := {
            reference_id
            for path, reference_id in paths.items()
            for spelling in (path, path.removesuffix(".mp4"))
            if normalize(spelling).endswith(normalize(f"/{name}"))
        }:
            return ids
    return set()


@pytest.mark.parametrize("seed", range(3))
def test_trie_lookup_equals_a_linear_scan(collection, seed):
    generator = random.Random(seed)
    ids = [reference.id for reference in collection.references().items]
    candidates = ["/" + "/".join(parts) + ".mp4" for parts in product("aAb", repeat=3)]
    paths = {path: generator.choice(ids) for path in generator.sample(candidates, 8)}
    with collection.catalog.begin_write() as connection:
        for path, reference_id in paths.items():
            row = {"path": path.encode(), "reference_id": reference_id, "stamp": "1 2 3"}
            connection.execute(tables.sources.insert(), row)
        resolver = name_resolution.NameResolver(connection)
    for length, suffix in product((1, 2, 3, 4), ("", ".mp4")):
        for parts in product("aAbB", repeat=length):
            name = "/".join(parts) + suffix
            expected = find_ids_by_scan(paths, name)
            if len(expected) == 1:
                assert {resolver.resolve_name(name)} == expected
            else:
                with pytest.raises(InvalidInputError if expected else NotFoundError):
                    resolver.resolve_name(name)


def test_names_are_resolved_outside_the_write_lock(collection, monkeypatch):
    resolve_name, lock_states = name_resolution.NameResolver.resolve_name, []

    def record_lock_state(resolver, name):
        lock_states.append(collection.catalog._writer_lock.locked())
        return resolve_name(resolver, name)

    monkeypatch.setattr(name_resolution.NameResolver, "resolve_name", record_lock_state)
    rows = [Description("row 2", name, Details("Title")) for name in ("film0", "absent")]
    assert collection.words.describe(rows) == ["row 2: No reference is named 'absent'."]
    assert lock_states == [False, False]
    assert get_reference_by_name(collection, "film0.mp4").title == "Title"


def test_the_write_lock_is_released_at_the_deadline(collection, monkeypatch):
    update_details, transactions = references.update_details, []

    def record_transaction(connection, *arguments):
        transactions.append(connection.get_transaction())
        update_details(connection, *arguments)

    monkeypatch.setattr(references, "update_details", record_transaction)
    monkeypatch.setattr(transcripts, "_TRANSACTION_S", 0)
    rows = [Description("row", name, Details("Title")) for name in ("film0", "film1")]
    assert collection.words.describe(rows) == []
    assert len(set(transactions)) == 2
