// Draws status.json. Data enters the page only through `element`, as text.

const REFRESH_MS = 5000;
const DENSE_FROM_NODES = 400;
const CARDS_UP_TO_NODES = 1000;
const NOTICES = {
  loading: "This replica is still loading the cluster.",
  follower: "This replica is a follower. The queue and the balances are on the leader.",
};

const view = new URLSearchParams(location.search);
const chosen = (key) => view.get(key) ?? "";
const byId = (id) => document.getElementById(id);
const naturally = new Intl.Collator("en", { numeric: true }).compare;
const number = new Intl.NumberFormat("en", { maximumFractionDigits: 2 }).format;
const sum = (values) => values.reduce((total, value) => total + value, 0);

let status = null;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function gauge(className, used) {
  const made = element("div", className);
  made.style.setProperty("--used", used);
  return made;
}

// Each column is [heading, class, a function from a row to its cell's content].
function table(rows, whenEmpty, columns) {
  if (rows.length === 0) return element("p", "quiet", whenEmpty);
  const headings = columns.map(([heading, style]) => element("th", style, heading));
  const cells = (row) => columns.map(([, style, content]) => element("td", style, content(row)));
  return element(
    "table", "",
    element("thead", "", element("tr", "", ...headings)),
    element("tbody", "", ...rows.map((row) => element("tr", "", ...cells(row)))),
  );
}

function duration(seconds) {
  const units = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];
  const first = units.findIndex(([, length]) => seconds >= length);
  if (first === -1) return "0s";
  const [[unit, length], next] = units.slice(first);
  const rest = next ? Math.floor((seconds % length) / next[1]) : 0;
  return `${Math.floor(seconds / length)}${unit}${rest ? ` ${rest}${next[0]}` : ""}`;
}

const secondsUntil = (time) => (Date.parse(time) - Date.parse(status.now)) / 1000;
const age = (time) => duration(-secondsUntil(time));
const countdown = (time) => (secondsUntil(time) > 0 ? `in ${duration(secondsUntil(time))}` : "now");

function amount(resource, value) {
  if (!/^(memory|ephemeral-storage|hugepages-.*)$/.test(resource)) return number(value);
  return value < 2 ** 40 ? `${number(value / 2 ** 30)} GiB` : `${number(value / 2 ** 40)} TiB`;
}

function groupBy(nodes, key) {
  const groups = new Map();
  for (const node of nodes) {
    if (!groups.has(node[key])) groups.set(node[key], []);
    groups.get(node[key]).push(node);
  }
  return [...groups].sort(([a], [b]) => naturally(a, b));
}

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

function drawTotals() {
  const tile = (title, ...content) => element("div", "", element("p", "quiet", title), ...content);
  const tiles = [
    tile("Nodes", element("b", "", number(status.nodes.length))),
    tile("Waiting pods", element("b", "", number(sum(Object.values(status.waiting))))),
  ];
  const loads = status.nodes.map((node) => status.loads[node.load]);
  for (const resource of [status.gpuResource, "cpu", "memory"]) {
    const total = (key) => sum(loads.map((load) => load[key][resource] ?? 0));
    const [allocated, capacity] = [total("allocated"), total("capacity")];
    if (capacity === 0) continue;
    const figure = element("b", "", amount(resource, allocated));
    const bar = gauge("bar", allocated / capacity);
    tiles.push(tile(resource, figure, ` of ${amount(resource, capacity)}`, bar));
  }
  byId("totals").replaceChildren(...tiles);
}

function describe(node) {
  const { capacity, allocated, cards } = status.loads[node.load];
  const parts = Object.keys(capacity).map(
    (name) => `${name} ${amount(name, allocated[name])} of ${amount(name, capacity[name])}`,
  );
  const percentages = cards.map((used) => `${number(used * 100)}%`);
  if (cards.length > 0) parts.push(`cards ${percentages.join(" ")}`);
  if (node.reserved) parts.push("reserved for a pod that has waited long");
  if (node.unavailable) parts.push("cordoned or not ready");
  return `${node.name}: ${parts.join(", ")}`;
}

function drawNode(node, withCards) {
  const { capacity, allocated, cards } = status.loads[node.load];
  const shares = Object.keys(capacity)
    .filter((name) => capacity[name] > 0 && ["", name].includes(chosen("resource")))
    .map((name) => allocated[name] / capacity[name]);
  const cell = gauge("node", Math.max(0, ...shares));
  cell.classList.toggle("lacking", shares.length === 0);
  cell.classList.toggle("reserved", node.reserved);
  cell.classList.toggle("unavailable", node.unavailable);
  cell.title = node.name;
  if (withCards) cell.append(...cards.map((used) => gauge("card", used)));
  cell.onpointerenter = () => (byId("detail").textContent = describe(node));
  return cell;
}

