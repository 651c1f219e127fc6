// English and Spanish, and how numbers and times are written in each.

import { SPANISH } from "./spanish.js";

let current = localStorage.getItem("language") ?? navigator.languages.find((tag) => /^(en|es)\b/.test(tag)) ?? "en";
let zone = "UTC";

export const language = () => current.slice(0, 2);

/** @param {string} tag */
export function setLanguage(tag) {
  current = tag;
  localStorage.setItem("language", tag);
}

/** Times are shown in the zone that the project's schedules use. @param {string} name */
export function setZone(name) {
  zone = name;
}

/** The type checker refuses a text that has no Spanish.
 * @param {keyof typeof SPANISH} english @param {Record<string, string | number>} [values] */
export function t(english, values = {}) {
  const text = language() === "es" ? SPANISH[english] : english;
  return text.replace(/\{(\w+)\}/g, (_, name) =>
    typeof values[name] === "number" ? count(values[name]) : values[name],
  );
}

/** Formats are slow to make. @type {Map<string, any>} */
const formats = new Map();

/** @template F @param {new (locale: string, options: any) => F} Format @param {object} options @returns {F} */
function format(Format, options = {}) {
  const id = current + Format.name + JSON.stringify(options);
  const locale = navigator.languages.find((tag) => tag.startsWith(language())) ?? current;
  if (!formats.has(id)) formats.set(id, new Format(locale, options));
  return formats.get(id);
}

/** @param {number} number */
export const count = (number) => format(Intl.NumberFormat).format(number);

/** @param {number} number */
export const compact = (number) => format(Intl.NumberFormat, { notation: "compact" }).format(number);

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${count(Math.round(seconds * 10) / 10)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

/** @param {string} time */
export const moment = (time) =>
  format(Intl.DateTimeFormat, { dateStyle: "medium", timeStyle: "short", timeZone: zone }).format(new Date(time));

/** @param {Date} day @param {Intl.DateTimeFormatOptions} parts */
export const calendarDay = (day, parts) => format(Intl.DateTimeFormat, { ...parts, timeZone: "UTC" }).format(day);

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

/** @param {string} time */
export function relative(time) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  if (!unit) return seconds < 0 ? t("just now") : t("in a moment");
  return format(Intl.RelativeTimeFormat).format(Math.round(seconds / unit[1]), unit[0]);
}
