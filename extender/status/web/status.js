// Fetches status.json, has the parts drawn, and says when they are out of date.

import { button, byId, element, fill, gauge } from "./dom.js";
import { amount, duration, naturally, number, sum } from "./format.js";
import { drawDetail, drawNodes } from "./nodes.js";
import { countWaiting, drawQueue } from "./queue.js";
import { drawBalances, drawTeams } from "./teams.js";
import { choose, chosen, offsetIn } from "./view.js";
import { drawHistory, drawRunning } from "./work.js";

const REFRESH_MS = 5000;
const PATIENCE_MS = 5000;
const NOTICES = {
  loading: "This replica is still loading the cluster.",
  follower: "This replica is a follower. The queue and the balances are on the leader.",
};

let status = null;
let requests = 0;

// Replacing the options would close an open list, so it is done only when they change.
function offer(id, anyLabel, values) {
  const select = byId(id);
  const wanted = [...new Set(["", chosen(id), ...values])].sort(naturally);
  const offered = [...select.options].map((option) => option.value);
  if (JSON.stringify(wanted) !== JSON.stringify(offered)) {
    select.replaceChildren(...wanted.map((value) => new Option(value || anyLabel, value)));
  }
  select.value = chosen(id);
}

// An empty cause means that the page is current.
function markStale(cause) {
  const asOf = status ? ` It is as of ${new Date(status.now).toLocaleTimeString()}.` : "";
  const words = cause && `This page is out of date: ${cause}.${status?.stale ? "" : asOf}`;
  if (byId("stale").textContent !== words) byId("stale").textContent = words;
  document.body.classList.toggle("stale", cause !== "");
}

function offerAllNamespaces(words) {
  const showAll = button("all", "Show all namespaces", () => choose({ namespace: "", offset: 0 }));
  fill("notice", `${words} `, showAll);
}

function drawTotals(unknown) {
  const tile = (title, ...content) => element("div", "", element("p", "quiet", title), ...content);
  const within = chosen("namespace") && ` in ${chosen("namespace")}`;
  const count = (known, value) => element("b", "", known ? number(value) : "unknown");
  const tiles = [
    tile("Nodes", count(status.role !== "loading", status.nodes.length)),
    tile(`Waiting pods${within}`, count(!unknown, countWaiting(status))),
  ];
  const loads = status.nodes.map((node) => status.loads[node.load]);
  for (const resource of [status.gpuResource, "cpu", "memory"]) {
    const total = (key) => sum(loads.map((load) => load[key][resource] ?? 0));
    const [allocated, capacity] = [total("allocated"), total("capacity")];
    if (capacity === 0) continue;
    const figure = element("b", "", amount(resource, allocated));
    const title = within ? `${resource}, whole cluster` : resource;
    const bar = gauge("bar", allocated / capacity);
    tiles.push(tile(title, figure, ` of ${amount(resource, capacity)}`, bar));
  }
  fill("totals", ...tiles);
}

function draw(detail) {
  const unknown = status.role === "leader" ? null : "Unknown: only the leader has this.";
  const named = [
    ...Object.keys(status.waiting),
    ...status.teams.flatMap((team) => [team.name, ...team.namespaces]),
    ...status.busyNamespaces,
    ...[...status.grants, ...status.evictions, ...status.runs].map((row) => row.namespace),
  ];
  if (unknown || ["", ...named].includes(chosen("namespace"))) {
    const isStuck = status.role === "loading" && status.stale;
    fill("notice", isStuck ? `This replica cannot load the cluster: ${status.stale.cause}.` : NOTICES[status.role] ?? "");
  } else {
    offerAllNamespaces(`Nothing is known of the namespace ${chosen("namespace")}.`);
  }
  byId("updated").textContent = `as of ${new Date(status.now).toLocaleTimeString()}`;
  offer("namespace", "all", named);
  offer("resource", "the fullest", status.loads.flatMap((load) => Object.keys(load.capacity)));
  drawTotals(unknown);
  drawNodes(status);
  drawDetail(status, detail);
  for (const drawPart of [drawQueue, drawRunning, drawTeams, drawBalances, drawHistory]) {
    drawPart(status, unknown);
  }
  const { cause, seconds } = status.stale ?? {};
  markStale(cause ? `orslot last heard from the API server ${duration(seconds)} ago (${cause})` : "");
}

// Null if there is no such thing.
async function get(address) {
  const reply = await fetch(address, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });
  if (reply.status === 404) return null;
  if (!reply.ok) throw new RangeError((await reply.text()).trim());
  return reply.json();
}

function reportFailure(error) {
  if (error instanceof RangeError) {
    if (chosen("namespace")) offerAllNamespaces(`${error.message}.`);
    markStale(error.message);
  } else {
    markStale(error.name === "TimeoutError" ? "orslot does not answer" : "orslot cannot be reached");
  }
}

const isSelecting = () => status !== null && !getSelection().isCollapsed;

// A redraw would drop the text that someone is selecting, so only their own choices force one.
async function load(forced) {
  const asked = { namespace: chosen("namespace"), search: chosen("search"), offset: offsetIn("offset") };
  const query = new URLSearchParams(Object.entries(asked).filter(([, value]) => value));
  const address = (byId("json").href = `status.json${String(query) && `?${query}`}`);
  const picked = chosen("picked") && `node.json?${new URLSearchParams({ name: chosen("picked") })}`;
  const request = ++requests;
  let answers;
  try {
    answers = await Promise.all([get(address), picked && get(picked)]);
  } catch (error) {
    if (request === requests) reportFailure(error);
    return;
  }
  if (request !== requests) return;
  if (!forced && isSelecting()) return markStale("it is not refreshed while text is selected");
  status = answers[0];
  draw(answers[1]);
}

async function refresh() {
  try {
    if (!status || !document.hidden) await load(false);
  } finally {
    setTimeout(refresh, REFRESH_MS);
  }
}

// Each control, with the paging that it starts afresh.
const CONTROLS = {
  namespace: "offset", search: "offset", each: "offset",
  node: "nodesFrom", resource: "nodesFrom", free: "nodesFrom", list: "nodesFrom",
};
const fieldOf = (control) => (control.type === "checkbox" ? "checked" : "value");
function showChoices() {
  for (const id of Object.keys(CONTROLS)) byId(id)[fieldOf(byId(id))] = chosen(id);
}
for (const [id, paging] of Object.entries(CONTROLS)) {
  const control = byId(id);
  const isTyped = control.matches("input:not([type=checkbox])");
  control.addEventListener(control.matches("select") ? "change" : "input", () =>
    choose({ [id]: control[fieldOf(control)], [paging]: 0 }, isTyped ? id : ""));
}
showChoices();
addEventListener("popstate", showChoices);
addEventListener("chosen", async ({ detail: keys }) => {
  if (status && keys.includes("nodesFrom")) return drawNodes(status);
  await load(true);
  if (keys.includes("picked")) byId("detail").scrollIntoView({ block: "nearest" });
});
document.onvisibilitychange = () => document.hidden || load(false);
offer("namespace", "all", []);
refresh();
