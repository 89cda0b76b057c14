// Numbers as people read them.

/** @param {number} value */
export function threeDigits(value) {
  return Math.abs(value) >= 100 ? value.toFixed(0) : String(Number(value.toPrecision(3)));
}

/** @param {number} ns */
export function shownTime(ns) {
  const size = Math.abs(ns);
  if (size < 999.5) return ns === 0 ? "0" : `${Math.round(ns)} ns`;
  if (size < 999.5e3) return `${threeDigits(ns / 1e3)} µs`;
  if (size < 999.5e6) return `${threeDigits(ns / 1e6)} ms`;
  if (size < 120e9) return `${threeDigits(ns / 1e9)} s`;
  if (size < 7200e9) return `${threeDigits(ns / 60e9)} min`;
  return size < 172800e9 ? `${threeDigits(ns / 3600e9)} h` : `${threeDigits(ns / 86400e9)} days`;
}

/**
 * A point in time, with as many digits as tell it from one `step` later.
 * @param {number} ns
 * @param {number} step
 */
export function shownInstant(ns, step) {
  const size = Math.max(Math.abs(ns), step);
  const power = Math.min(3, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  const digits = Math.max(0, 3 * power - Math.floor(Math.log10(Math.max(step, 1))));
  return `${(ns / 1000 ** power).toFixed(digits)} ${["ns", "µs", "ms", "s"][power]}`;
}

/** @param {number} bytes */
export function shownSize(bytes) {
  const power = Math.min(6, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${threeDigits(bytes / 1024 ** power)} ${power ? `${"KMGTPE"[power - 1]}iB` : "B"}`;
}

/** @param {number} share From 0 to 1. */
export function shownShare(share) {
  if (!(share > 0)) return "0%";
  return share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;
}

/** @param {number} count */
export function shownCount(count) {
  return Math.round(count).toLocaleString("en");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${shownCount(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}
