// Brings what is shown up to date in place, so that focus, selection and scrolling stay as they are.
// Listeners are not carried over, so live content acts through links and `data-` attributes.

import { el } from "../common/dom.js";

/** A card is known by its title. @param {Node} node */
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return `${node.nodeName} ${node.getAttribute(node.nodeName === "SECTION" ? "aria-label" : "data-key")}`;
}

/**
 * Like `fill`, but it keeps each element whose tag and `data-key` are still there.
 * @param {Element} parent
 * @param {(import("../common/dom.js").Child | import("../common/dom.js").Child[])[]} children
 */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, el("div", {}, ...children));
  // An element loses the focus when it moves.
  if (focused instanceof HTMLElement && focused !== document.activeElement)
    focused.focus({ preventScroll: true });
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function patchChildren(old, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...old.childNodes].reverse()) {
    if (!spare.get(keyOf(node))?.push(node)) spare.set(keyOf(node), [node]);
  }
  const pairs = [...fresh.childNodes].map((node) => ({ node, kept: spare.get(keyOf(node))?.pop() }));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const { node, kept } of pairs) {
    if (kept && kept === next) next = kept.nextSibling;
    else old.insertBefore(kept ?? node, next);
    if (kept instanceof Element && node instanceof Element) patchElement(kept, node);
    else if (kept && kept.nodeValue !== node.nodeValue && !isSelected(kept)) kept.nodeValue = node.nodeValue;
  }
}

/** @param {Node} node */
export function isSelected(node) {
  const selection = getSelection();
  return Boolean(selection && !selection.isCollapsed && selection.containsNode(node, true));
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function patchElement(old, fresh) {
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The page's policy forbids the attribute, and allows the property.
    if (name === "style" && (old instanceof HTMLElement || old instanceof SVGElement))
      old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}
