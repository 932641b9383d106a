// The comparison view: numbered point pairs between the evidence and one photograph, and the examiner's conclusion.
// Each edit saves a snapshot to the custody log.

import { getJson, saveEvent } from "./api.js";
import { $, clampValue, createHtml, createLink, ignoreRepeatedClick, setChildren, trackDrag } from "./dom.js";
import { evidenceViewer } from "./evidence.js";
import { createBadge, formatAuthor, formatCandidate, formatCount, joinParts } from "./formatting.js";
import { hotelPhotographsLoaded, referenceViewer, selectSource } from "./reference.js";
import { getFrameTime, getPictureQuery, getRanking, isPicture, state, updateState, watchState } from "./state.js";
import { refreshSubject } from "./subject.js";
import "./visit.js";

const PROPOSAL_COUNT = 40, KEEP_COUNT = 8, MIN_DRAG_PIXELS = 3;
const MIRRORED_REMARK = "The geometry fits only if one picture is mirrored: a flipped picture, or a room of mirrored layout.";
const SYMMETRIC_REMARK = "The geometry fits with and without mirroring, so a point can be paired with its mirror image.";
const viewers = [evidenceViewer, referenceViewer];
const markerLayers = { evidence: createHtml("div", { class: "markers" }), reference: createHtml("div", { class: "markers" }) };
const conclusionField = $("#conclusion");
// The comparisons edited since the page was loaded, by id. A failed save leaves its draft here with `unsaved` set.
const drafts = new Map();

let draft = null; // {id, query, hotel_id, pairs, conclusion, unsaved, pendingSaveCount} of the displayed pair of pictures.
let automatic = null; // The response of api/comparison, or {error}. Null while it loads.
let pendingPoint = null; // {side, point, kind}: the first click of a new pair.

export const toggleComparison = () => isPicture() && updateState({ comparing: !state.comparing, tool: "move", box: null, unmasked: false });

const findEntry = () => state.picture.comparisons.find(({ event }) =>
  event.reference.sha256 === state.photograph?.sha256 && event.time === getFrameTime() && event.segment === state.segment);
const isSamePoint = (first, second) => String(first) === String(second);
const getProposals = () => (automatic?.correspondences ?? []).slice(0, PROPOSAL_COUNT)
  .map(({ questioned, reference }) => ({ evidence: questioned, reference, origin: "automatic" }))
  .filter(({ evidence }) => !draft.pairs.some((pair) => isSamePoint(pair.evidence, evidence)));

async function saveDraft(saved = draft, fields = {}) {
  const { query, hotel_id, pairs, conclusion, rotation, reference_rotation } = saved;
  Object.assign(saved, { unsaved: false, pendingSaveCount: saved.pendingSaveCount + 1 });
  drafts.set(saved.id, saved);
  try {
    await saveEvent("comparison", { ...query, hotel_id, pairs, conclusion, rotation, reference_rotation, ...fields });
    await refreshSubject();
  } catch (error) {
    saved.unsaved = true;
    throw error;
  } finally {
    if (!--saved.pendingSaveCount && !saved.unsaved) drafts.delete(saved.id);
    renderStatus();
  }
}

// Applies `changes` to the displayed comparison. A new comparison belongs to the hotel that is selected at its first edit.
function editDraft(changes) {
  if (draft.hotel_id === undefined) draft.hotel_id = state.candidate?.hotel_id ?? null;
  Object.assign(draft, { rotation: evidenceViewer.rotation, reference_rotation: referenceViewer.rotation, unsaved: true }, changes);
  drafts.set(draft.id, draft);
}

function savePairs(pairs) {
  editDraft({ pairs });
  renderPairs();
  return saveDraft();
}

