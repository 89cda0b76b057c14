// What follows `#` in the address, which is the whole state of the page.

/** @typedef {Record<string, string | number | undefined>} Fields */
/** @typedef {{ job: string } | { run: number }} Subject A pool's job, or a run by its process id. */

/** @returns {Record<string, string | undefined>} */
export function place() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @param {Fields} fields Empty ones are left out. */
export function addressOf(fields) {
  const given = Object.entries(fields).filter(([, value]) => value);
  return `#${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/** The address of this page, with some fields changed. @param {Fields} fields */
export function amended(fields) {
  return addressOf({ ...place(), ...fields });
}

/** Goes there, and adds nothing to the browser's history. @param {Fields} fields */
export function amend(fields) {
  location.replace(amended(fields));
}
