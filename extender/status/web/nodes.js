// The nodes, as a map or as a list, and the one that has been picked.

import { PAGE_SIZE, button, byId, element, fill, gauge, lines, pager, table } from "./dom.js";
import { age, amount, amounts, countdown, due, isInBytes, naturally, number, sum } from "./format.js";
import { choose, chosen, offsetIn } from "./view.js";

const DENSE_FROM_NODES = 400;
const CARDS_UP_TO_NODES = 1000;

const isClosed = (status, node) =>
  node.unavailable || Date.parse(node.maintenance?.start) <= Date.parse(status.now);

// What a pod could get: nothing on a closed node, and of cards that are partly used, the best rest.
function freeOf(status, node, name) {
  if (isClosed(status, node)) return 0;
  const { capacity, allocated, cards } = status.loads[node.load];
  const free = (capacity[name] ?? 0) - (allocated[name] ?? 0);
  if (name !== status.gpuResource) return free;
  const rests = cards.filter((used) => used > 0).map((used) => 1 - used);
  return Math.max(Math.round(free - sum(rests)), ...rests.map((rest) => Math.round(rest * 1000) / 1000));
}

const pick = (node) => choose({ picked: node.name });

const statesOf = ({ reserved, unavailable, maintenance }) =>
  [
    reserved && "reserved",
    unavailable && "cordoned or not ready",
    maintenance && `maintenance from ${maintenance.start} to ${maintenance.end}`,
  ].filter(Boolean);

function describe(status, node) {
  const { capacity, cards } = status.loads[node.load];
  const parts = Object.keys(capacity).map(
    (name) => `${name} ${amount(name, freeOf(status, node, name))} free of ${amount(name, capacity[name])}`,
  );
  const percentages = cards.map((used) => `${number(used * 100)}%`);
  if (cards.length > 0) parts.push(`cards in use ${percentages.join(" ")}`);
  return `${node.name}: ${[...parts, ...statesOf(node)].join(", ")}`;
}

function sought(status) {
  const words = chosen("node").toLowerCase().split(/\s+/);
  const resource = chosen("resource") || status.gpuResource;
  const least = Number(chosen("free")) * (isInBytes(resource) ? 2 ** 30 : 1) || 0;
  const unit = isInBytes(resource) ? " in GiB" : "";
  byId("free-label").textContent = `Free ${chosen("resource") || "GPUs"}${unit}`;
  const isSought = (node) => {
    const names = `${node.name} ${node.rack} ${node.zone}`.toLowerCase();
    const hasRoom = freeOf(status, node, resource) >= least;
    return hasRoom && words.every((word) => names.includes(word));
  };
  return status.nodes.filter(isSought).sort((a, b) => naturally(a.name, b.name));
}

function groupBy(nodes, key) {
  const groups = new Map();
  for (const node of nodes) {
    if (!groups.has(node[key])) groups.set(node[key], []);
    groups.get(node[key]).push(node);
  }
  return [...groups].sort(([a], [b]) => naturally(a, b));
}

function drawCell(status, node, withCards) {
  const load = status.loads[node.load];
  const shares = Object.keys(load.capacity)
    .filter((name) => load.capacity[name] > 0 && ["", name].includes(chosen("resource")))
    .map((name) => load.allocated[name] / load.capacity[name]);
  const used = Math.max(0, ...shares);
  const cell = gauge("node", used, "button");
  cell.classList.toggle("dark", used > 0.5);
  cell.classList.toggle("lacking", shares.length === 0);
  cell.classList.toggle("reserved", node.reserved);
  cell.classList.toggle("unavailable", isClosed(status, node));
  cell.title = cell.dataset.key = node.name;
  cell.tabIndex = -1;
  cell.setAttribute("aria-label", describe(status, node));
  cell.setAttribute("aria-pressed", node.name === chosen("picked"));
  const freeGpus = freeOf(status, node, status.gpuResource);
  if (freeGpus > 0) cell.dataset.free = Math.floor(freeGpus * 10) / 10;
  if (withCards) cell.append(...load.cards.map((share) => gauge("card", share, "span")));
  cell.onclick = () => pick(node);
  return cell;
}

