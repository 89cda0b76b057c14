// The form that makes a job file, has it checked as it is typed, and submits it.

import { callApi, coalesced } from "../common/api.js";
import { button, card, el, fill } from "../common/dom.js";
import { patch } from "./patch.js";
import { addressOf } from "./place.js";

/** @typedef {{ field: string | null, line: number | null, text: string }} Problem */
/** @typedef {{ text: string, problems: Problem[], warnings: string[], description: string | null, is_checked: boolean, id: string | null }} Verdict */

const TYPING_PAUSE_MS = 200;
/** Each field's name, its label and its hint, in groups. */
const FIELD_GROUPS = {
  "What it needs": [
    ["ranks", "Ranks", "1"],
    ["nodes", "Nodes", "any"],
    ["threads", "Threads of a rank", "1"],
    ["time", "Time limit", "such as 2h or 1:30:00"],
    ["memory", "Memory of a rank", "such as 2gb"],
    ["gpus", "GPUs on a node", "0"],
  ],
  "Where and when": [
    ["class", "Class", "the default"],
    ["partition", "Partition", "the class's"],
    ["account", "Account", ""],
    ["start", "Not before", "such as 22:00 or now+1h"],
    ["requirements", "Nodes must have", "such as Memory >= 4096"],
  ],
  Files: [
    ["folder", "Folder", "where muster ui was typed"],
    ["output", "Output and errors", "kept for the job's page"],
  ],
};

/** It outlasts the screen, so that a look at the queue loses nothing. @type {Record<string, string | boolean>} */
const draft = {};

/**
 * @param {string} name
 * @param {string} label
 * @param {HTMLInputElement | HTMLTextAreaElement} control
 */
function formField(name, label, control) {
  Object.assign(control, { name, id: `field-${name}`, value: draft[name] ?? "", spellcheck: false });
  control.setAttribute("aria-describedby", `problem-${name}`);
  const problem = el("p", { class: "problem", id: `problem-${name}` });
  return el("div", { class: "field" }, el("label", { for: control.id }, label), control, problem);
}

/** @param {string[]} field Its name, its label and its hint. */
function textField([name, label, placeholder]) {
  const list = ["class", "partition"].includes(name) && `known-${name}`;
  return formField(name, label, el("input", { type: "text", autocomplete: "off", placeholder, list }));
}

/**
 * @param {string} name
 * @param {string} label
 */
function tickField(name, label) {
  return el(
    "label",
    { class: "tick" },
    el("input", { type: "checkbox", name, checked: draft[name] === true }),
    label,
  );
}

/** Offers the pool's names. A pool that does not answer is told of by the check. @param {HTMLElement} parent */
async function offerNames(parent) {
  const [{ classes }, { nodes }] = await Promise.all([callApi("classes"), callApi("nodes")]).catch(() => [
    { classes: [] },
    { nodes: [] },
  ]);
  /** @type {Record<string, string[]>} */
  const known = {
    class: classes
      .map((/** @type {{ name: string }} */ it) => it.name)
      .filter((/** @type {string} */ it) => it !== "interactive"),
    partition: ["all", ...nodes.flatMap((/** @type {{ partitions: string[] }} */ it) => it.partitions)],
  };
  for (const [name, all] of Object.entries(known)) {
    parent.append(
      el(
        "datalist",
        { id: `known-${name}` },
        [...new Set(all)].map((value) => el("option", { value })),
      ),
    );
  }
}

/**
 * @param {Verdict} verdict
 * @param {boolean} isBegun Whether the script has been typed in, or the form sent.
 */
function verdictLines({ problems, warnings, is_checked: isChecked }, isBegun) {
  const fine = isChecked
    ? "The queue would take this job."
    : "The file is sound. No pool is up, so submitting starts one of this machine.";
  const faults = problems.filter(({ field }) => isBegun || field !== "script");
  return [
    problems.length === 0 && el("p", { class: "fine" }, fine),
    faults.length < problems.length && el("p", { class: "quiet" }, "Type what the job is to run."),
    ...faults.map(({ field, line, text }) =>
      el("p", { class: "problem" }, line ? `line ${line}: ` : field && `${field}: `, text),
    ),
    ...warnings.map((text) => el("p", { class: "caution" }, text)),
  ];
}

/** @param {import("./parts.js").App} app */
export function formScreen({ machine }) {
  const [file, lines, reading] = [
    el("pre", { class: "file" }),
    el("div", { class: "verdicts", role: "status" }),
    el("pre"),
  ];
  const script = el("textarea", { rows: 6, placeholder: "muster run ./solver input.dat" });
  const groups = Object.entries(FIELD_GROUPS).map(([title, fields]) =>
    el("fieldset", {}, el("legend", {}, title), fields.map(textField)),
  );
  const submit = el("button", { type: "submit", class: "primary" }, "Submit");
  const ticks = [tickField("exclusive", "Whole nodes"), tickField("hold", "Hold it until I release it")];
  const form = el(
    "form",
    {},
    textField(["name", "Name", "job"]),
    formField("script", "Script", script),
    groups,
    el("footer", {}, ticks, submit),
  );

  const show = (/** @type {Verdict} */ verdict) => {
    const isBegun = "script" in draft;
    const isWrong = (/** @type {number} */ at) => verdict.problems.some(({ line }) => line === at + 1);
    const kind = (/** @type {string} */ text, /** @type {number} */ at) =>
      isWrong(at) ? "wrong" : /^#\s*@/.test(text) && "directive";
    patch(
      file,
      verdict.text.split(/(?<=\n)/).map((text, at) => el("span", { class: kind(text, at) }, text)),
    );
    patch(lines, verdictLines(verdict, isBegun));
    patch(reading, verdict.description);
    for (const note of form.querySelectorAll(".problem")) {
      const problem = verdict.problems.find(
        ({ field }) => `problem-${field}` === note.id && (isBegun || field !== "script"),
      );
      fill(note, problem?.text.split("\n")[0]).previousElementSibling?.setAttribute(
        "aria-invalid",
        String(Boolean(problem)),
      );
    }
  };
  const check = coalesced(async () => show(await callApi("check", {}, draft)));
  const send = coalesced(async () => {
    draft.script ??= "";
    /** @type {Verdict} */
    const verdict = await callApi("submit", {}, draft).finally(() => (submit.disabled = false));
    show(verdict);
    if (verdict.id) location.assign(addressOf({ job: verdict.id }));
    else /** @type {HTMLElement} */ (form.querySelector("[aria-invalid=true]") ?? submit).focus();
  });
  let timer = 0;
  form.addEventListener("input", ({ target }) => {
    const { name, type, checked, value } = /** @type {HTMLInputElement} */ (target);
    draft[name] = type === "checkbox" ? checked : value;
    clearTimeout(timer);
    timer = setTimeout(check, TYPING_PAUSE_MS);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit.disabled = true;
    send();
  });
  check();
  if (machine().pool) offerNames(form);
  const copy = button("Copy", () =>
    navigator.clipboard
      .writeText(file.textContent ?? "")
      .catch(() => getSelection()?.selectAllChildren(file)),
  );
  const details = el("details", {}, el("summary", {}, "How it is read"), reading);
  return [
    el(
      "div",
      { class: "columns wide submit" },
      card("New job", undefined, form),
      card("Job file", copy, file, lines, details),
    ),
  ];
}
