// The teams and their balances.

import { fill, flagged, gauge, lines, table } from "./dom.js";
import { countdown, number, secondsUntil } from "./format.js";
import { inView } from "./view.js";

// With those above them, whose limits bind them too.
function teamsInView(teams) {
  const shown = new Set(teams.filter((team) => inView(team.name, ...team.namespaces)));
  const byName = new Map(teams.map((team) => [team.name, team]));
  for (const team of shown) {
    if (byName.has(team.parent)) shown.add(byName.get(team.parent));
  }
  return [...shown];
}

export function drawTeams(status, unknown) {
  const drawName = (team) => lines([
    team.parent ? `${team.name}, in ${team.parent}` : team.name,
    ...(team.valid ? [] : [flagged(true, "its Allocation is not valid")]),
    ...(team.guaranteeFits ? [] : [flagged(true, "its guarantee does not fit")]),
  ]);
  const column = (heading, key) => [heading, "name", (team) => lines(team.shown[key])];
  fill("teams", table(teamsInView(status.teams), unknown ?? "No Allocations.", [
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
  const rate = ({ rate, refill, start, end }) => {
    if (end && secondsUntil(end, now) <= 0) return "ended";
    const isToCome = start && secondsUntil(start, now) > 0;
    const accrual = isToCome ? `${number(rate)}, ${countdown(start, now)}` : number(rate);
    return refill ? lines([accrual, `to ${number(refill.credits)} each ${refill.every}`]) : accrual;
  };
  const runsOut = ({ balance, runsOut, podsWait }) => {
    if (balance <= 0) return flagged(true, "Empty");
    if (podsWait) return flagged(true, "Pods wait for credits");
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
