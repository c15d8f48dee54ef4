// Numbers, times and values as people read them.

const whole = new Intl.NumberFormat("en");
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const number = (value) => whole.format(value);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
export const time = (iso) => moment.format(new Date(iso));
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));
export const commaList = (text) =>
  text
    .split(/[,\n]/)
    .map((item) => item.trim())
    .filter(Boolean);

export function clipped(text, most) {
  if (text.length <= most) return text;
  // Not within a word if a space is near, and never within a surrogate pair.
  return `${text.slice(0, most).replace(/\s+\S{0,20}$|[\ud800-\udbff]$/, "")}…`;
}

export function bytes(count) {
  if (count < 1000) return counted(count, "byte");
  return count < 1e6 ? `${Math.round(count / 1e3)} kB` : `${(count / 1e6).toFixed(1)} MB`;
}

export function duration(milliseconds) {
  if (milliseconds < 1000) return `${milliseconds.toFixed(milliseconds < 10 ? 1 : 0)} ms`;
  return milliseconds < 120_000 ? `${(milliseconds / 1000).toFixed(1)} s` : `${Math.round(milliseconds / 60_000)} min`;
}

// Lightness and hue. Each reads on a light page and on a dark one.
// prettier-ignore
const PALETTE = [
  [0.6, 262], [0.7, 50], [0.64, 152], [0.66, 345], [0.73, 205], [0.8, 92],
  [0.56, 305], [0.57, 25], [0.77, 128], [0.53, 215], [0.78, 300], [0.54, 80],
];

/** The colour of a topic or cluster. Past the palette's end, its hues come round again a little turned. */
export function colour(index) {
  const [lightness, hue] = PALETTE[index % PALETTE.length];
  return `oklch(${lightness} 0.15 ${hue + 17 * Math.floor(index / PALETTE.length)})`;
}
