// The concepts view: the trained concepts, and the training and detection jobs.

import { requestJson } from "../api.js";
import {
  createActionHandler,
  renderPageHeader,
  requestConfirmation,
} from "../components/controls.js";
import { watchJob } from "../components/job-banner.js";
import { renderLocalList } from "../components/lists.js";
import { renderEmptyState, renderNotice, showToast } from "../components/states.js";
import { h, setChildren } from "../dom.js";
import { formatCount, joinParts } from "../format.js";
import { findRunningJob, isAbortError } from "../jobs.js";

const JOB_LABELS = { train_concepts: "Training", detect_concepts: "Detecting" };

export async function renderConceptsView({ signal }) {
  const [status, results] = [h(".stack"), h("div")];
  let concepts;

  const loadConcepts = async () => {
    concepts = (await requestJson("GET", "concepts", { signal })).items;
    detectButton.hidden = !concepts.length;
    setChildren(
      results,
      concepts.length ? renderLocalList(concepts, renderConceptRow) : renderEmptyList(),
    );
  };
  const trackJob = async (job) => {
    const { warnings } = await watchJob(status, job, JOB_LABELS[job.kind], signal);
    if (job.kind === "train_concepts") {
      await loadConcepts();
      const detectionJob = await requestJson("POST", "concepts/detect");
      warnings.push(...(await watchJob(status, detectionJob, "Detecting", signal)).warnings);
    }
    setChildren(
      status,
      warnings.map((warning) => renderNotice("warning", warning)),
    );
    showToast("The concepts are up to date.");
  };
  const showError = (error) =>
    isAbortError(error) || setChildren(status, renderNotice("error", error.message));

  const onTrain = createActionHandler(async () => {
    const consequence = "Those that were trained before are lost, whatever they were trained from.";
    const question = "Replace the concepts?";
    if (concepts.length && !(await requestConfirmation(question, consequence, "Replace"))) return;
    await trackJob(await requestJson("POST", "concepts/train", { body: {} }));
  }, showError);
  const onDetect = createActionHandler(
    async () => trackJob(await requestJson("POST", "concepts/detect")),
    showError,
  );
  const detectButton = h("button", { onclick: onDetect }, "Detect now");

  const [runningJob] = await Promise.all([
    findRunningJob(Object.keys(JOB_LABELS), signal),
    loadConcepts(),
  ]);
  if (runningJob) trackJob(runningJob).catch(showError);
  return h(
    ".stack",
    renderPageHeader({
      title: "Concepts",
      text: "What the references show, learnt from your examples.",
      actions: [detectButton, h("button", { onclick: onTrain }, "Train from tags")],
    }),
    status,
    results,
  );
}

function renderEmptyList() {
  const text = "Tag references that show a thing, and some that show others. Then train.";
  return h(".card", renderEmptyState("No concepts yet", text));
}

function renderConceptRow({ name, examples, keyframes }) {
  return h(
    "a.row.concept-row",
    { href: `#/references?${new URLSearchParams({ concept: name })}` },
    h("strong.truncated", h("bdi", name)),
    h(
      "small.muted",
      joinParts(formatCount(examples, "example"), formatCount(keyframes, "keyframe")),
    ),
  );
}
