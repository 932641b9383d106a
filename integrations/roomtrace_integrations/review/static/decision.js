// Decisions and notes on the selected hotel. Only a verdict button or its key records a decision.

import { saveEvent } from "./api.js";
import { $, $$, createHtml, ignoreRepeatedClick, setChildren, showDialog } from "./dom.js";
import { createBadge, formatAuthor, formatCandidate, formatCount, formatTimestamp, getFileName } from "./formatting.js";
import { refreshQueue } from "./queue.js";
import { findDecision } from "./ranking.js";
import { state, watchState } from "./state.js";
import { isGroupSelected, openMember, refreshSubject } from "./subject.js";

const MAX_LISTED_NAMES = 5;
const noteField = $("#note");
const revealedKeys = new Set(); // Of the files that were revealed since the page was loaded.
const unsavedNotes = new Map(); // Text whose save failed, by target id. It returns to the field with its target.
let target = null; // {key, hotel_id}: what the text in `noteField` is about.

const getTargetId = ({ key, hotel_id }) => JSON.stringify([key, hotel_id]);
export const isWritingNote = () => document.activeElement === noteField || noteField.value.trim() !== "";

// Empties the field and calls `save(text)`. If that fails, the text is restored.
async function submitNote(save) {
  const text = noteField.value.trim(), targetId = getTargetId(target);
  noteField.value = "";
  try {
    await save(text);
  } catch (error) {
    if (text) unsavedNotes.set(targetId, [unsavedNotes.get(targetId), text].filter(Boolean).join("\n"));
    restoreUnsavedNote();
    throw text && unsavedNotes.has(targetId) ? new Error(`${error.message} Your note is kept with its hotel until it is saved: ${text}`) : error;
  }
  await Promise.all([refreshSubject(), refreshQueue()]);
}

function restoreUnsavedNote() {
  const targetId = getTargetId(target);
  if (unsavedNotes.has(targetId)) noteField.value = [unsavedNotes.get(targetId), noteField.value].filter(Boolean).join("\n");
  unsavedNotes.delete(targetId);
  renderStatus();
}

async function resolveConflict(cause) {
  if (!cause?.conflict) return null;
  setChildren($("#conflict-dialog p"), cause.error);
  const other_confirmations = await showDialog($("#conflict-dialog"));
  if (!other_confirmations) throw new Error("The confirmation was cancelled, so it was not saved.");
  return { other_confirmations };
}

// Grouping can be wrong, so a group is not confirmed unasked while one of its pictures has never been revealed.
async function shouldConfirmGroup() {
  const unseen = state.group.members.filter(({ key, is_listed_apart }) => !is_listed_apart && !revealedKeys.has(key));
  if (!unseen.length) return true;
  const names = unseen.slice(0, MAX_LISTED_NAMES).map(({ path }) => getFileName(path)).join(", ");
  setChildren($("#group-dialog p"), `Not yet revealed: ${formatCount(unseen.length, "picture")} (${names}${unseen.length > MAX_LISTED_NAMES ? ", …" : ""}). A group can hold a picture of another room.`);
  const choice = await showDialog($("#group-dialog"));
  if (choice === "open") await openMember(unseen[0].key);
  return choice === "confirm";
}

export async function saveDecision(verdict) {
  const body = { ...target, search: state.search?.number, verdict };
  if (verdict === "confirmed" && isGroupSelected() && !(await shouldConfirmGroup())) return;
  return submitNote((note) => saveEvent("decision", { ...body, note }, resolveConflict));
}

function saveNote() {
  const body = target;
  if (noteField.value.trim()) return submitNote((text) => saveEvent("note", { ...body, text }));
}

function renderStatus() {
  const decision = findDecision(state.candidate), hasDraft = noteField.value.trim() !== "";
  const savedText = decision ? `Saved as ${formatAuthor(decision)}` : "Your work is kept apart from the automatic findings.";
  setChildren($("#saved"), hasDraft ? createHtml("span", { class: "remark" }, "Saved with your verdict, or as a note alone when you move on.") : savedText);
  $("#save-note").hidden = !hasDraft;
}

function createHistoryRow({ examiner, time, event: { verdict, note, text } }) {
  return createHtml("li", {}, createHtml("span", { class: "quiet" }, createBadge(verdict), ` ${examiner}, ${formatTimestamp(time)}`), createHtml("p", {}, note ?? text));
}

function describeSubject({ key, segment, label }) {
  if (isGroupSelected()) return `group ${key}, not only this picture`;
  return segment === null ? "this file" : label.toLowerCase();
}

noteField.oninput = renderStatus;
noteField.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  noteField.blur();
};
$("#save-note").onclick = saveNote;
for (const button of $$("[data-verdict]")) button.onclick = ignoreRepeatedClick(() => saveDecision(button.dataset.verdict));
window.addEventListener("beforeunload", (event) => (noteField.value.trim() || unsavedNotes.size) && event.preventDefault());

watchState(["revealed"], () => state.revealed && revealedKeys.add(state.picture.key));

watchState(["ready"], () => {
  noteField.readOnly = !state.ready;
  if (!state.ready) saveNote();
});

watchState(["subject", "candidate"], () => {
  const { subject, candidate } = state, newTarget = { key: subject.key, hotel_id: candidate?.hotel_id ?? null };
  if (target && getTargetId(target) !== getTargetId(newTarget)) saveNote();
  target = newTarget;
  restoreUnsavedNote();
  setChildren($("#about"), candidate ? `${formatCandidate(candidate)}, for ${describeSubject(subject)}` : `On ${describeSubject(subject)} as a whole`);
  setChildren($("#conflict"), subject.confirmed_names.length > 1 && `Confirmed for different hotels: ${subject.confirmed_names.join("; ")}.`);
  const history = subject.history.filter(({ event }) => (event.candidate?.hotel_id ?? event.hotel_id ?? null) === target.hotel_id);
  const hasText = history.some(({ event }) => event.note || event.text);
  setChildren($("#history"), (hasText || history.length > 1) && history.map(createHistoryRow));
  $("#history").scrollTop = $("#history").scrollHeight;
  for (const button of $$("[data-verdict]")) button.ariaPressed = button.dataset.verdict === findDecision(candidate)?.event.verdict;
});
