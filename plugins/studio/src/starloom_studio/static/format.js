// Numbers, times and values, as the page writes them.
export const number = (value) => value.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 2 : 1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

export function moment(time) {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export const place = ({ file, line }) => (line ? `${file}:${line}` : file);

export const written = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const includes = (text, part) => text.toLowerCase().includes(part.trim().toLowerCase());
