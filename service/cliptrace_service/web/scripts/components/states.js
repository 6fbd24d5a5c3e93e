// Status components: loading, empty and error states, notices, toasts and progress bars.

import { h, setChildren } from "../dom.js";
import { formatPercent } from "../format.js";

const TOAST_DURATION_MS = 6000;

export function renderLoadingState() {
  return h(".state.loading", { role: "status" }, h(".spinner"), "Loading");
}

export function renderEmptyState(title, text, actionElement, headingTag = "h2") {
  return h(".state", h(headingTag, title), h("p", text), actionElement);
}

/** Return the state for a failed load, with a retry button unless the resource is not found. */
export function renderErrorState(error, onRetry, headingTag = "h2") {
  if (error.code === "not_found") {
    const text = "It may have been deleted, or belong to another key.";
    return renderEmptyState("Not found", text, null, headingTag);
  }
  const retryButton = h("button", { onclick: onRetry }, "Try again");
  const state = renderEmptyState(
    "This could not be loaded",
    error.message,
    retryButton,
    headingTag,
  );
  state.role = "alert";
  return state;
}

/** Return an inline message. `kind` is "info", "warning" or "error". */
export function renderNotice(kind, ...content) {
  return h(`.notice.${kind}`, { role: kind === "error" && "alert" }, content);
}

/** Show `content` for `TOAST_DURATION_MS`, replacing any previous toast. */
export function showToast(...content) {
  const element = h(".toast", content);
  setChildren(document.querySelector(".toasts"), element);
  setTimeout(() => element.remove(), TOAST_DURATION_MS);
}

/**
 * Return {element, reportProgress} for the task `name`. `reportProgress(label, fraction)` makes the
 * bar indeterminate if `fraction` is undefined.
 */
export function createProgressBar(name) {
  const [text, bar] = [h("span.muted"), h("progress", { "aria-label": name })];
  const reportProgress = (label, fraction) => {
    text.textContent = fraction === undefined ? label : `${label} ${formatPercent(fraction)}`;
    if (fraction === undefined) bar.removeAttribute("value");
    else bar.value = fraction;
  };
  return { element: h(".progress", bar, text), reportProgress };
}
