// DOM construction. A string always becomes a text node, never markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/**
 * Create an HTML element, by the hyperscript convention: `h("a.button.quiet", {href, onclick},
 * "text", node, [more])`.
 *
 * The attributes are optional, and `style` is an object of CSS properties. Attributes and children
 * that are null, undefined or false are omitted.
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return populateElement(document.createElement(tag || "div"), classes, rest);
}

/** Create an SVG element from the same arguments as `h`. */
export function createSvgElement(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return populateElement(document.createElementNS(SVG_NAMESPACE, tag), classes, rest);
}

/** Replace the children of `element` by the rules of `h`, and return `element`. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return element;
}

function populateElement(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (!isPresent(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") setStyle(element, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, rest);
}

/** Set the CSS `properties`, custom ones included, on `element`. */
export function setStyle(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}
