// Elements made from values, never from markup, so that a file's or a rater's name stays text.
/** @typedef {Node | string | false | undefined | null} Child */

/** @param {Child[]} children */
export const present = (children) => children.filter((child) => typeof child === "string" || child instanceof Node);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function html(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...present(children));
  return element;
}

/** @type {(tag: string, attributes?: Record<string, string | number>, ...children: Child[]) => SVGElement} */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...present(children));
  return element;
}

/** @type {(text: string, action: () => unknown, key?: string) => HTMLButtonElement} */
export function button(text, action, key) {
  const hint = key && html("kbd", { ariaHidden: "true" }, key);
  return html("button", { type: "button", onclick: () => void action() }, text, hint);
}

/**
 * Follow a drag that starts on an element which stays put while its children are drawn anew.
 * @param {Element} element
 * @param {(event: PointerEvent) => ((event: PointerEvent) => void) | undefined} start Returns what each move does.
 */
export function onDrag(element, start) {
  /** @type {((event: PointerEvent) => void) | undefined} */
  let move;
  element.addEventListener("pointerdown", (event) => {
    if (!(event instanceof PointerEvent) || event.button !== 0 || !(move = start(event))) return;
    event.preventDefault();
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur(); // so that the keys work
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => event instanceof PointerEvent && move?.(event));
  element.addEventListener("lostpointercapture", () => (move = undefined));
}

/** @type {(event: Event, name: string) => string | undefined} */
export const dataOf = ({ target }, name) => (target instanceof SVGElement ? target.dataset[name] : undefined);
