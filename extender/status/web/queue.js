// The waiting pods: a row for each workload, or for each pod.

import { byId, element, fill, lines, pager, table } from "./dom.js";
import { age, countdown, nameOf, number, sum } from "./format.js";
import { choose, chosen, inView, offsetIn } from "./view.js";

export const countWaiting = (status) =>
  sum(Object.entries(status.waiting).map(([name, pods]) => (inView(name) ? pods : 0)));

function drawStart({ expectedStart, guess, lastStart = expectedStart }, now) {
  if (!expectedStart) return "unknown";
  const last = lastStart ? `the last ${countdown(lastStart, now)}` : "the last unknown";
  const start = lines([
    countdown(expectedStart, now) + (guess ? " (a guess)" : ""),
    ...(lastStart === expectedStart ? [] : [element("span", "quiet", last)]),
  ]);
  start.title = expectedStart;
  return start;
}

export function drawQueue(status, unknown) {
  const searching = chosen("search").trim() !== "";
  const each = searching || chosen("each") !== "";
  const [rows, count] = each ? [status.pods, status.podCount] : [status.queue, status.queueCount];
  const shown = each ? rows.length : sum(rows.map((row) => row.pods));
  const all = countWaiting(status);
  byId("shown").textContent =
    shown < all ? `${number(shown)} of ${number(all)} pods, by priority and age` : "";
  pager("queue-pages", "queue", offsetIn("offset"), count, (to) => choose({ offset: to }));

  const none = all === 0 ? "No pod waits." : "No waiting pod matches, on this page.";
  fill("queue", table(rows, unknown ?? none, [
    [each ? "Pod" : "Workload", "name", (row) => (each ? `${row.namespace}/${row.pod}` : nameOf(row))],
    [each ? "Position" : "Pods", "number", (row) => number(row.position ?? row.pods)],
    ["Priority", "number", (row) => `${row.priority}${row.bumped ? " (bumped)" : ""}`],
    ["Waited", "number", (row) => age(row.since, status.now)],
    ["Reason", "", (row) => row.reason ?? "Not yet known"],
    ["Obstacles", "name", (row) => lines(row.message.split(". "))], // A sentence for each shape.
    ["Expected start", "number", (row) => drawStart(row, status.now)],
  ]));
}
