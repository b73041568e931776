// What runs, and what has lately been granted, taken back and finished.

import { byId, fill, flagged, lines, table } from "./dom.js";
import { age, due, duration, nameOf, number, secondsUntil } from "./format.js";

const NODES_NAMED = 3;

const podOf = (row) => `${row.namespace}/${row.pod}`;
const withCause = ({ reason, message }) => lines([reason, message].filter(Boolean));

function nodesOf({ nodes }) {
  const more = nodes.length > NODES_NAMED ? ` and ${nodes.length - NODES_NAMED} more` : "";
  return nodes.slice(0, NODES_NAMED).join(", ") + more;
}

export function drawRunning(status, unknown) {
  const { now } = status;
  byId("more-running").textContent = status.moreRunning ? "Only some. orslot running lists all." : "";
  fill("running", table(status.running, unknown ?? "Nothing runs.", [
    ["Workload", "name", nameOf],
    ["Pods", "number", (row) => number(row.pods)],
    ["Shape", "name", (row) => row.shape],
    ["Nodes", "name", nodesOf],
    ["Standing", "", (row) => row.standing],
    ["Age", "number", (row) => age(row.since, now)],
    ["Ends", "number", ({ end }) => (end ? flagged(secondsUntil(end, now) < 0, due(end, now)) : "")],
  ]));
}

export function drawHistory(status, unknown) {
  const draw = (id, columns) => {
    const when = ["Age", "number", (row) => age(row.at ?? row.end, status.now)];
    fill(id, table(status[id], unknown ?? "None lately.", [...columns, when]));
  };
  draw("grants", [
    ["Pod", "name", podOf],
    ["Shape", "name", (grant) => grant.shape],
    ["Node", "name", (grant) => grant.node],
    ["Waited", "number", (grant) => duration(grant.waitedSeconds)],
  ]);
  draw("evictions", [
    ["Pod", "name", podOf],
    ["Reason", "", (eviction) => eviction.reason],
    ["Because", "name", (eviction) => eviction.message],
    ["Work lost", "number", (eviction) => duration(eviction.lostSeconds)],
  ]);
  draw("runs", [
    ["Workload", "name", nameOf],
    ["Shape", "name", (run) => run.shape],
    ["Nodes", "name", nodesOf],
    ["Waited", "number", (run) => duration(run.waitedSeconds)],
    ["Ran", "number", (run) => age(run.start, run.end)],
    ["End", "name", withCause],
    ["GPU-hours", "number", (run) => number(run.gpuHours)],
    ["Credits", "number", (run) => number(run.credits)],
  ]);
}
