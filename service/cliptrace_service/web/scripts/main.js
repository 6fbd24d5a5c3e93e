// The entry point and router: shows the view that the URL fragment names.

import { requestJson } from "./api.js";
import { renderEmptyState, renderErrorState, renderLoadingState } from "./components/states.js";
import { h, setChildren } from "./dom.js";
import { session } from "./session.js";
import { renderConceptsView } from "./views/concepts.js";
import { renderDuplicatesView } from "./views/duplicates.js";
import { renderReferenceView } from "./views/reference.js";
import { renderReferencesView } from "./views/references.js";
import { renderRunView } from "./views/run.js";
import { renderRunsView } from "./views/runs.js";
import { renderSearchView } from "./views/search.js";
import { renderSignInView } from "./views/sign-in.js";

// A view takes {id, query, signal} and returns its elements. `signal` aborts on navigation.
const SECTIONS = [
  { name: "", label: "Search", renderList: renderSearchView },
  { name: "runs", label: "Runs", renderList: renderRunsView, renderItem: renderRunView },
  {
    name: "references",
    label: "References",
    renderList: renderReferencesView,
    renderItem: renderReferenceView,
    requiresAdmin: true,
  },
  {
    name: "duplicates",
    label: "Duplicates",
    renderList: renderDuplicatesView,
    requiresAdmin: true,
  },
  { name: "concepts", label: "Concepts", renderList: renderConceptsView, requiresAdmin: true },
];

const main = document.querySelector("main");
let navigationController = new AbortController();

/** Replace the main content with the current route's view. `warning` is for the sign-in view. */
async function showCurrentView({ warning } = {}) {
  navigationController.abort();
  navigationController = new AbortController();
  const { signal } = navigationController;
  setChildren(main, renderLoadingState());
  const view = await renderCurrentView(signal, warning).catch((error) =>
    renderErrorState(error, () => showCurrentView(), "h1"),
  );
  if (signal.aborted) return;
  setChildren(main, view);
  scrollTo(0, 0);
  const heading = main.querySelector("h1");
  document.title = `${heading.textContent} · cliptrace`;
  heading.tabIndex = -1;
  (main.querySelector("input[type=password]") ?? heading).focus({ preventScroll: true });
}

/** Return the elements of the current route, or the sign-in view if there is no key. */
async function renderCurrentView(signal, warning) {
  const [route, parameters] = location.hash.replace(/^#\/?/, "").split("?");
  const [name, id] = route.split("/");
  if (session.key && !session.role) warning = await fetchRole(signal);
  updateMasthead(name);
  if (!session.key) return renderSignInView(warning, () => showCurrentView());
  const section = SECTIONS.find((section) => section.name === name);
  const renderView = id ? section?.renderItem : section?.renderList;
  if (!renderView) {
    return renderUnavailablePage("There is no such page", "The link may be incomplete.");
  }
  if (section.requiresAdmin && !session.isAdmin) {
    return renderUnavailablePage(
      "This needs an admin key",
      "Your key can search, and review its own runs.",
    );
  }
  return renderView({ id, query: new URLSearchParams(parameters), signal });
}

/** Fetch the stored key's role into `session`. Return a warning if the key is rejected. */
async function fetchRole(signal) {
  try {
    session.role = (await requestJson("GET", "key", { signal })).role;
  } catch (error) {
    if (error.code !== "unauthorized") throw error;
    return discardRejectedKey();
  }
}

/** Clear the session's key, and return the warning for the sign-in view. */
function discardRejectedKey() {
  session.clearKey();
  return "Your key no longer works. It may have been revoked.";
}

function renderUnavailablePage(title, text) {
  return renderEmptyState(title, text, h("a.button", { href: "#/" }, "Go to search"), "h1");
}

function updateMasthead(currentSection) {
  const sections = SECTIONS.filter(
    ({ requiresAdmin }) => session.role && (session.isAdmin || !requiresAdmin),
  );
  setChildren(
    document.querySelector("nav"),
    sections.map(({ name, label }) =>
      h("a", { href: `#/${name}`, "aria-current": name === currentSection && "page" }, label),
    ),
  );
  setChildren(
    document.querySelector(".account"),
    h("a.button.quiet", { href: "docs" }, "API"),
    session.role && h("button.quiet", { onclick: signOut }, "Sign out"),
  );
}

function signOut() {
  session.clearKey();
  location.reload(); // This discards all data that was fetched with the key.
}

addEventListener("hashchange", () => showCurrentView());
addEventListener("unauthorized", () => showCurrentView({ warning: discardRejectedKey() }));
// Keep the browser from navigating to a file that is dropped on a view with no drop handler.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
showCurrentView();
