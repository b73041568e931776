// Builds the page's parts. Data enters the page only through `element`, as text.

export const PAGE_SIZE = 200;

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export const lines = (texts) => element("div", "", ...texts.map((text) => element("p", "", text)));
export const flagged = (alarming, ...content) => element("div", alarming ? "warn" : "", ...content);

export function gauge(className, used, tag = "div") {
  const made = element(tag, className);
  made.style.setProperty("--used", used);
  return made;
}

// `key` tells it again after a redraw.
export function button(key, content, onclick) {
  const made = element("button", "", content);
  made.dataset.key = key;
  made.onclick = onclick;
  return made;
}

// Puts new content in a part, and leaves the keyboard's focus where it was.
export function fill(id, ...children) {
  const part = byId(id);
  const key = part.contains(document.activeElement) && document.activeElement.dataset.key;
  part.replaceChildren(...children);
  if (!key) return;
  const again = [...part.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key);
  again?.focus({ preventScroll: true });
}

// Each column is [heading, class, a function from a row to its cell's content].
export function table(rows, whenEmpty, columns) {
  if (rows.length === 0) return element("p", "quiet", whenEmpty);
  const headings = columns.map(([heading, style]) => element("th", style, heading));
  const cell = (row, [heading, style, content]) => {
    const made = element("td", style, content(row));
    made.dataset.heading = heading; // A narrow screen shows it beside the cell.
    return made;
  };
  const cells = (row) => columns.map((column) => cell(row, column));
  return element(
    "table", "",
    element("thead", "", element("tr", "", ...headings)),
    element("tbody", "", ...rows.map((row) => element("tr", "", ...cells(row)))),
  );
}

// The buttons for the pages of the `count` rows of `part`, if there are several.
export function pager(id, part, offset, count, turnTo) {
  if (count <= PAGE_SIZE && offset === 0) return fill(id);
  const turn = (label, to) => {
    const possible = to >= 0 && (to < count || to < offset);
    const made = button(label, label, () => {
      if (!possible) return;
      turnTo(to);
      byId(part).scrollTop = 0;
    });
    made.setAttribute("aria-disabled", !possible); // A disabled one would lose the focus.
    return made;
  };
  const pages = `page ${offset / PAGE_SIZE + 1} of ${Math.ceil(count / PAGE_SIZE)}`;
  fill(id, turn("Previous", offset - PAGE_SIZE), ` ${pages} `, turn("Next", offset + PAGE_SIZE));
}
