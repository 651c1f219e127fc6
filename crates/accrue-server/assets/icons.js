import { h } from "./dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5z";

const PATHS = {
  arrow: "M2.5 8h11M9.5 4l4 4-4 4",
  check: "M3 8.5l3.2 3.2L13 4.5",
  clock: `${RING}M8 4.5V8l2.3 1.6`,
  close: "M4 4l8 8M12 4l-8 8",
  database: "M2.5 4c0-3 11-3 11 0s-11 3-11 0v8c0 3 11 3 11 0V4M2.5 8c0 3 11 3 11 0",
  edit: "M2.5 13.5l.7-3 8-8 2.3 2.3-8 8z",
  error: `${RING}M8 4.8v3.7M8 11v.1`,
  key: "M5 7.5a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM7.2 8.3L13 2.5M11 4.5l2 2",
  layers: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  play: "M4.5 2.8v10.4L13 8z",
  plus: "M8 3v10M3 8h10",
  rename: "M2 2h5.5L14 8.5 8.5 14 2 7.5zM5.2 5.2v.1",
  success: `${RING}M5.3 8.2l1.9 1.9 3.5-4`,
  table: "M2 3h12v10H2zM2 6.5h12M6 6.5V13",
  theme: "M13.5 9.6A5.9 5.9 0 1 1 6.4 2.5a5 5 0 0 0 7.1 7.1z",
  trash: "M2.5 4h11M6 4V2.5h4V4M4 4l.6 9.5h6.8L12 4M6.7 6.8v4M9.3 6.8v4",
  upload: "M8 10.5v-8M4.5 6L8 2.5 11.5 6M2.5 10.5v3h11v-3",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: PATHS[name] }));