// Numbers are never reassigned, because the conclusion may cite them.
function addPairs(newPairs) {
  const lastNumber = Math.max(0, ...draft.pairs.map(({ number }) => number));
  const defaults = { evidence: null, reference: null, kind: "agreement", label: "", origin: "examiner" };
  return savePairs([...draft.pairs, ...newPairs.map((pair, index) => ({ ...defaults, ...pair, number: lastNumber + index + 1 }))]);
}

const replacePair = (number, changes) => draft.pairs.map((pair) => (pair.number === number ? { ...pair, ...changes } : pair));
const flushDraft = () => draft?.unsaved && saveDraft();

export function cancelPendingPoint() {
  pendingPoint = null;
  if (draft) renderMarkers();
}

function placePoint({ side }, point) {
  if (point.some((value) => value < 0 || value > 1)) return;
  const first = pendingPoint;
  pendingPoint = first && first.side !== side ? null : { side, point, kind: state.tool };
  if (pendingPoint) renderMarkers();
  else addPairs([{ [first.side]: first.point, [side]: point, kind: first.kind }]);
}

function dragMarker(viewer, downEvent, number) {
  const edited = draft;
  let hasMoved = false;
  const movePoint = (event) => {
    hasMoved ||= Math.hypot(event.clientX - downEvent.clientX, event.clientY - downEvent.clientY) > MIN_DRAG_PIXELS;
    if (!hasMoved || draft !== edited) return;
    editDraft({ pairs: replacePair(number, { [viewer.side]: viewer.toPoint(event).map((value) => clampValue(value, 0, 1)), origin: "examiner" }) });
    renderMarkers();
  };
  trackDrag(viewer.viewport, downEvent, movePoint, () => (hasMoved ? flushDraft() : $(`#pairs [data-number="${number}"] input`)?.focus()));
}

function handlePointer(viewer, event) {
  if (!draft || !state.revealed) return false;
  const { number, proposal } = event.target.closest(".marker")?.dataset ?? {};
  if (["agreement", "difference"].includes(state.tool)) placePoint(viewer, viewer.toPoint(event));
  else if (state.tool !== "move") return false;
  else if (number) dragMarker(viewer, event, Number(number));
  else if (proposal) addPairs([getProposals()[proposal]]);
  else return false;
  return true;
}

// Highlights the markers of one pair or proposal in both pictures. `selector` is null to clear them.
function highlightMarkers(selector) {
  for (const marker of document.querySelectorAll(".marker")) marker.classList.toggle("highlighted", Boolean(selector) && marker.matches(selector));
}

function createMarker(point, className, { label, ...attributes } = {}) {
  const [[name, value] = []] = Object.entries(attributes);
  return point && createHtml("i", {
    class: `marker ${className}`, style: { left: `${point[0] * 100}%`, top: `${point[1] * 100}%` }, ...attributes,
    onpointerenter: () => name && highlightMarkers(`[${name}="${value}"]`), onpointerleave: () => highlightMarkers(null),
  }, label && createHtml("b", {}, label));
}

function describeNextStep() {
  if (!state.revealed) return "Reveal the evidence to mark points.";
  if (!pendingPoint) return state.tool === "move" ? "Dots are proposals, and can be wrong: click one to keep it. Drag a ring to correct it." : ["agreement", "difference"].includes(state.tool) && "Click the feature in either picture.";
  const { side, point, kind } = pendingPoint;
  const addSingle = () => ((pendingPoint = null), addPairs([{ [side]: point, kind }]));
  return [`Now click it in the ${side === "evidence" ? "reference" : "evidence"}. `, kind === "difference" && createLink("It is absent there", addSingle)];
}

function renderMarkers() {
  for (const { side } of viewers) {
    setChildren(markerLayers[side], draft && [
      state.revealed && getProposals().map((proposal, index) => createMarker(proposal[side], "proposal", { "data-proposal": index })),
      draft.pairs.map((pair) => createMarker(pair[side], pair.kind, { "data-number": pair.number, label: pair.number })),
      pendingPoint?.side === side && createMarker(pendingPoint.point, `${pendingPoint.kind} pending`),
    ]);
  }
  setChildren($("#pair-hint"), draft && describeNextStep());
}

