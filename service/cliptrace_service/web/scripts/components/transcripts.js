// A reference's transcripts: subtitles and recognized speech.

import { encodePath, requestJson } from "../api.js";
import { h, setChildren } from "../dom.js";
import { formatCount, formatTime } from "../format.js";
import { isAbortError } from "../jobs.js";
import { createActionHandler } from "./controls.js";
import { renderFileButton } from "./file-input.js";
import { watchJob } from "./job-banner.js";
import { renderNotice } from "./states.js";

const UPLOAD_PREFIX = "upload/";
const MAX_NAME_LENGTH = 100;

/** Return the card that lists and edits transcripts. A click on a cue calls `seekTo(time)`. */
export async function renderTranscriptsCard({ id, has_sound }, seekTo, signal) {
  const [list, status] = [h(".stack.tight"), h(".stack.tight")];
  const showError = (error) =>
    isAbortError(error) || setChildren(status, renderNotice("error", error.message));

  const loadTranscripts = async () => {
    const { items } = await requestJson("GET", encodePath`references/${id}/transcripts`, {
      signal,
    });
    const transcripts = items
      .filter(({ cues }) => cues.length)
      .map((transcript) => renderTranscript(transcript, seekTo, removeSubtitles));
    setChildren(
      list,
      transcripts.length ? transcripts : h("p.muted", "None yet. Their words can be searched."),
    );
  };
  const changeSubtitles = async (method, name, body) => {
    await requestJson(method, encodePath`references/${id}/subtitles/${name}`, { body });
    setChildren(status);
    await loadTranscripts();
  };
  const addSubtitles = ([file]) =>
    changeSubtitles("PUT", file.name.slice(-MAX_NAME_LENGTH), file).catch(showError);
  const removeSubtitles = (name) => changeSubtitles("DELETE", name).catch(showError);
  const onclick = createActionHandler(async () => {
    const job = await requestJson("POST", "transcriptions", { body: { references: [id] } });
    const { with_speech, warnings } = await watchJob(status, job, "Transcribing", signal);
    const messages = with_speech || warnings.length ? warnings : ["No speech was detected."];
    setChildren(
      status,
      messages.map((message) => renderNotice("warning", message)),
    );
    await loadTranscripts();
  }, showError);

  await loadTranscripts();
  return h(
    "section.card.padded.stack.tight",
    h("h2", "Transcripts"),
    list,
    status,
    h(
      ".actions",
      renderFileButton("button", "Add subtitles", addSubtitles),
      has_sound && h("button", { onclick }, "Transcribe speech"),
    ),
  );
}

/** Return a collapsed transcript. Its cues, possibly thousands, are rendered on first expansion. */
function renderTranscript({ source, kind, cues }, seekTo, removeSubtitles) {
  const uploadName = source.startsWith(UPLOAD_PREFIX) && source.slice(UPLOAD_PREFIX.length);
  const name = kind === "speech" ? "Speech" : uploadName || source.split("/").at(-1);
  const cueList = h("ul.cues");
  const renderCue = ({ time, text }) =>
    h(
      "li",
      { onclick: () => seekTo(time) },
      h("button.quiet.numeric", formatTime(time)),
      h("bdi", text),
    );
  return h(
    "details",
    { ontoggle: () => cueList.firstChild || setChildren(cueList, cues.map(renderCue)) },
    h("summary", h("bdi", name), h("span.muted", ` · ${formatCount(cues.length, "line")}`)),
    cueList,
    uploadName &&
      h("button.quiet", { onclick: () => removeSubtitles(uploadName) }, "Remove these subtitles"),
  );
}
