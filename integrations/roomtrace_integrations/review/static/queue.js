// The queue, as a virtual list: only the visible rows exist, and they are fetched by page.

import { completedSaveCount, getJson, waitForSaves } from "./api.js";
import { $, $$, clampValue, createHtml, setChildren } from "./dom.js";
import { createBadge, createSwatches, createVerdictBadge, formatCount, formatNumber, getFileName, joinParts } from "./formatting.js";
import { state, watchState } from "./state.js";
import { leaveSubject, openRow } from "./subject.js";

const ROW_HEIGHT = 64, OVERSCAN_ROWS = 5, DEBOUNCE_MS = 120;
const STATUS_LABELS = { room: "Rooms", not_a_room: "Set aside", skipped: "Skipped", failed: "Failed" };
const form = $("#filter"), scroller = $("#scroller");

let pages = new Map(), cachedSaveCount = 0; // Promises of api/queue by page number, valid for that count of saves.
let rowCount = 0, renderCount = 0, moveCount = 0, lastMoveTime = -Infinity;
// The selected row. If a decision has filtered it out, `listed` is false and `index` is that of its successor.
let cursor = { key: null, index: 0, listed: true };
let lastUpdate = Promise.resolve();

const getFilter = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));

function getPage(page) {
  const cache = pages;
  if (!cache.has(page)) {
    cache.set(page, getJson("queue", { ...getFilter(), page }));
    cache.get(page).catch(() => cache.delete(page));
  }
  return cache.get(page);
}

async function getRow(index) {
  const { page_size } = state.overview;
  return (await getPage(Math.floor(index / page_size))).rows[index % page_size];
}

// Runs cursor updates one at a time, so that each starts from the result of the previous one.
function enqueueUpdate(task) {
  const result = lastUpdate.then(task);
  lastUpdate = result.catch(() => {});
  return result;
}

// After a save, drops the cached pages and finds the selected row again by its key.
async function synchronizeCursor() {
  if (cachedSaveCount === completedSaveCount) return;
  const saveCount = completedSaveCount, { key } = cursor;
  const position = key === null ? {} : await getJson("queue-position", { ...getFilter(), key });
  [pages, cachedSaveCount, cursor] = [new Map(), saveCount, { ...cursor, ...position }];
}

function createRow(row, index) {
  const style = { top: `${index * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` };
  const title = row.member_count ? `Group ${row.key} · ${formatCount(row.member_count, "picture")}` : joinParts([row.segment_label, getFileName(row.path)]);
  return createHtml(
    "div", { role: "option", "aria-selected": row.key === cursor.key, title: row.path, style, onpointerdown: () => selectRow(async () => ({ row })) },
    createHtml("div", { class: "palette" }, createSwatches(row.palette)),
    createHtml("b", {}, title), row.changed && createHtml("span", { class: "changed" }, "Changed"),
    // Each badge is beside the hotel that it is about, and the decided hotel need not be that of the lead.
    createHtml("span", { class: "quiet" }, row.summary ?? "Not ranked"), createBadge(row.is_gallery_copy ? "copy" : row.lead) || createHtml("span"),
    row.status.verdict && [createHtml("span", { class: "quiet" }, row.status.hotel ?? "As a whole"), createVerdictBadge(row.status)],
  );
}

async function renderQueue() {
  const renderNumber = ++renderCount;
  const firstIndex = Math.max(Math.floor(scroller.scrollTop / ROW_HEIGHT) - OVERSCAN_ROWS, 0);
  const indices = Array.from({ length: Math.ceil(scroller.clientHeight / ROW_HEIGHT) + 2 * OVERSCAN_ROWS }, (_, offset) => firstIndex + offset);
  const [{ total }, ...rows] = await Promise.all([getPage(0), ...indices.map(getRow)]);
  if (renderNumber !== renderCount) return;
  rowCount = total;
  $("#rows").style.height = `${rowCount * ROW_HEIGHT}px`;
  setChildren($("#rows"), rows.map((row, offset) => row && createRow(row, firstIndex + offset)));
  const position = `${formatNumber(Math.min(cursor.index + 1, rowCount))} of ${formatNumber(rowCount)}, strongest leads first`;
  setChildren($("#position"), rowCount ? position : "None");
}

// `findTarget` resolves to {row, index}. It runs once the pending saves are reflected in the queue.
// Without `index`, the row's position is looked up.
async function selectRow(findTarget) {
  const moveNumber = ++moveCount, isRapid = performance.now() - lastMoveTime < DEBOUNCE_MS;
  const isCurrent = () => moveNumber === moveCount;
  lastMoveTime = performance.now();
  leaveSubject();
  const row = await enqueueUpdate(async () => {
    await waitForSaves();
    await synchronizeCursor();
    const { row, index } = await findTarget();
    const position = index === undefined ? await getJson("queue-position", { ...getFilter(), key: row.key }) : { index, listed: true };
    cursor = { key: row?.key ?? null, ...position };
    return row;
  });
  if (!isCurrent()) return;
  scroller.scrollTop = clampValue(scroller.scrollTop, (cursor.index + 1) * ROW_HEIGHT - scroller.clientHeight, cursor.index * ROW_HEIGHT);
  renderQueue();
  // Rows that a held key passes over are not read from the evidence.
  if (isRapid) await new Promise((resolve) => setTimeout(resolve, DEBOUNCE_MS));
  if (isCurrent()) await openRow(row, isCurrent);
}

export const stepQueue = (offset) => selectRow(async () => {
  const { total } = await getPage(0);
  const index = clampValue(cursor.index + offset - (offset > 0 && !cursor.listed), 0, Math.max(total - 1, 0));
  return { row: await getRow(index), index };
});

export const refreshQueue = () => enqueueUpdate(synchronizeCursor).then(renderQueue);
export const selectStatusTab = (index) => $$("#statuses input")[index].click();

function applyFilter() {
  form.elements.text.placeholder = form.elements.field.value === "path" ? "part of it" : "name or id";
  return selectRow(async () => {
    pages = new Map();
    return { row: await getRow(0), index: 0 };
  });
}

form.oninput = applyFilter;
form.onsubmit = (event) => (event.preventDefault(), document.activeElement.blur());
scroller.onscroll = renderQueue;
window.addEventListener("resize", () => state.overview && renderQueue());

watchState(["overview"], () => {
  const { summary: { statuses }, update_count } = state.overview;
  setChildren($("#statuses"), Object.entries(STATUS_LABELS).map(([value, label]) => createHtml(
    "label", { title: formatCount(statuses[value] ?? 0, "file") }, createHtml("input", { type: "radio", name: "status", value }),
    createHtml("b", {}, formatNumber(statuses[value] ?? 0)), label,
  )));
  form.elements.status.value = Object.keys(STATUS_LABELS).find((status) => statuses[status]) ?? "room";
  $("#changed").hidden = !update_count;
  setChildren($("#changed span"), `Only the ${formatCount(update_count, "lead")} changed since the previous report`);
  applyFilter();
});
