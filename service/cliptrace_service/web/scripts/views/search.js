// The search view: uploads a clip and waits for its run.

import { requestJson, uploadFile } from "../api.js";
import {
  createActionHandler,
  renderField,
  renderPageHeader,
  renderSelect,
} from "../components/controls.js";
import { listenForDrops, renderFileButton } from "../components/file-input.js";
import { renderIcon } from "../components/icons.js";
import { createProgressBar, renderNotice, showToast } from "../components/states.js";
import { h, setChildren } from "../dom.js";
import { formatBytes, MODALITY_LABELS, splitTags } from "../format.js";
import { cancelJob, isAbortError, pollJob } from "../jobs.js";
import { session } from "../session.js";
import { clipFiles } from "./run.js";

const PROFILE_LABELS = { balanced: "Balanced", nofa: "No false alarms" };

// A single instance, so that a running search and its options survive navigation.
let searchForm;

export async function renderSearchView({ signal }) {
  searchForm ??= new SearchForm();
  listenForDrops((files) => searchForm.searchFiles(files), signal);
  const firstPage =
    session.isAdmin && (await requestJson("GET", "references", { query: { limit: 1 }, signal }));
  const link = h("a", { href: "#/references" }, "Add the videos to compare with.");
  return h(
    ".narrow.stack",
    renderPageHeader({ title: "Search", text: "See which references a clip copies, and where." }),
    firstPage?.items?.length === 0 && renderNotice("info", "The collection is empty. ", link),
    searchForm.element,
  );
}

class SearchForm {
  #dropZone = h(".drop-zone");
  #errorArea = h("div");
  #options = renderOptionFields();
  #isBusy = false;
  element = h(".stack", this.#dropZone, this.#errorArea, this.#options);

  constructor() {
    this.#showDropPrompt();
  }

  /** Search for the single file in `files`, and open or link to the resulting run. */
  async searchFiles(files) {
    if (this.#isBusy) return showToast("A search is running. Wait for it, or cancel it.");
    if (files.length > 1) return showToast("Search for one clip at a time.");
    if (!this.#options.reportValidity()) return;
    const [file] = files;
    this.#isBusy = true;
    setChildren(this.#errorArea);
    try {
      const run = await this.#runSearch(file);
      clipFiles.set(run.id, file);
      const href = `#/runs/${run.id}`;
      if (this.element.isConnected) location.hash = href;
      else showToast("The search has finished. ", h("a", { href }, "See the result"));
    } catch (error) {
      if (isAbortError(error)) return;
      setChildren(
        this.#errorArea,
        renderNotice("error", h("strong", h("bdi", file.name), ": "), error.message),
      );
      if (!this.element.isConnected) showToast(`The search failed. ${error.message}`);
    } finally {
      this.#isBusy = false;
      this.#showDropPrompt();
    }
  }

  /** Upload `file`, show the progress of its search job, and return the run. */
  async #runSearch(file) {
    const [progressBar, uploadController] = [createProgressBar("Search"), new AbortController()];
    let job;
    const onclick = createActionHandler(() => (job ? cancelJob(job) : uploadController.abort()));
    const cancelButton = h("button", { onclick }, "Cancel");
    setChildren(
      this.#dropZone,
      h("h2", h("bdi", file.name)),
      h("p.muted", formatBytes(file.size)),
      progressBar.element,
      cancelButton,
    );
    cancelButton.focus();
    const options = Object.fromEntries(new FormData(this.#options));
    const query = { ...options, tag: splitTags(options.tag), wait: false };
    const onProgress = (fraction) => progressBar.reportProgress("Uploading", fraction);
    onProgress(0);
    job = await uploadFile("search", file, { query, onProgress, signal: uploadController.signal });
    return pollJob(job, "Searching", progressBar.reportProgress);
  }

  #showDropPrompt() {
    setChildren(
      this.#dropZone,
      renderIcon("upload"),
      h("h2", "Drop a clip here"),
      h("p.muted", "Video or audio. The server keeps the result, and not the clip."),
      renderFileButton("button.primary", "Choose a clip", (files) => this.searchFiles(files)),
    );
  }
}

function renderOptionFields() {
  const minDurationAttributes = {
    name: "min_duration",
    type: "number",
    min: 0,
    step: "any",
    placeholder: "0",
  };
  return h(
    "form.options",
    { "aria-label": "Options", onsubmit: (event) => event.preventDefault() },
    renderField("Profile", renderSelect({ name: "profile" }, PROFILE_LABELS)),
    renderField("Compare", renderSelect({ name: "modality" }, MODALITY_LABELS)),
    renderField("Only these tags", h("input", { name: "tag", placeholder: "Any" })),
    renderField("Minimum seconds", h("input", minDurationAttributes)),
  );
}