// The map is one stop for the Tab key, however many nodes it has.
function drawMap(status, nodes) {
  const drawRack = ([rack, members]) => {
    const cells = members.map((node) => drawCell(status, node, nodes.length <= CARDS_UP_TO_NODES));
    return element("div", "rack quiet", rack, element("div", "nodes", ...cells));
  };
  const drawZone = ([zone, members]) => {
    const racks = element("div", "racks", ...groupBy(members, "rack").map(drawRack));
    return element("div", "zone", zone && element("h3", "", zone), racks);
  };
  fill("map", ...groupBy(nodes, "zone").map(drawZone));
  const map = byId("map");
  const stop = map.querySelector(".node:focus") ?? map.querySelector("[aria-pressed=true]");
  (stop ?? map.querySelector(".node")).tabIndex = 0;
}

byId("map").onkeydown = (event) => {
  const cells = [...byId("map").querySelectorAll(".node")];
  const at = cells.indexOf(event.target);
  const steps = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };
  const next = cells[{ Home: 0, End: cells.length - 1 }[event.key] ?? at + steps[event.key]];
  if (at === -1 || !next) return;
  event.preventDefault();
  for (const cell of cells) cell.tabIndex = cell === next ? 0 : -1;
  next.focus();
};

function drawList(status, nodes) {
  const free = (name) => [
    `Free ${name}`, "number", (node) => amount(name, freeOf(status, node, name)),
  ];
  const resources = new Set([status.gpuResource, "cpu", "memory", chosen("resource") || "cpu"]);
  const offset = offsetIn("nodesFrom");
  fill("map", table(nodes.slice(offset, offset + PAGE_SIZE), "No nodes on this page.", [
    ["Node", "name", (node) => button(node.name, node.name, () => pick(node))],
    ["Zone", "name", (node) => node.zone],
    ["Rack", "name", (node) => node.rack],
    ...[...resources].map(free),
    ["State", "", (node) => statesOf(node).join(", ")],
  ]));
  pager("node-pages", "map", offset, nodes.length, (to) => choose({ nodesFrom: to }));
}

export function drawNodes(status) {
  const nodes = sought(status);
  const asList = chosen("list") !== "";
  byId("map").classList.toggle("dense", nodes.length >= DENSE_FROM_NODES);
  byId("map").classList.toggle("list", asList);
  byId("legend").hidden = asList;
  if (!asList || nodes.length === 0) fill("node-pages");
  if (nodes.length > 0) return asList ? drawList(status, nodes) : drawMap(status, nodes);
  const none = status.nodes.length > 0 ? "No node matches." : "No nodes.";
  fill("map", element("p", "quiet", status.role === "loading" ? "Unknown." : none));
}

function describeReservation({ namespace, pod, ready }, now) {
  return `Reserved for ${namespace}/${pod}${ready ? `, and due ${countdown(ready, now)}` : ""}`;
}

// `detail` is the picked node's node.json, or null.
export function drawDetail(status, detail) {
  const name = chosen("picked");
  const node = status.nodes.find((each) => each.name === name);
  if (!node || !detail) {
    const words = name ? `There is no node ${name}.` : "Pick a node to see its pods.";
    return fill("detail", element("p", "quiet", words));
  }
  const nameOf = ({ namespace, pod, ticket }) =>
    `${namespace}/${pod || "(to be created)"}${ticket ? " (about to start)" : ""}`;
  fill(
    "detail",
    lines([
      element("b", "", describe(status, node)),
      `Taints: ${detail.taints.join(", ") || "none"}`,
      detail.reservation ? describeReservation(detail.reservation, status.now) : "Not reserved",
    ]),
    table(detail.pods, "It has no pods.", [
      ["Pod", "name", nameOf],
      ["Shape", "name", (pod) => pod.shape],
      ["Holds", "name", (pod) => amounts(pod.holds, status.gpuResource).join(", ")],
      ["Age", "number", (pod) => (pod.since ? age(pod.since, status.now) : "")],
      ["Declared end", "number", (pod) => (pod.until ? due(pod.until, status.now) : "")],
    ]),
  );
}
