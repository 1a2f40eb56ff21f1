// Times, lengths and numbers as text.

export const LOCAL_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const clocks = new Map();

function clock(timeZone) {
  if (!clocks.has(timeZone)) {
    // Swedish dates are written as ISO 8601 has them.
    clocks.set(timeZone, new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium", timeZone }));
  }
  return clocks.get(timeZone);
}

/** `2026-01-31 02:00`, with seconds if it has any, in the browser's zone unless another is given. */
export function dateTime(time, zone = LOCAL_ZONE) {
  try {
    return clock(zone).format(new Date(time)).replace(/:00$/, "");
  } catch {
    // The browser does not know the zone.
    return time;
  }
}

/** A slot, with its zone's offset, as Howdah takes it back: `2026-01-31 02:00+08:00`. */
export function slotTime(time, zone = LOCAL_ZONE) {
  const local = dateTime(time, zone);
  if (local === time) return time;
  const minutes = Math.round((Date.parse(`${local.replace(" ", "T")}Z`) - Date.parse(time)) / 60_000);
  const [hh, mm] = [Math.abs(minutes) / 60, Math.abs(minutes) % 60].map((part) => `${Math.floor(part)}`.padStart(2, 0));
  return minutes ? `${local}${minutes < 0 ? "-" : "+"}${hh}:${mm}` : `${local}Z`;
}

/** When a pipeline's next run starts, if it has one. */
export const nextStart = ({ next_slot, delay_ms }) =>
  next_slot && new Date(Date.parse(next_slot) + delay_ms).toISOString();

export function duration(millis) {
  if (millis < 1000) return `${Math.max(0, Math.round(millis))} ms`;
  if (millis < 59_950) return `${(millis / 1000).toFixed(1)} s`;
  const seconds = Math.round(millis / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (hours === 0) return `${minutes} min ${seconds % 60} s`;
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** How long a run, step, attempt or job took, or has taken so far. Null if it never started. */
export function elapsed({ started_at, finished_at }) {
  if (!started_at) return null;
  return (finished_at ? Date.parse(finished_at) : Date.now()) - Date.parse(started_at);
}

export const took = (work) => (work.started_at ? duration(elapsed(work)) : "");

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "short" });
const UNITS = { day: 86_400, hour: 3600, minute: 60 };

export function fromNow(time) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [unit, size] = Object.entries(UNITS).find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (!unit) return seconds > 1 ? `in ${Math.round(seconds)} s` : "just now";
  return RELATIVE.format(Math.round(seconds / size), unit).replace(".", "");
}

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 4 });
export const number = (value) => NUMBER.format(value?.rawJSON ?? value);

export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

export function bytes(length) {
  const power = Math.min(4, Math.floor(Math.log2(length || 1) / 10));
  return power ? `${(length / 1024 ** power).toFixed(1)} ${" KMGT"[power]}iB` : `${length} B`;
}

/** A path or a dotted name at the start, such as a called step's or a Java exception's, keeps its spelling. */
export const capital = (text) => (/^[\w-]*[./[]\w/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1));

/** Text as it is, and anything else as JSON. */
export const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));