function createPairRow({ number, kind, label, evidence, reference }) {
  const labelField = createHtml("input", {
    value: label, maxlength: 120, spellcheck: false, autocomplete: "off", "aria-label": `Label of point ${number}`,
    placeholder: kind === "agreement" ? "What agrees: a stain, a chipped tile" : "What differs",
    oninput: () => editDraft({ pairs: replacePair(number, { label: labelField.value }) }), onchange: flushDraft,
    onkeydown: ({ key }) => key === "Enter" && labelField.blur(),
  });
  const kindLabel = kind === "agreement" ? "Agrees" : !reference ? "Evidence only" : !evidence ? "Reference only" : "Differs";
  const deletePair = ignoreRepeatedClick(() => savePairs(draft.pairs.filter((pair) => pair.number !== number)));
  return createHtml(
    "li", { "data-number": number, onpointerenter: () => highlightMarkers(`[data-number="${number}"]`), onpointerleave: () => highlightMarkers(null) },
    createHtml("b", { class: kind }, number), createHtml("span", { class: "quiet" }, kindLabel), labelField,
    createHtml("button", { "aria-label": `Delete point ${number}`, onclick: deletePair }, "×"),
  );
}

function renderPairs() {
  setChildren($("#pairs"), draft?.pairs.map(createPairRow));
  renderMarkers();
  renderAutomatic();
}

function renderAutomatic() {
  const { result, mirrored, symmetric, correspondences, reason, meaning, lookalike_note, error } = automatic ?? {};
  const keepCount = draft ? Math.min(getProposals().length, KEEP_COUNT) : 0;
  $("#keep-proposals").hidden = !keepCount;
  $("#keep-proposals").disabled = !state.revealed;
  setChildren($("#keep-proposals"), `Keep ${keepCount} proposals`);
  if (!result) return setChildren($("#automatic"), createHtml("p", { class: error && "remark" }, draft && (error ?? "Comparing…")));
  setChildren(
    $("#automatic"),
    createHtml("p", {}, createBadge(result), " ", joinParts([correspondences.length && `${formatCount(correspondences.length, "corresponding point")}.`, meaning, reason && `Here ${reason}.`], " ")),
    (mirrored || symmetric) && createHtml("p", { class: "remark" }, symmetric ? SYMMETRIC_REMARK : MIRRORED_REMARK),
    createHtml("p", { class: "quiet" }, lookalike_note),
  );
}

function describeHotel() {
  const { candidate } = state, hotelId = candidate?.hotel_id ?? null;
  if (draft.hotel_id === undefined || draft.hotel_id === hotelId) return candidate ? `For ${formatCandidate(candidate)}. ` : "For no ranked hotel. ";
  const reassign = createLink("Assign it to the selected one", () => (editDraft({ hotel_id: hotelId }), saveDraft()));
  return [createHtml("span", { class: "remark" }, draft.hotel_id === null ? "Saved for no hotel. " : `Saved for hotel ${draft.hotel_id}. `), reassign, ". "];
}

// The log, and so the chart, gets a visit photograph only if screening or the examiner finds no person in it.
function renderWithholding(saved) {
  const isWithheld = saved && state.picture.withheld_references.includes(saved.reference.sha256);
  const canApprove = isWithheld && !state.photograph.sensitive && saved.automatic?.result !== "identical";
  $("#withheld-reference").hidden = !isWithheld;
  $("#approve-reference").hidden = !canApprove;
  setChildren($("#withheld-reference span"), `The chart leaves out the reference: it may show a person${canApprove ? "" : ", or is itself evidence"}. `);
}

