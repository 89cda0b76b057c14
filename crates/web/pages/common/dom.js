// Making elements. Every string becomes a text node or an attribute's value, so users' text stays text.

/** @typedef {Node | string | number | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {Element} Made
 * @param {Made} element
 * @param {Attributes} attributes A function listens for the event of that name, and `style` holds declarations.
 * @param {(Child | Child[])[]} children
 */
function furnished(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === undefined || value === false) continue;
    // The page's policy forbids the attribute, and allows the property.
    else if (name === "style" && "style" in element) {
      /** @type {CSSStyleDeclaration} */ (element.style).cssText = String(value);
    } else element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, ...children);
}

/**
 * Replaces an element's children.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {(Child | Child[])[]} children
 */
export function fill(parent, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat()) {
    if (child || child === 0) fragment.append(typeof child === "number" ? String(child) : child);
  }
  parent.replaceChildren(fragment);
  return parent;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function el(tag, attributes = {}, ...children) {
  return furnished(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return furnished(element, attributes, children);
}

/**
 * @param {Child} label
 * @param {(event: MouseEvent) => unknown} click
 * @param {Attributes} attributes
 */
export function button(label, click, attributes = {}) {
  return el("button", { type: "button", click, ...attributes }, label);
}

/**
 * A titled box.
 * @param {string} title
 * @param {Child | Child[]} beside What stands at the other end of the title's line.
 * @param {(Child | Child[])[]} children
 */
export function card(title, beside, ...children) {
  const head = el("header", {}, el("h2", {}, title), el("div", { class: "beside" }, beside));
  return el("section", { class: "card", "aria-label": title }, head, ...children);
}

/**
 * @param {string[]} headings One that starts with `>` is of numbers, which line up on the right.
 * @param {(Child | Child[])[][]} rows
 */
export function table(headings, rows) {
  const kind = (/** @type {number} */ at) => (headings[at]?.startsWith(">") ? "number" : undefined);
  const head = headings.map((text, at) =>
    el("th", { scope: "col", class: kind(at) }, text.replace(/^>/, "")),
  );
  const body = rows.map((cells) =>
    el(
      "tr",
      {},
      cells.map((cell, at) => el("td", { class: kind(at) }, cell)),
    ),
  );
  return el("table", {}, el("thead", {}, el("tr", {}, head)), el("tbody", {}, body));
}

/**
 * What stands where there is nothing to show.
 * @param {string} headline
 * @param {(Child | Child[])[]} advice
 */
export function emptyState(headline, ...advice) {
  return el("div", { class: "empty" }, el("strong", {}, headline), el("p", {}, ...advice));
}

/** @param {string} colour Any colour of CSS's. */
export function swatch(colour) {
  return el("i", { class: "swatch", style: `background:${colour}` });
}

/** @param {[string, string][]} entries Each a colour and what it means. */
export function legend(entries) {
  const items = entries.map(([colour, text]) => el("span", {}, swatch(colour), text));
  return el("div", { class: "legend" }, items);
}

/** @param {[string, number][]} parts Each a colour, and its share of the whole width. */
export function bar(parts) {
  const part = (/** @type {[string, number]} */ [colour, share]) =>
    el("i", { style: `background:${colour};width:${100 * Math.min(share || 0, 1)}%` });
  return el("span", { class: "bar", "aria-hidden": "true" }, parts.map(part));
}
