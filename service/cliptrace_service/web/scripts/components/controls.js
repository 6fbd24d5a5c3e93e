// Headers, fields and buttons that the views share.

import { downloadFile } from "../api.js";
import { h } from "../dom.js";
import { renderIcon } from "./icons.js";
import { showToast } from "./states.js";

/** Return a view's header. `back` is the {label, href} of its parent list. */
export function renderPageHeader({ title, text, back, actions }) {
  return h(
    "header.page-head",
    h(
      "div",
      back && h("a.back", { href: back.href }, renderIcon("back"), back.label),
      h("h1", h("bdi", title)),
      text && h("p.muted", text),
    ),
    actions && h(".actions", actions),
  );
}

/** Return `control` with its `label` and an optional `hint`. */
export function renderField(label, control, hint) {
  return h("label.field", h("span", label), control, hint && h("small.muted", hint));
}

/** Return a <select>. `choices` maps each value to its label. */
export function renderSelect(attributes, choices, selectedValue) {
  const renderOption = ([value, label]) =>
    h("option", { value, selected: value === selectedValue }, label);
  return h("select", attributes, Object.entries(choices).map(renderOption));
}

/** Return a list of `labels`, or false if there are none. */
export function renderChips(labels) {
  const renderChip = (label) => h("li.chip", h("bdi", label));
  return labels.length > 0 && h("ul.chips", labels.map(renderChip));
}

/**
 * Return a click or submit handler that awaits `action` and passes its failure to `onError`. The
 * handler ignores events while `action` is pending.
 */
export function createActionHandler(action, onError = (error) => showToast(error.message)) {
  return async (event) => {
    event.preventDefault();
    const control = event.submitter ?? event.currentTarget;
    if (control.ariaBusy) return;
    control.ariaBusy = "true"; // Unlike `disabled`, this keeps the keyboard focus.
    try {
      await action(event);
    } catch (error) {
      onError(error);
    } finally {
      control.ariaBusy = null;
    }
  };
}

/** Return a button that saves the response of `route` as the file `name`. */
export function renderDownloadButton(label, route, name, query) {
  const onclick = createActionHandler(() => downloadFile(route, name, query));
  return h("button", { onclick }, renderIcon("download"), label);
}

/** Show a modal dialog for an irreversible action, and resolve to whether the user confirmed. */
export function requestConfirmation(question, consequence, confirmLabel) {
  const createCloseHandler = (value) => () => dialog.close(value);
  const dialog = h(
    "dialog",
    { "aria-label": question },
    h("h2", question),
    h("p.muted", consequence),
    h(
      ".actions",
      h("button", { onclick: createCloseHandler("") }, "Cancel"),
      h("button.danger", { onclick: createCloseHandler("yes") }, confirmLabel),
    ),
  );
  document.querySelector("main").append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