function drawMap() {
  const sought = chosen("node");
  const nodes = status.nodes
    .filter((node) => [node.name, node.rack, node.zone].some((name) => name.includes(sought)))
    .sort((a, b) => naturally(a.name, b.name));
  const drawRack = ([rack, members]) => {
    const cells = members.map((node) => drawNode(node, nodes.length <= CARDS_UP_TO_NODES));
    return element("div", "rack quiet", rack, element("div", "nodes", ...cells));
  };
  const drawZone = ([zone, members]) => {
    const racks = groupBy(members, "rack").map(drawRack);
    return element("div", "zone", element("h3", "", zone), element("div", "racks", ...racks));
  };
  byId("map").classList.toggle("dense", nodes.length >= DENSE_FROM_NODES);
  byId("map").replaceChildren(...groupBy(nodes, "zone").map(drawZone));
  if (nodes.length === 0) byId("map").append(element("p", "quiet", "No nodes."));
  if (nodes.length === 1) byId("detail").textContent = describe(nodes[0]);
}

const inView = (namespace) => ["", namespace].includes(chosen("namespace"));

function drawQueue() {
  // The message has a sentence for each shape, and the start has a column of its own.
  const obstacles = ({ message }) => {
    const sentences = message.split(". ").filter((text) => !text.startsWith("Earliest expected"));
    return element("div", "", ...sentences.map((text) => element("p", "", text)));
  };
  const start = ({ expectedStart }) => (expectedStart ? countdown(expectedStart) : "unknown");
  const shown = sum(status.queue.map((line) => line.pods));
  const all = sum(Object.entries(status.waiting).map(([name, pods]) => (inView(name) ? pods : 0)));
  byId("shown").textContent =
    shown < all ? `${number(shown)} of ${number(all)} pods, by priority and age` : "";
  byId("queue").replaceChildren(table(status.queue, "No pod waits.", [
    ["First pod", "name", (line) => `${line.namespace}/${line.first}`],
    ["Pods alike", "number", (line) => number(line.pods)],
    ["Priority", "number", (line) => line.priority],
    ["Waited", "number", (line) => age(line.since)],
    ["Reason", "", (line) => line.reason ?? "Not yet known"],
    ["Obstacles", "name", obstacles],
    ["Expected start", "number", start],
  ]));
}

function drawBalances() {
  const flagged = (alarming, ...content) => element("div", alarming ? "warn" : "", ...content);
  const balance = ({ balance, max }) =>
    flagged(balance < 0, number(balance), max ? gauge("bar", balance / max) : "");
  const runsOut = ({ runsOut }) =>
    runsOut ? flagged(secondsUntil(runsOut) < 3600, countdown(runsOut)) : "no";
  const rows = status.balances.filter((row) => inView(row.namespace));
  byId("balances").replaceChildren(table(rows, "No Allocations.", [
    ["Namespace", "name", (row) => row.namespace],
    ["Balance", "number", balance],
    ["Reserved", "number", (row) => number(row.reserved)],
    ["Rate/h", "number", (row) => number(row.rate)],
    ["Spending/h", "number", (row) => number(row.spending)],
    ["Runs out", "number", runsOut],
  ]));
}

function drawGrants() {
  const rows = status.grants.filter((grant) => inView(grant.namespace));
  byId("grants").replaceChildren(table(rows, "None lately.", [
    ["Pod", "name", (grant) => `${grant.namespace}/${grant.pod}`],
    ["Shape", "name", (grant) => grant.shape],
    ["Node", "name", (grant) => grant.node],
    ["Waited", "number", (grant) => duration(grant.waitedSeconds)],
    ["Age", "number", (grant) => age(grant.at)],
  ]));
}

function draw() {
  byId("notice").textContent = NOTICES[status.role] ?? "";
  byId("updated").textContent = `as of ${new Date(status.now).toLocaleTimeString()}`;
  const named = [...status.balances, ...status.grants].map((row) => row.namespace);
  offer("namespace", "all", [...Object.keys(status.waiting), ...named]);
  const resources = status.loads.flatMap((load) => Object.keys(load.capacity));
  offer("resource", "the fullest resource", resources);
  drawTotals();
  drawMap();
  drawQueue();
  drawBalances();
  drawGrants();
}

async function load() {
  const namespace = chosen("namespace");
  try {
    const query = new URLSearchParams({ namespace });
    const reply = await fetch(`status.json?${query}`, { cache: "no-store" });
    if (!reply.ok) throw new Error(await reply.text());
    const latest = await reply.json();
    if (namespace !== chosen("namespace")) return;
    status = latest;
    draw();
  } catch (error) {
    byId("notice").textContent = `This page is out of date: ${error.message}`;
  }
}

// A redraw would drop the text that someone is selecting.
async function refresh() {
  if (!status || (!document.hidden && getSelection().isCollapsed)) await load();
  setTimeout(refresh, REFRESH_MS);
}

for (const [id, redraw] of [["namespace", load], ["resource", drawMap], ["node", drawMap]]) {
  byId(id).oninput = ({ target }) => {
    view.set(id, target.value);
    history.replaceState(null, "", `?${view}`);
    if (status) redraw();
  };
}
byId("node").value = chosen("node");
refresh();
