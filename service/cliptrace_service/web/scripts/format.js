// Formatting and parsing of displayed values.

/** Format `seconds` as [h:]m:ss. 83.25 gives "1:23", or "1:23.3" with one decimal. */
export function formatTime(seconds, decimals = 0) {
  const [wholeSeconds, fraction] = Math.max(seconds, 0).toFixed(decimals).split(".");
  const [hours, minutes] = [Math.floor(wholeSeconds / 3600), Math.floor(wholeSeconds / 60) % 60];
  const padToTwoDigits = (value) => String(value).padStart(2, "0");
  const head = hours ? `${hours}:${padToTwoDigits(minutes)}` : minutes;
  return `${head}:${padToTwoDigits(wholeSeconds % 60)}${fraction ? `.${fraction}` : ""}`;
}

/** Return the seconds in "83.5", "1:23,5" or "0:01:23.5", or NaN for invalid `text`. */
export function parseTime(text) {
  const cleaned = text.trim().replace(",", ".");
  if (!/^(\d+:){0,2}\d+(\.\d+)?$/.test(cleaned)) return NaN;
  return cleaned.split(":").reduce((total, part) => total * 60 + Number(part), 0);
}

/** Format an interval in seconds as "0:01.5 – 0:06.5". */
export function formatInterval(start, end) {
  return `${formatTime(start, 1)} – ${formatTime(end, 1)}`;
}

/** Format `fraction` as a percentage. Only exactly 0 and 1 give "0%" and "100%". */
export function formatPercent(fraction) {
  if (fraction > 0 && fraction < 0.01) return "<1%";
  if (fraction > 0.99 && fraction < 1) return ">99%";
  return `${Math.round(fraction * 100)}%`;
}

/** Format `bytes` in decimal units, such as "1.5 kB". */
export function formatBytes(bytes) {
  const units = ["bytes", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  const value = bytes / 1000 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${units[power]}`;
}

/** Format an ISO 8601 timestamp in the user's locale and time zone. */
export function formatDateTime(isoTimestamp) {
  return new Date(isoTimestamp).toLocaleString(undefined, {
    dateStyle: "medium",
    timeStyle: "short",
  });
}

/** Format `number` with its noun, such as "1 file" or "2 files". */
export function formatCount(number, singular, plural = `${singular}s`) {
  return `${number.toLocaleString()} ${number === 1 ? singular : plural}`;
}

/** Format a file's streams as "1920×1080", "1920×1080, silent" or "Audio only". */
export function formatMediaProperties({ width, height, has_sound }) {
  return width ? `${width}×${height}${has_sound ? "" : ", silent"}` : "Audio only";
}

/** Join the truthy `parts` into one line. */
export function joinParts(...parts) {
  return parts.filter(Boolean).join(" · ");
}

/** Return the non-empty tags in comma-separated `text`. */
export function splitTags(text) {
  return text
    .split(",")
    .map((tag) => tag.trim())
    .filter(Boolean);
}

export const MODALITY_LABELS = {
  both: "Video and audio",
  video: "Video only",
  audio: "Audio only",
};
