"""Clusters the copies of each video into a group, and ranks them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from cliptrace.core.intervals import TimeMap
from cliptrace.core.records import Reference
from cliptrace.core.search_options import Modality
from cliptrace.postprocessing.duplicates.pairs import (
    build_file,
    get_file_sort_key,
    get_pair_sort_key,
    list_files,
)
from cliptrace.postprocessing.duplicates.ranking import (
    Copy,
    MeasurementLoader,
    Ranking,
    rank_copies,
)
from cliptrace.postprocessing.duplicates.records import Group, Pair, Relation


def build_groups(
    references: Mapping[str, Reference], pairs: Sequence[Pair], load_measurement: MeasurementLoader
) -> tuple[tuple[Group, ...], set[str]]:
    """Return the ranked groups of copies, and the digests that need a new measurement.

    A digest is included if a deblocked measurement could change its group's ranking.
    """
    references_by_id = {reference.id: reference for reference in references.values()}
    groups, uncertain = [], set[str]()
    for time_maps in _cluster_copies(pairs):
        copies = [
            Copy(
                build_file(references_by_id[reference_id]),
                references_by_id[reference_id].digest,
                time_map,
            )
            for reference_id, time_map in time_maps.items()
        ]
        copies.sort(key=lambda copy: get_file_sort_key(copy.file))
        files = sorted(
            (
                file
                for reference_id in time_maps
                for file in list_files(references_by_id[reference_id])
            ),
            key=get_file_sort_key,
        )
        if len(copies) > 1:
            ranking = rank_copies(copies, load_measurement)
        else:
            ranking = Ranking(None, "The files have the same bytes. Keep any one of them.")
        files.sort(key=lambda file: file != ranking.best)
        groups.append(Group(tuple(files), ranking.best, ranking.reason))
        uncertain |= ranking.uncertain_digests
    return tuple(sorted(groups, key=lambda group: get_file_sort_key(group.files[0]))), uncertain


def _cluster_copies(pairs: Sequence[Pair]) -> list[dict[str, TimeMap]]:
    """Cluster the references that `identical_file` and `same_video` pairs connect.

    Each cluster maps a reference id to the time map from a common member's timeline to that
    reference's timeline. The two references of a `variant` pair are never in one cluster, even if a
    silent copy is `same_video` with both.
    """
    variants = defaultdict(set)
    for pair in pairs:
        if pair.relation is Relation.VARIANT:
            variants[pair.first.id].add(pair.second.id)
            variants[pair.second.id].add(pair.first.id)
    links = [
        pair for pair in pairs if pair.relation in (Relation.IDENTICAL_FILE, Relation.SAME_VIDEO)
    ]
    links.sort(key=lambda pair: (pair.modality is not Modality.BOTH, get_pair_sort_key(pair)))
    clusters: dict[str, dict[str, TimeMap]] = {}
    for pair in links:
        first, second = (
            clusters.setdefault(file.id, {file.id: TimeMap(0)})
            for file in (pair.first, pair.second)
        )
        if first is second or any(
            not variants[reference_id].isdisjoint(first) for reference_id in second
        ):
            continue
        part = max(pair.parts, key=lambda part: part.first_end - part.first_start)
        speed = (part.second_end - part.second_start) / (part.first_end - part.first_start)
        link = TimeMap.from_point(part.first_start, part.second_start, speed)
        to_second = _compose_time_maps(
            first[pair.first.id], link, second[pair.second.id].compute_inverse()
        )
        first |= {
            reference_id: _compose_time_maps(to_second, time_map)
            for reference_id, time_map in second.items()
        }
        clusters |= dict.fromkeys(second, first)
    identical_ids = {pair.first.id for pair in links if pair.relation is Relation.IDENTICAL_FILE}
    distinct = {id(cluster): cluster for cluster in clusters.values()}.values()
    return [
        cluster for cluster in distinct if len(cluster) > 1 or not identical_ids.isdisjoint(cluster)
    ]


def _compose_time_maps(*time_maps: TimeMap) -> TimeMap:
    """Return the map that applies `time_maps` in order."""
    result = TimeMap(0)
    for time_map in time_maps:
        result = TimeMap(time_map.map_time(result.offset_s), time_map.speed * result.speed)
    return result
