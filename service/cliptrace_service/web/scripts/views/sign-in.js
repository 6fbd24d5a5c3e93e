// The sign-in view: prompts for an API key.

import { requestJson } from "../api.js";
import { createActionHandler, renderField } from "../components/controls.js";
import { renderNotice } from "../components/states.js";
import { h, setChildren } from "../dom.js";
import { session } from "../session.js";

export function renderSignInView(warning, onSignedIn) {
  // The input has no name, so that a form submission can never put the key in a URL.
  const keyInput = h("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
  });
  const rememberCheckbox = h("input", { type: "checkbox" });
  const errorArea = h("div", warning && renderNotice("warning", warning));

  const signIn = async () => {
    session.key = keyInput.value.trim();
    if (!/^[ -~]+$/.test(session.key)) throw new Error("This has characters that no key has.");
    session.role = (await requestJson("GET", "key")).role;
    session.storeKey(rememberCheckbox.checked);
    onSignedIn();
  };
  const onSignInError = (error) => {
    session.key = null;
    setChildren(errorArea, renderNotice("error", error.message));
    keyInput.select();
  };

  return h(
    "form.sign-in.stack",
    { onsubmit: createActionHandler(signIn, onSignInError) },
    h("div", h("h1", "Sign in"), h("p.muted", "Enter a key for this server.")),
    renderField("Key", keyInput),
    h("label.inline-field", rememberCheckbox, "Remember on this device"),
    errorArea,
    h("button.primary", "Continue"),
    h(
      "small.muted",
      "The server's first start tells you its admin key. To make another, run ",
      h("code", "cliptrace keys create"),
      ".",
    ),
  );
}
