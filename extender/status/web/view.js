// What the viewer has chosen. It is kept in the address, so that a link shows the same.

import { PAGE_SIZE } from "./dom.js";

let view = new URLSearchParams(location.search);

export const chosen = (key) => view.get(key) ?? "";

export const offsetIn = (key) => Math.max(Math.floor(chosen(key) / PAGE_SIZE) || 0, 0) * PAGE_SIZE;

// Whether any of these namespaces is shown.
export const inView = (...namespaces) =>
  chosen("namespace") === "" || namespaces.includes(chosen("namespace"));

// Back undoes a choice. All that is typed into one field is one choice.
let lastTyped = "";

export function choose(changes, typedInto = "") {
  for (const [key, value] of Object.entries(changes)) {
    if (value) view.set(key, value);
    else view.delete(key);
  }
  const goesOn = typedInto !== "" && typedInto === lastTyped;
  history[goesOn ? "replaceState" : "pushState"](null, "", `?${view}`);
  lastTyped = typedInto;
  dispatchEvent(new CustomEvent("chosen", { detail: Object.keys(changes) }));
}

addEventListener("popstate", () => {
  view = new URLSearchParams(location.search);
  lastTyped = "";
  dispatchEvent(new CustomEvent("chosen", { detail: [] }));
});
