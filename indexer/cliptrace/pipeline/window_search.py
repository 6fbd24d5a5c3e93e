"""Runs the passes over one window: the cheap ones first, the others on what is unexplained."""

from collections.abc import Iterable
from contextlib import closing
from typing import Protocol

import numpy as np

from cliptrace.alignment.window_merging import WindowResult
from cliptrace.core.arrays import Array
from cliptrace.core.intervals import Interval
from cliptrace.core.results import SearchGaps, SearchScope
from cliptrace.features.window import Window
from cliptrace.pipeline.context import SearchContext
from cliptrace.pipeline.modality_search import ModalitySearch
from cliptrace.verification.audio.verifier import AudioVerifier
from cliptrace.verification.proxy_cache import ProxyCache
from cliptrace.verification.records import Difference
from cliptrace.verification.scoring import Scorer
from cliptrace.verification.verifier import VerificationContext
from cliptrace.verification.video.verifier import VideoVerifier


class WindowSearch:
    """The state that the passes over `window` share."""

    def __init__(self, window: Window, context: SearchContext, proxies: ProxyCache) -> None:
        self.window, self.config = window, context.config
        self._context, self._proxies = context, proxies
        config = context.config.verification
        scorer = Scorer(config.scoring, context.collection_hours)
        shared = VerificationContext(window, proxies, scorer, config)
        # The stage prefixes are documented keys of a run's `timings`.
        self.video = ModalitySearch("picture", VideoVerifier(shared), proxies, context)
        self.audio = ModalitySearch("sound", AudioVerifier(shared), proxies, context)
        self.differences: list[Difference] = []

    def create_subsearch(self, window: Window) -> "WindowSearch":
        """Return a search of `window` in the same collection, with a state of its own."""
        return WindowSearch(window, self._context, self._proxies)

    def mask_unexplained_times(self, explained: Iterable[Interval], times_s: Array) -> Array:
        """Return a mask of the `times_s` in the window's gaps between `explained` intervals.

        Gaps shorter than both `min_durations.unexplained_s` and the window are ignored.
        """
        whole = self.window.interval
        min_duration_s = min(self.config.verification.min_durations.unexplained_s, whole.duration_s)
        mask = np.zeros(len(times_s), bool)
        for interval in whole.subtract_intervals(explained):
            if interval.duration_s >= min_duration_s:
                mask |= interval.mask_times(times_s)
        return mask


class SearchPass(Protocol):
    """One step of a window's search. `MatchingConfig.passes` lists them in order."""

    def is_enabled(self, scope: SearchScope) -> bool:
        """Return whether the pass runs under `scope`."""

    def run_pass(self, search: WindowSearch) -> None:
        """Add this pass's results to `search`."""


def search_window(window: Window, context: SearchContext, scope: SearchScope) -> WindowResult:
    """Run the enabled passes, and return every verification, convincing or not."""
    with closing(ProxyCache(context.proxy_directory)) as proxies:
        search = WindowSearch(window, context, proxies)
        for search_pass in context.config.passes:
            if search_pass.is_enabled(scope):
                search_pass.run_pass(search)
    video, audio = search.video, search.audio
    return WindowResult(
        window.interval,
        [*video.state.verifications, *audio.state.verifications],
        search.differences,
        SearchGaps(frozenset(proxies.unreadable), video.has_content, audio.has_content),
    )
