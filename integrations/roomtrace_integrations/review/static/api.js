// The HTTP client. URLs are relative, so each carries the session secret.

import { $, showDialog } from "./dom.js";
import { state, updateState } from "./state.js";

export const buildUrl = (route, query = {}) =>
  `api/${route}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value !== null && value !== undefined))}`;

// Rejects with an Error whose `cause` is the body of the error response.
export async function sendRequest(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer, so nothing new is saved. Start `roomtrace review` again.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ error: `The server failed with status ${response.status}.` }));
  throw new Error(body.error, { cause: body });
}

export const getJson = async (route, query) => (await sendRequest(buildUrl(route, query))).json();
export const postJson = async (route, body) => (await sendRequest(buildUrl(route), { method: "POST", body: JSON.stringify(body) })).json();

let lastSave = Promise.resolve(), pendingSaveCount = 0;
export let completedSaveCount = 0;

export async function waitForSaves() {
  while (pendingSaveCount) await lastSave;
}

// Posts `body` for the custody log. Saves are serialized, so that a search uses the mask that was painted before it.
// `resolveConflict(cause)` may return further fields, with which a refused request is sent once more.
export function saveEvent(route, body, resolveConflict = () => null) {
  pendingSaveCount++;
  const save = lastSave.then(async () => {
    if (!state.examiner) await promptForExaminer();
    if (!state.examiner) throw new Error("Not saved: the custody log needs your name.");
    const postBody = (fields) => postJson(route, { ...body, ...fields, examiner: state.examiner });
    const entry = await postBody().catch(async (error) => {
      const fields = await resolveConflict(error.cause);
      if (!fields) throw error;
      return postBody(fields);
    });
    completedSaveCount++;
    updateState({ error: null });
    return entry;
  }).finally(() => pendingSaveCount--);
  lastSave = save.catch(() => {});
  return save;
}

export async function promptForExaminer() {
  const dialog = $("#examiner-dialog"), input = $("input", dialog);
  input.value = state.examiner ?? "";
  const closed = showDialog(dialog);
  input.select();
  if (await closed) updateState({ examiner: input.value.trim() });
}

window.addEventListener("beforeunload", (event) => pendingSaveCount && event.preventDefault());
