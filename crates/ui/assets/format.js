const NONE = "–";
const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const digits = (value) => Number(value.toPrecision(value < 1 ? 2 : 3)).toString();

export const count = (value) => (value == null ? NONE : whole.format(value));

export function amount(value) {
  if (value == null) return NONE;
  return Math.abs(value) < 1000 ? digits(value) : compact.format(value);
}

export const rate = (value) => `${amount(value)}/s`;

export const percent = (share) => (share == null ? NONE : `${Math.round(share * 100)}%`);

const UNITS = [
  [172_800_000, 86_400_000, "d"],
  [7_200_000, 3_600_000, "h"],
  [120_000, 60_000, "min"],
  [1000, 1000, "s"],
  [1, 1, "ms"],
  [0, 0.001, "µs"],
];

export function time(ms) {
  if (ms == null) return NONE;
  const [, size, unit] = UNITS.find(([from]) => Math.abs(ms) >= from);
  return ms === 0 ? "0" : `${digits(ms / size)} ${unit}`;
}

export function uptime(ms) {
  const seconds = Math.floor(ms / 1000);
  const parts = [seconds / 86_400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const first = Math.min(parts.findIndex((part) => part > 0) >>> 0, 3);
  return parts
    .map((part, at) => `${part}${"dhms"[at]}`)
    .slice(first, first + 2)
    .join(" ");
}

export function bytes(size) {
  if (size == null) return NONE;
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), 4);
  return `${digits(size / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");

export function moment(ms) {
  const date = new Date(ms);
  return date.toDateString() === new Date().toDateString() ? clock(ms) : date.toLocaleString("sv-SE");
}

export const plural = (number, thing) => `${count(number)} ${thing}${number === 1 ? "" : "s"}`;
