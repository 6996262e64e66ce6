// The page's building blocks. A string always becomes a text node, and never markup.

/**
 * @typedef {Node | string} Child
 * @typedef {"good" | "warn" | "bad" | "plain"} Tone
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} [attributes]
 * @param {...Child} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** @param {string} classes @param {...Child} children */
export const span = (classes, ...children) => element("span", { class: classes }, ...children);
/** @param {string} classes @param {...Child} children */
export const box = (classes, ...children) => element("div", { class: classes }, ...children);
/** @param {string} text */
export const code = (text) => element("code", {}, text);
/** @param {Tone} tone @param {string} text */
export const badge = (tone, text) => span(`badge ${tone}`, text);
/** @param {string} title @param {HTMLElement} control */
export const field = (title, control) => element("label", {}, span("", title), control);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * A double click acts once, also where its second click lands on another button.
 * @param {string} text
 * @param {() => unknown} act
 * @param {Record<string, string>} [attributes]
 */
export function button(text, act, attributes = {}) {
  const made = element("button", { type: "button", ...attributes }, text);
  made.onclick = ({ detail: clicks }) => void (clicks > 1 || act());
  return made;
}

/** @param {Record<string, string>} titles by value @param {Record<string, string>} [attributes] */
export function select(titles, attributes = {}) {
  const options = Object.entries(titles).map(([value, title]) =>
    element("option", { value }, title),
  );
  return element("select", attributes, ...options);
}

/** @param {string} label */
export const searchBox = (label) =>
  element("input", {
    type: "search",
    spellcheck: "false",
    placeholder: label,
    "aria-label": label,
  });

/** @param {string} classes @param {() => unknown} submit @param {...Child} children */
export function form(classes, submit, ...children) {
  const made = element("form", { class: classes }, ...children);
  made.onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return made;
}

/** @param {string} title @param {Child[]} controls @param {...Child} children */
export function card(title, controls, ...children) {
  const head = box("head", element("h2", {}, title), ...controls);
  return element("section", { class: "card", "aria-label": title }, head, ...children);
}

/** @param {string} title @param {string} value @param {...Child} more */
export const tile = (title, value, ...more) =>
  box("card tile", span("", title), element("b", {}, value), ...more);

/** @param {number} share from 0 to 1 @param {Tone | ""} [tone] */
export function bar(share, tone = "") {
  const filled = element("i");
  filled.style.width = `${Math.ceil(100 * Math.min(share || 0, 1))}%`;
  return span(`bar ${tone}`, filled);
}

/**
 * Leaves alone what has not changed, and with it the focus and the selection.
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  const nodes = children.map((child) => (typeof child === "string" ? new Text(child) : child));
  if (nodes.length !== parent.childNodes.length) return parent.replaceChildren(...nodes);
  nodes.forEach((node, index) => {
    if (!node.isEqualNode(parent.childNodes[index])) parent.childNodes[index].replaceWith(node);
  });
}
