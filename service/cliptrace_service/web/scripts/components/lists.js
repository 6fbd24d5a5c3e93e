// Paginated lists.

import { requestJson } from "../api.js";
import { h } from "../dom.js";
import { createActionHandler } from "./controls.js";

const PAGE_SIZE = 50;

/** Return a list of the items of the API `route`, or null if there are none. */
export async function renderRemoteList(route, renderRow, { query, signal }) {
  const loadPage = (cursor) =>
    requestJson("GET", route, { query: { ...query, cursor, limit: PAGE_SIZE }, signal });
  const firstPage = await loadPage(null);
  return firstPage.items.length ? renderPagedList(firstPage, loadPage, renderRow) : null;
}

/** Return a list of the array `items`, with `renderRow(item)` as each row. */
export function renderLocalList(items, renderRow) {
  const loadPage = (start) => {
    const end = start + PAGE_SIZE;
    return { items: items.slice(start, end), next_cursor: end < items.length ? end : null };
  };
  return renderPagedList(loadPage(0), loadPage, renderRow);
}

function renderPagedList(page, loadPage, renderRow) {
  const list = h("ul.rows.card");
  const appendPage = () => {
    const rows = page.items.map((item) => h("li", renderRow(item)));
    list.append(...rows);
    moreButton.hidden = !page.next_cursor;
    return rows;
  };
  const onclick = createActionHandler(async () => {
    page = await loadPage(page.next_cursor);
    appendPage()[0]?.querySelector("a")?.focus();
  });
  const moreButton = h("button.more", { onclick }, "Show more");
  appendPage();
  return h(".stack", list, moreButton);
}