function renderStatus() {
  const entry = draft && findEntry();
  const saveState = draft?.unsaved ? createLink("Save it", flushDraft) : entry ? `Saved as ${formatAuthor(entry)}.` : "Each change is saved.";
  setChildren($("#comparison-state"), draft && [describeHotel(), saveState]);
  renderWithholding(entry?.event);
  $("#withdraw-comparison").hidden = !entry;
  setChildren($("#saved-comparisons"), state.picture.comparisons.filter(({ event }) => event.segment === state.segment).map(({ event }) =>
    createLink(`${event.reference.path}, ${formatCount(event.pairs.length, "point")}`, () => openComparison(event))));
  setChildren($("#compare span"), state.comparing ? "Close comparison" : `Compare${state.picture.comparisons.length ? ` (${state.picture.comparisons.length})` : ""}`);
}

async function openComparison({ reference, hotel_id, time }) {
  const frame = Math.max(state.picture.finding.frames.findIndex((listed) => listed.time === time), 0);
  updateState({ frame, candidate: getRanking().candidates.find((candidate) => candidate.hotel_id === hotel_id) ?? state.candidate });
  await hotelPhotographsLoaded;
  selectSource(reference.kind, await getJson("photograph", { sha256: reference.sha256 }));
}

async function loadAutomatic(loaded) {
  const result = await getJson("comparison", loaded.query).catch((error) => ({ error: error.message }));
  if (loaded !== draft) return;
  automatic = result;
  renderMarkers();
  renderAutomatic();
}

function selectDraft() {
  const query = state.comparing && state.ready && state.photograph && { ...getPictureQuery(), segment: state.segment, reference: state.photograph.sha256 };
  const id = query ? JSON.stringify(query) : undefined;
  if (id === draft?.id) return;
  flushDraft();
  const saved = id && findEntry()?.event, { hotel_id, pairs = [], conclusion = "" } = saved ?? {};
  draft = id ? drafts.get(id) ?? { id, query, hotel_id, pairs, conclusion, pendingSaveCount: 0 } : null;
  automatic = pendingPoint = null;
  if (saved) [[evidenceViewer, saved], [referenceViewer, saved.reference]].forEach(([viewer, { rotation }]) => viewer.setRotation(rotation));
  Object.assign(conclusionField, { value: draft?.conclusion ?? "", disabled: !draft });
  renderPairs();
  if (draft) loadAutomatic(draft);
}

for (const viewer of viewers) {
  viewer.stage.append(markerLayers[viewer.side]);
  viewer.pointerHandlers.push((event) => handlePointer(viewer, event));
  // A rotation is part of a saved comparison, because the chart prints the pictures as they are displayed.
  $(`#${viewer.side} .rotate`).addEventListener("click", () => draft && findEntry() && (editDraft({}), saveDraft()));
}
conclusionField.oninput = () => (editDraft({ conclusion: conclusionField.value }), renderStatus());
conclusionField.onchange = flushDraft;
$("#compare").onclick = toggleComparison;
$("#keep-proposals").onclick = ignoreRepeatedClick(() => addPairs(getProposals().slice(0, KEEP_COUNT)));
$("#approve-reference").onclick = ignoreRepeatedClick(() => (editDraft({}), saveDraft(draft, { reference_approved: true })));
$("#withdraw-comparison").onclick = ignoreRepeatedClick(() => {
  editDraft({ pairs: [], conclusion: (conclusionField.value = "") });
  renderPairs();
  return saveDraft(draft, { withdrawn: true });
});
window.addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

watchState(["comparing"], () => {
  document.body.classList.toggle("comparing", state.comparing);
  viewers.forEach((viewer) => viewer.zoomBy(0));
  if (!state.comparing && state.photographSource === "visit") selectSource("gallery");
});
watchState(["comparing", "ready", "picture", "subject", "frame", "photograph", "candidate"], () => state.picture && (selectDraft(), renderStatus()));
watchState(["tool", "revealed"], () => draft && (cancelPendingPoint(), renderAutomatic()));
