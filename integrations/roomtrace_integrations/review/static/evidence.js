// The evidence pane: blurred until it is revealed, with a video's frames, the segment's outline and the search box.

import { buildUrl } from "./api.js";
import { $, $$, clampValue, createHtml, setChildren, toAreaStyle, trackDrag } from "./dom.js";
import { createSwatches, formatSeconds } from "./formatting.js";
import { concealPictures, getDisplayedFinding, getPictureQuery, isPicture, state, updateState, watchState } from "./state.js";
import { Viewer } from "./viewer.js";

const MIN_BOX_SIDE = 0.02; // A fraction of the picture.
const COMPARISON_TOOLS = ["agreement", "difference"];

export const evidenceViewer = new Viewer("evidence");
export const revealEvidence = () => updateState({ revealed: true });
export const createRevealButton = (text, key, onclick) => createHtml("button", { onclick }, text, " ", createHtml("kbd", {}, key));

const frameList = $("#frame"), boxOutline = createHtml("i", { class: "box" }), segmentOutline = createHtml("i", { class: "segment" });
let displayedSubject = null, displayedView = null;

// A tool never reveals a picture: it is disabled until the examiner has done so.
export function selectTool(tool) {
  if (!$(`[data-tool=${tool}]`).disabled) updateState({ tool });
}

function isToolAvailable(tool) {
  if (tool === "move") return true;
  if (!state.revealed) return false;
  if (COMPARISON_TOOLS.includes(tool)) return state.comparing && Boolean(state.photograph);
  return tool === "box" ? !state.comparing && state.overview.searchable : true;
}

function dragBox(downEvent) {
  const toClampedPoint = (event) => evidenceViewer.toPoint(event).map((value) => clampValue(value, 0, 1));
  const [startX, startY] = toClampedPoint(downEvent);
  updateState({ box: null });
  trackDrag(evidenceViewer.viewport, downEvent, (event) => {
    const [x, y] = toClampedPoint(event);
    const box = [Math.min(startX, x), Math.min(startY, y), Math.max(startX, x), Math.max(startY, y)];
    updateState({ box: Math.min(box[2] - box[0], box[3] - box[1]) < MIN_BOX_SIDE ? null : box });
  });
}

function resetPane() {
  const { frames, segments, rotation } = state.picture.finding, segment = segments[state.segment];
  const frameIndices = segment?.frame_indices.length ? segment.frame_indices.toSorted((first, second) => first - second) : [...frames.keys()];
  setChildren(frameList, frameIndices.map((index) => new Option(`${formatSeconds(frames[index].time)}${frames[index].status === "room" ? ", room" : ""}`, index)));
  frameList.hidden = !frames.length;
  segmentOutline.hidden = !segment || segment.kind === "clip";
  if (segment) Object.assign(segmentOutline.style, toAreaStyle(segment.area));
  evidenceViewer.focusElement = segmentOutline.hidden ? null : segmentOutline;
  evidenceViewer.setRotation(segment?.rotation ?? rotation);
}

// The server paints the mask into the JPEG, so the browser never holds a masked pixel unless `unmasked` is set.
function showEvidence() {
  const { revealed, unmasked, pendingMaskCount, picture: { mask } } = state;
  const query = { ...getPictureQuery(), revealed, unmasked }, view = JSON.stringify(query), seamless = view === displayedView;
  if (pendingMaskCount && seamless) return;
  // Until the server has the latest stroke, a new view would lack it: it stays blurred meanwhile.
  const isBlurred = !revealed || pendingMaskCount > 0;
  displayedView = isBlurred && revealed ? null : view;
  const url = buildUrl("evidence", { ...query, revealed: !isBlurred, mask_entry: mask?.number });
  evidenceViewer.showPicture(url, { seamless, message: !revealed && createRevealButton("Reveal the evidence", "R", revealEvidence) });
}

function renderEvidence() {
  const { picture: { key, finding: item }, revealed } = state;
  if (`${key} ${state.segment}` !== displayedSubject) resetPane();
  displayedSubject = `${key} ${state.segment}`;
  frameList.value = state.frame;
  if (isPicture()) showEvidence();
  else evidenceViewer.showPicture(null, { message: createHtml("p", {}, `${item.status === "failed" ? "Failed" : "Skipped"}: ${item.reason}`) });
  setChildren($("#evidence .palette"), createSwatches(getDisplayedFinding().palette));
  setChildren($("#reveal"), revealed ? "Hide " : "Reveal ", createHtml("kbd", {}, revealed ? "Esc" : "R"));
  $("#reveal").classList.toggle("primary", revealed);
}

evidenceViewer.stage.append(createHtml("div", { class: "clipped" }, segmentOutline), boxOutline);
evidenceViewer.pointerHandlers.push((event) => state.tool === "box" && (dragBox(event), true));
frameList.onchange = () => updateState({ frame: Number(frameList.value), box: null, unmasked: false });
$("#reveal").onclick = () => (state.revealed ? concealPictures() : revealEvidence());
for (const button of $$("[data-tool]")) button.onclick = () => selectTool(button.dataset.tool);

watchState(["picture", "subject", "frame", "revealed", "unmasked", "pendingMaskCount"], renderEvidence);

watchState(["tool", "revealed", "overview", "comparing", "photograph"], () => {
  document.body.dataset.activeTool = state.tool;
  $("#brush").hidden = !["paint", "erase"].includes(state.tool);
  for (const button of $$("[data-tool]")) {
    button.ariaPressed = button.dataset.tool === state.tool;
    button.disabled = !isToolAvailable(button.dataset.tool);
  }
});

watchState(["box", "picture"], () => {
  boxOutline.hidden = !state.box;
  if (state.box) Object.assign(boxOutline.style, toAreaStyle(state.box));
});
