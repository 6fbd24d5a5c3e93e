// The view of one reference: its proxy, metadata and excluded intervals, and its deletion.

import { encodePath, requestJson } from "../api.js";
import { renderConceptChips } from "../components/concept-chips.js";
import {
  createActionHandler,
  renderField,
  renderPageHeader,
  requestConfirmation,
} from "../components/controls.js";
import { renderExclusionsCard } from "../components/exclusions.js";
import { renderNotice, showToast } from "../components/states.js";
import { renderTranscriptsCard } from "../components/transcripts.js";
import { h, setChildren } from "../dom.js";
import {
  formatBytes,
  formatDateTime,
  formatMediaProperties,
  formatTime,
  joinParts,
  splitTags,
} from "../format.js";
import { createProxySource } from "../playback/sources.js";
import { VideoPlayer } from "../playback/video-player.js";

export async function renderReferenceView({ id, query, signal }) {
  const reference = await requestJson("GET", encodePath`references/${id}`, { signal });
  const player = new VideoPlayer();
  player.video.controls = true;
  player.loadSource(createProxySource(id), signal).then((isPlayable) => {
    if (isPlayable) player.video.currentTime = Number.parseFloat(query.get("t")) || 0;
  });
  const seekTo = (time) => {
    player.video.currentTime = time;
    player.element.scrollIntoView({ block: "nearest" });
  };
  const [concepts, transcripts] = await Promise.all([
    renderConceptChips(id, seekTo, signal),
    renderTranscriptsCard(reference, seekTo, signal),
  ]);
  const header = h("div");
  const updateHeader = (current) => setChildren(header, renderHeader(current));
  updateHeader(reference);
  return h(
    ".stack",
    header,
    h(
      ".columns",
      h(
        ".stack",
        player.element,
        concepts,
        renderExclusionsCard(reference, player.video),
        transcripts,
      ),
      h(".stack", renderDetailsCard(reference, updateHeader), renderFileCard(reference)),
    ),
  );
}

function renderHeader(reference) {
  const name = reference.title || reference.name;
  const onclick = createActionHandler(async () => {
    const { paths } = reference;
    const consequence = [
      paths.length > 1 &&
        `This deletes the one reference of all ${paths.length} identical files: ${paths.join(", ")}.`,
      "No search will find it again, and indexing will skip it until you upload or restore it.",
      "Past runs stay, and no original file is deleted.",
    ]
      .filter(Boolean)
      .join(" ");
    if (!(await requestConfirmation(`Delete “${name}”?`, consequence, "Delete"))) return;
    await requestJson("DELETE", encodePath`references/${reference.id}`);
    showToast(`Deleted “${name}”.`);
    location.replace("#/references");
  });
  return renderPageHeader({
    title: name,
    text: joinParts(
      formatTime(reference.duration),
      formatMediaProperties(reference),
      formatBytes(reference.size_bytes),
    ),
    back: { href: "#/references", label: "References" },
    actions: h("button.destructive", { onclick }, "Delete"),
  });
}

/** Return the metadata form. `onSaved` receives the updated reference. */
function renderDetailsCard({ id, title, description, tags }, onSaved) {
  const errorArea = h("div");
  const inputs = {
    title: h("input", { value: title, dir: "auto" }),
    description: h("textarea", { rows: 3, dir: "auto" }, description),
    tags: h("input", { value: tags.join(", "), dir: "auto" }),
  };
  const readInputs = () => Object.entries(inputs).map(([name, { value }]) => [name, value]);
  let savedValues = Object.fromEntries(readInputs());

  // Send only the changed fields: an input cannot represent every value, such as a tag with a
  // comma.
  const saveChanges = async () => {
    const body = Object.fromEntries(
      readInputs().filter(([name, value]) => value !== savedValues[name]),
    );
    const sentValues = { ...savedValues, ...body };
    if ("tags" in body) body.tags = splitTags(body.tags);
    onSaved(await requestJson("PATCH", encodePath`references/${id}`, { body }));
    savedValues = sentValues;
    setChildren(errorArea);
    showToast("Saved.");
  };
  return h(
    "form.card.padded.stack",
    {
      onsubmit: createActionHandler(saveChanges, (error) =>
        setChildren(errorArea, renderNotice("error", error.message)),
      ),
    },
    h("h2", "Details"),
    renderField("Title", inputs.title),
    renderField("Description", inputs.description),
    renderField("Tags", inputs.tags, "Separate tags with commas."),
    errorArea,
    h(".actions", h("button.primary", "Save")),
  );
}

function renderFileCard({ name, added_at, digest, paths }) {
  const renderEntry = (term, ...values) =>
    values.length > 0 && [h("dt", term), values.map((value) => h("dd", value))];
  return h(
    "section.card.padded.stack",
    h("h2", "File"),
    h(
      "dl",
      renderEntry("Name", h("bdi", name)),
      renderEntry("Added", formatDateTime(added_at)),
      renderEntry("Path", ...paths.map((filePath) => h("code", filePath))),
      renderEntry("SHA-256", h("code", digest)),
    ),
  );
}
