// The layers of a project: each pipeline to the right of those that it waits for.

import { pipelinePath } from "./api.js";
import { h } from "./dom.js";
import { t } from "./language.js";
import { card, stateName } from "./ui.js";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [200, 48, 280, 62];

/** Where each pipeline goes. It sits level with those that it needs, as far as there is room.
 * @param {Pipeline[]} pipelines */
function arrange(pipelines) {
  /** @type {Map<string, {x: number, y: number}>} */
  const places = new Map();
  for (let x = 0; places.size < pipelines.length; x += ACROSS) {
    const layer = pipelines.filter(({ name, needs }) => !places.has(name) && needs.every((need) => places.has(need)));
    if (!layer.length) break;
    const level = (/** @type {Pipeline} */ { needs }) =>
      needs.reduce((sum, need) => sum + (places.get(need)?.y ?? 0) / needs.length, 0);
    let free = 0;
    for (const pipeline of layer.sort((a, b) => level(a) - level(b))) {
      const y = Math.max(free, level(pipeline));
      places.set(pipeline.name, { x, y });
      free = y + DOWN;
    }
  }
  return places;
}

/** @param {Pipeline[]} all */
export function graph(all) {
  const needed = new Set(all.flatMap(({ needs }) => needs));
  const linked = all.filter(({ name, needs }) => needs.length || needed.has(name));
  if (!linked.length) return null;
  const places = arrange(linked);
  const at = (/** @type {string} */ name) => places.get(name) ?? { x: 0, y: 0 };
  const width = Math.max(...linked.map(({ name }) => at(name).x)) + WIDTH;
  const height = Math.max(...linked.map(({ name }) => at(name).y)) + HEIGHT;

  /** @param {string} from @param {string} to */
  const edge = (from, to) => {
    const [x1, y1, x2, y2] = [at(from).x + WIDTH, at(from).y + HEIGHT / 2, at(to).x - 2, at(to).y + HEIGHT / 2];
    return h("path", { d: `M${x1} ${y1}C${x1 + 44} ${y1} ${x2 - 44} ${y2} ${x2} ${y2}m-5 -4l5 4l-5 4` });
  };
  /** @param {Pipeline} pipeline */
  const node = ({ name, state }) => {
    const style = { left: `${at(name).x}px`, top: `${at(name).y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` };
    return h(
      "a.node",
      { class: state, href: `#/${pipelinePath(name)}`, title: name, style },
      h("strong", {}, name),
      h("small", {}, stateName(state)),
    );
  };
  const edges = h(
    "svg",
    { width, height, "aria-hidden": true },
    linked.map(({ name, needs }) => needs.map((need) => edge(need, name))),
  );
  return card(
    t("Layers"),
    h("span.muted", {}, t("Each runs after those on its left.")),
    h(".graph", {}, h("", {}, edges, linked.map(node))),
  );
}
