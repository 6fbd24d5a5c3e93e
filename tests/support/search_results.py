"""Search results in a form that can be compared between two ways of searching."""

from dataclasses import replace

from cliptrace import Control, SearchOptions


def search_and_summarize(collection, query, control=None, **filters):
    """Return the summary of all matches of `query`. `filters` are fields of `SearchOptions`."""
    options = replace(SearchOptions(min_score=0), **filters)
    run = collection.search(query, options, control=control or Control())
    return summarize_matches(run.matches)


def summarize_matches(matches):
    """Return the sorted (reference name, query start, query end, reference start, score) tuples."""
    return sorted(
        (
            match.reference.name,
            match.query_start,
            match.query_end,
            match.reference_start,
            round(match.score, 4),
        )
        for match in matches
    )
