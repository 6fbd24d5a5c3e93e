// The duplicates view: overlaps between references, and the job that finds them.

import { requestJson } from "../api.js";
import {
  createActionHandler,
  renderDownloadButton,
  renderPageHeader,
} from "../components/controls.js";
import { watchJob } from "../components/job-banner.js";
import { renderLocalList } from "../components/lists.js";
import {
  renderGroupRow,
  renderIdenticalRow,
  renderPairRow,
  renderSharedRow,
} from "../components/overlaps.js";
import { renderEmptyState, renderNotice } from "../components/states.js";
import { h, setChildren } from "../dom.js";
import { formatCount } from "../format.js";
import { findRunningJob, isAbortError } from "../jobs.js";

export async function renderDuplicatesView({ signal }) {
  const [initialDuplicates, runningJob] = await Promise.all([
    requestJson("GET", "duplicates", { signal }),
    findRunningJob(["find_duplicates"], signal),
  ]);
  const [status, results] = [h(".stack"), h(".stack.loose")];
  const exportButton = renderDownloadButton("Export CSV", "duplicates.csv", "duplicates.csv");

  const showDuplicates = (duplicates, error) => {
    const { pending, warnings, pairs, unavailable } = duplicates;
    const onclick = createActionHandler(async () =>
      trackJob(await requestJson("POST", "duplicates"), duplicates),
    );
    const subject = formatCount(pending, "reference has", "references have");
    const pendingMessage = `${subject} not been compared yet.`;
    const isUnverified = unavailable.some(({ state }) => state === "unverified");
    const banner =
      pending > 0 ? pendingMessage : isUnverified && "Some files need to be checked again.";
    setChildren(
      status,
      error && renderNotice("error", error.message),
      banner && h(".card.banner", banner, h("button.primary", { onclick }, "Compare now")),
      warnings.map((warning) => renderNotice("warning", warning)),
    );
    setChildren(results, renderSections(duplicates, signal));
    exportButton.hidden = !pairs.length;
  };

  const trackJob = async (job, previousDuplicates) => {
    try {
      showDuplicates(await watchJob(status, job, "Comparing", signal));
    } catch (error) {
      if (signal.aborted) return;
      // The server keeps the results that an interrupted job had already computed.
      const partial = await requestJson("GET", "duplicates", { signal }).catch(
        () => previousDuplicates,
      );
      showDuplicates(partial, !isAbortError(error) && error);
    }
  };

  showDuplicates(initialDuplicates);
  if (runningJob) trackJob(runningJob, initialDuplicates);
  const text = "What the references share with each other. Nothing here deletes a file.";
  return h(
    ".stack.loose",
    renderPageHeader({ title: "Duplicates", text, actions: exportButton }),
    status,
    results,
  );
}

function renderSections({ pairs, groups, shared, pending }, signal) {
  if (!pairs.length && !shared.length) {
    const state = pending
      ? renderEmptyState(
          "Nothing found so far",
          "Comparing uses stored data, and can be stopped and resumed.",
        )
      : renderEmptyState("No duplicates", "No reference repeats any part of another.");
    return h(".card", state);
  }
  const filterPairs = (relation) => pairs.filter((pair) => pair.relation === relation);
  // A group with only identical files is already listed under "Identical files".
  const videoGroups = groups.filter(({ files }) => files.some(({ id }) => id !== files[0].id));
  const sameVideoPairs = filterPairs("same_video");
  const renderGroup = (item) => {
    const ids = new Set(item.files.map(({ id }) => id));
    const pairs = sameVideoPairs.filter(
      ({ first, second }) => ids.has(first.id) && ids.has(second.id),
    );
    return renderGroupRow(item, pairs, signal);
  };
  const identical = filterPairs("identical_file");
  const renderPair = (item) => renderPairRow(item, signal);
  return [
    renderSection("Identical files", "The same bytes at two paths.", identical, renderIdenticalRow),
    renderSection("Same video", "Encodings of one video.", videoGroups, renderGroup),
    renderSection(
      "Variants",
      "They differ in their audio or in a part.",
      filterPairs("variant"),
      renderPair,
    ),
    renderSection(
      "Contained in another",
      "The first is an excerpt.",
      filterPairs("contained_in"),
      renderPair,
    ),
    renderSection(
      "Share a part",
      "Each has its own footage too.",
      filterPairs("share_a_part"),
      renderPair,
    ),
    renderSection(
      "Shared content",
      "Intros and jingles. They make no duplicates.",
      shared,
      renderSharedRow,
    ),
  ];
}

function renderSection(title, text, items, renderRow) {
  if (!items.length) return null;
  const heading = h("h2", title, h("span.chip.numeric", items.length.toLocaleString()));
  return h(
    "section.stack.tight",
    h("div", heading, h("p.muted", text)),
    renderLocalList(items, renderRow),
  );
}
