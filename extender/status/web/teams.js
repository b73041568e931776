// The teams, their balances, and what has lately been granted and taken back.

import { fill, flagged, gauge, lines, table } from "./dom.js";
import { age, amounts, countdown, duration, number, secondsUntil } from "./format.js";
import { inView } from "./view.js";

const podOf = (row) => `${row.namespace}/${row.pod}`;

export function drawTeams(status, unknown) {
  const drawName = (team) => lines([
    team.parent ? `${team.name}, in ${team.parent}` : team.name,
    ...(team.valid ? [] : [flagged(true, "its Allocation is not valid")]),
    ...(team.guaranteeFits ? [] : [flagged(true, "its guarantee does not fit")]),
  ]);
  const column = (heading, key) => [heading, "name", (team) =>
    lines(amounts(team[key], status.gpuResource))];
  const rows = status.teams.filter((team) => inView(...team.namespaces));
  fill("teams", table(rows, unknown ?? "No Allocations.", [
    ["Team", "name", drawName],
    column("Guaranteed", "guaranteed"),
    column("In use", "inUse"),
    column("Borrowed", "borrowed"),
    column("Limit", "limit"),
  ]));
}

export function drawBalances(status, unknown) {
  const { now } = status;
  const balance = ({ balance, max }) =>
    flagged(balance < 0, number(balance), max ? gauge("bar", balance / max) : "");
  const rate = ({ rate, start, end }) => {
    if (end && secondsUntil(end, now) <= 0) return "ended";
    const isToCome = start && secondsUntil(start, now) > 0;
    return isToCome ? `${number(rate)}, ${countdown(start, now)}` : number(rate);
  };
  const runsOut = ({ balance, runsOut }) => {
    if (balance <= 0) return flagged(true, "Empty");
    return runsOut ? flagged(secondsUntil(runsOut, now) < 3600, countdown(runsOut, now)) : "no";
  };
  const rows = status.balances.filter((row) => inView(...row.namespaces));
  fill("balances", table(rows, unknown ?? "No budgets.", [
    ["Allocation", "name", (row) => row.namespace],
    ["Balance", "number", balance],
    ["Reserved", "number", (row) => number(row.reserved)],
    ["Rate/h", "number", rate],
    ["Spending/h", "number", (row) => number(row.spending)],
    ["Runs out", "number", runsOut],
  ]));
}

export function drawHistory(status, unknown) {
  const draw = (id, columns) => {
    const rows = status[id].filter((row) => inView(row.namespace));
    const when = ["Age", "number", (row) => age(row.at, status.now)];
    fill(id, table(rows, unknown ?? "None lately.", [["Pod", "name", podOf], ...columns, when]));
  };
  draw("grants", [
    ["Shape", "name", (grant) => grant.shape],
    ["Node", "name", (grant) => grant.node],
    ["Waited", "number", (grant) => duration(grant.waitedSeconds)],
  ]);
  draw("evictions", [
    ["Reason", "", (eviction) => eviction.reason],
    ["Work lost", "number", (eviction) => duration(eviction.lostSeconds)],
  ]);
}
