// Keyboard shortcuts, and every event that conceals the pictures.

import { cancelPendingPoint, toggleComparison } from "./comparison.js";
import { saveDecision } from "./decision.js";
import { $, $$, createHtml, setChildren } from "./dom.js";
import { evidenceViewer, revealEvidence, selectTool } from "./evidence.js";
import { selectStatusTab, stepQueue } from "./queue.js";
import { stepCandidate } from "./ranking.js";
import { referenceViewer, revealPhotograph, stepPhotograph } from "./reference.js";
import { keepInput } from "./search.js";
import { concealPictures, state } from "./state.js";
import { stepMember, stepSegment } from "./subject.js";

const ZOOM_STEP = 1.4;
const KEY_LABELS = { Escape: "Esc", ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", PageUp: "PgUp", PageDown: "PgDn" };
const TEXT_FIELDS = "textarea, input:not([type=checkbox], [type=radio], [type=range])";

const zoomViewers = (factor) => [evidenceViewer, referenceViewer].forEach((viewer) => viewer.zoomBy(factor));
const bindArguments = (action, argumentByKey) => Object.fromEntries(Object.entries(argumentByKey).map(([key, value]) => [key, () => action(value)]));

// Each row is [description, {key: action}].
const QUEUE_SHORTCUTS = [
  ["Hide the evidence and any sensitive reference", { Escape: concealPictures, h: concealPictures }],
  ["Previous, next in the queue", bindArguments(stepQueue, { ArrowUp: -1, ArrowDown: 1 })],
  ["Ten back, ten on", bindArguments(stepQueue, { PageUp: -10, PageDown: 10 })],
  ["Rooms, set aside, skipped, failed", bindArguments(selectStatusTab, { 1: 0, 2: 1, 3: 2, 4: 3 })],
  ["Filter the queue", { "/": () => $("#filter").elements.text.focus() }],
  ["Enlarge the two pictures", { f: () => $("#enlarge").click() }],
  ["This page", { "?": () => $("#help").click() }],
];
const WORKSPACE_SHORTCUTS = [
  ["Reveal the evidence; a sensitive reference", { r: revealEvidence, g: revealPhotograph }],
  ["Previous, next hotel", bindArguments(stepCandidate, { ArrowLeft: -1, ArrowRight: 1 })],
  ["Previous, next photograph", bindArguments(stepPhotograph, { "[": -1, "]": 1 })],
  ["Previous, next picture of a group", bindArguments(stepMember, { ",": -1, ".": 1 })],
  ["Previous, next segment of a file", bindArguments(stepSegment, { "<": -1, ">": 1 })],
  ["Zoom to fit, in, out", bindArguments(zoomViewers, { 0: 0, "+": ZOOM_STEP, "-": 1 / ZOOM_STEP })],
  ["Outline the matches", { m: () => $("#outlines").click() }],
  ["Move, paint, erase, box", bindArguments(selectTool, { v: "move", p: "paint", e: "erase", b: "box" })],
  ["Search; keep for a joint search", { s: () => state.comparing || $("#search-button").click(), t: keepInput }],
  ["Open or close the comparison", { k: toggleComparison }],
  ["Mark an agreement, a difference", bindArguments(selectTool, { a: "agreement", d: "difference" })],
  ["Confirm, reject, leave open", bindArguments(saveDecision, { c: "confirmed", x: "rejected", o: "open" })],
  ["Write a note; Enter leaves it", { n: () => $("#note").focus() }],
];
const SHORTCUTS = [...QUEUE_SHORTCUTS, ...WORKSPACE_SHORTCUTS];

const findAction = (key) => (state.ready ? SHORTCUTS : QUEUE_SHORTCUTS).find(([, actions]) => Object.hasOwn(actions, key))?.[1][key];

window.addEventListener("keydown", (event) => {
  const { target } = event, key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const isTyping = target.matches(TEXT_FIELDS);
  if (key === "Escape" || (key === "h" && !isTyping)) {
    // By default Esc empties a search field without an input event, and H selects an option of a list.
    if (key === "h" || target.matches("[type=search]")) event.preventDefault();
    concealPictures();
    cancelPendingPoint();
    if (!$("dialog[open], select:open")) target.blur();
    return;
  }
  const usesKeys = isTyping || target.closest("select") || (target.matches("[type=range]") && key.length > 1);
  const hasModifier = (event.ctrlKey || event.altKey || event.metaKey) && !event.getModifierState("AltGraph");
  const isHeldLetter = event.repeat && /^[a-z]$/.test(key); // A held key must not repeat a log entry.
  if (!findAction(key) || usesKeys || hasModifier || isHeldLetter || $("dialog[open]") || !state.overview) return;
  event.preventDefault();
  findAction(key)();
}, { capture: true });

document.addEventListener("visibilitychange", concealPictures);

// A modal dialog disables the Hide button.
for (const dialog of $$("dialog")) dialog.addEventListener("beforetoggle", ({ newState }) => newState === "open" && concealPictures());

// A native drop-down list takes all key events from the page. style.css replaces it where the browser can.
if (!CSS.supports("appearance", "base-select")) {
  for (const type of ["pointerdown", "focusin"]) document.addEventListener(type, ({ target }) => target.closest("select") && concealPictures(), true);
}

// A list or slider that was set with the pointer returns the focus, so that shortcuts work again.
let usedPointer = false;
for (const type of ["pointerdown", "keydown"]) document.addEventListener(type, () => (usedPointer = type === "pointerdown"), true);
document.addEventListener("change", ({ target }) => {
  if (usedPointer && target.matches("select, [type=range]")) setTimeout(() => target.blur());
}, true);

setChildren($("#keys"), SHORTCUTS.map(([description, actions]) => [
  createHtml("dt", {}, Object.keys(actions).map((key) => createHtml("kbd", {}, KEY_LABELS[key] ?? key.toUpperCase()))),
  createHtml("dd", {}, description),
]));
