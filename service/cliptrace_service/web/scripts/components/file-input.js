// File input, through a file dialog or by drag and drop anywhere on the page.

import { h } from "../dom.js";
import { showToast } from "./states.js";

/**
 * Return a button that opens the file dialog and passes the selection to `onFiles`. It has no type
 * filter, because the server reads many formats that browsers do not recognize.
 */
export function renderFileButton(selector, label, onFiles, { multiple = false } = {}) {
  const input = h("input", { type: "file", hidden: true, multiple });
  input.onchange = () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) onFiles(files);
  };
  return [h(selector, { type: "button", onclick: () => input.click() }, label), input];
}

/** Pass dropped files to `onFiles` until `signal` aborts. Directories are expanded. */
export function listenForDrops(onFiles, signal) {
  const setDropHighlight = (isOver) => document.body.classList.toggle("dropping", isOver);
  const addListener = (type, listener) => addEventListener(type, listener, { signal });
  addListener("dragover", ({ dataTransfer }) =>
    setDropHighlight(dataTransfer.types.includes("Files")),
  );
  addListener("dragleave", () => setDropHighlight(false));
  addListener("drop", async ({ dataTransfer }) => {
    setDropHighlight(false);
    const items = [...dataTransfer.items].filter(({ kind }) => kind === "file");
    if (!items.length) return;
    const readItem = (item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? listFilesRecursively(entry) : item.getAsFile();
    };
    const files = await Promise.all(items.map(readItem)).catch(() => []);
    if (files.flat().length) onFiles(files.flat());
    else showToast("No file could be read from what was dropped.");
  });
}

/** Return the files under `directory`, without hidden files and directories. */
async function listFilesRecursively(directory) {
  const [reader, files] = [directory.createReader(), []];
  for (;;) {
    const entries = await new Promise((...callbacks) => reader.readEntries(...callbacks));
    if (!entries.length) return files;
    for (const entry of entries.filter(({ name }) => !name.startsWith("."))) {
      if (entry.isDirectory) files.push(...(await listFilesRecursively(entry)));
      else files.push(await new Promise((...callbacks) => entry.file(...callbacks)));
    }
  }
}
