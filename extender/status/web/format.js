// Numbers and times as text. Times are told by orslot's clock, so that the viewer's does not matter.

export const naturally = new Intl.Collator("en", { numeric: true }).compare;
export const number = new Intl.NumberFormat("en", { maximumFractionDigits: 2 }).format;
export const sum = (values) => values.reduce((total, value) => total + value, 0);

export const isInBytes = (resource) => /^(memory|ephemeral-storage|hugepages-.*)$/.test(resource);

export function amount(resource, value) {
  if (!isInBytes(resource)) return number(value);
  return value < 2 ** 40 ? `${number(value / 2 ** 30)} GiB` : `${number(value / 2 ** 40)} TiB`;
}

export const amounts = (resources, gpuResource) =>
  Object.entries(resources)
    .filter(([name]) => name !== "pods")
    .map(([name, value]) => `${name === gpuResource ? "GPUs" : name} ${amount(name, value)}`);

export function duration(seconds) {
  const units = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];
  const first = units.findIndex(([, length]) => seconds >= length);
  if (first === -1) return "0s";
  const [[unit, length], next] = units.slice(first);
  const rest = next ? Math.floor((seconds % length) / next[1]) : 0;
  return `${Math.floor(seconds / length)}${unit}${rest ? ` ${rest}${next[0]}` : ""}`;
}

export const secondsUntil = (time, now) => (Date.parse(time) - Date.parse(now)) / 1000;
export const age = (time, now) => duration(-secondsUntil(time, now));
export const countdown = (time, now) =>
  secondsUntil(time, now) > 0 ? `in ${duration(secondsUntil(time, now))}` : "now";
export const due = (time, now) =>
  secondsUntil(time, now) > -1 ? countdown(time, now) : `overdue by ${age(time, now)}`;

// As the command line prints it.
export const nameOf = ({ namespace, kind, name }) => `${namespace}/${kind.toLowerCase()}/${name}`;
