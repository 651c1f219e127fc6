// Pages are functions from state to a tree, which is patched into the document.
// Strings only ever become text nodes and attributes, so nothing from a database can become markup.

const SVG = "http://www.w3.org/2000/svg";

/**
 * @param {string} selector A tag with its classes, such as `button.primary`.
 * @param {Row} [props] Attributes, `on…` handlers, `style` as an object, and a `key` that is the element's identity.
 * @param {Child[]} children
 * @returns {VNode}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag: tag || "div", props: names ? { ...props, class: names } : props, children: children.flatMap(flatten) };
}

/** An absent child keeps its place, so that those after it keep their elements and the focus.
 * @param {Child} child @returns {(VNode | string)[]} */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  return [typeof child === "number" ? String(child) : child || ""];
}

/** @param {Element} parent @param {(VNode | string)[]} before @param {(VNode | string)[]} after */
function patchChildren(parent, before, after) {
  const nodes = [...parent.childNodes];
  after.forEach((next, n) => {
    const [old, node] = [before[n], nodes[n]];
    if (
      typeof old === "object" &&
      typeof next === "object" &&
      old.tag === next.tag &&
      old.props.key === next.props.key
    ) {
      patch(/** @type {HTMLElement} */ (node), old, next);
    } else if (old !== next) {
      const made = typeof next === "string" ? next : create(parent, next);
      if (node) node.replaceWith(made);
      else parent.append(made);
    }
  });
  nodes.slice(after.length).forEach((node) => node.remove());
}

/** @param {Element} parent @param {VNode} next */
function create(parent, next) {
  const isDrawing = next.tag === "svg" || parent.namespaceURI === SVG;
  const element = isDrawing ? document.createElementNS(SVG, next.tag) : document.createElement(next.tag);
  patch(element, h(next.tag), next);
  if (next.props.oncreate) queueMicrotask(() => next.props.oncreate(element));
  return element;
}

/** @param {HTMLElement | SVGElement} element @param {VNode} old @param {VNode} next */
function patch(element, old, next) {
  patchChildren(element, old.children, next.children);
  const properties = /** @type {Row} */ (element);
  for (const name in { ...old.props, ...next.props }) {
    const value = next.props[name];
    if (name === "key" || name === "oncreate") continue;
    if (name.startsWith("on")) {
      properties[name] = value && ((/** @type {Event} */ event) => settle(value(event)));
    } else if (name === "checked" || (name === "value" && next.tag !== "option")) {
      if (properties[name] !== value) properties[name] = value ?? "";
    } else if (name === "style") {
      Object.entries(value ?? {}).forEach(([property, to]) => element.style.setProperty(property, to));
    } else if (value !== old.props[name]) {
      const isAbsent = value == null || (value === false && !name.startsWith("aria-"));
      if (isAbsent) element.removeAttribute(name);
      else element.setAttribute(name, value);
    }
  }
}

/** A handler's changes show at once, and again when its promise is kept. @param {unknown} result */
function settle(result) {
  redraw();
  if (result instanceof Promise) result.finally(redraw);
}

let draw = () => {};
let isDue = false;

export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    draw();
  });
}

/** @param {Element} root @param {() => Child} view */
export function mount(root, view) {
  /** @type {(VNode | string)[]} */
  let shown = [];
  draw = () => {
    const next = flatten(view());
    patchChildren(root, shown, next);
    shown = next;
  };
  redraw();
}
