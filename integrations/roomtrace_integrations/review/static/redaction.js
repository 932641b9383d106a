// The redaction for print, in the comparison view. The pane displays what a chart would print, once it is approved.

import { buildUrl, saveEvent } from "./api.js";
import { $, createHtml, ignoreRepeatedClick, setChildren } from "./dom.js";
import { evidenceViewer } from "./evidence.js";
import { formatAuthor, formatPercent } from "./formatting.js";
import { isBrushTool, PaintLayer } from "./paint-layer.js";
import { getFrameTime, getPictureQuery, isPicture, state, updateState, watchState } from "./state.js";
import { refreshSubject } from "./subject.js";

const layer = new PaintLayer("redaction", "#000");
const drafts = new Map(); // Edits that are not approved yet, as base64 PNGs, by redaction URL.
let requestedUrl = null;

// The URL changes with the mask, which the redaction always includes.
const getRedactionUrl = () => buildUrl("redaction", { ...getPictureQuery(), segment: state.segment, mask_entry: state.picture.mask?.number });
const isLoaded = () => layer.loadedUrl === getRedactionUrl();

// An approval is for one frame, or for one panel of a file.
function findApproval() {
  const segment = state.picture.finding.segments[state.segment], area = segment && segment.kind !== "clip" ? segment.area : null;
  return state.picture.redactions.find(({ event }) => event.time === getFrameTime() && String(event.area) === String(area));
}

function describeApproval(approval) {
  if (drafts.has(getRedactionUrl())) {
    return createHtml("span", { class: "remark" }, approval ? "Changed since the approval. Charts use the approved version." : "Not approved yet, so no chart shows the evidence.");
  }
  if (!approval) return "Not approved, so no chart shows the evidence. Reveal it, Paint over what must not be printed, then approve.";
  const { covered } = approval.event;
  return `Approved for print with ${covered ? formatPercent(covered) : "nothing"} covered: ${formatAuthor(approval)}.`;
}

function renderRedaction() {
  const isVisible = state.comparing && state.revealed && isPicture(), approval = findApproval();
  layer.canvas.hidden = !isVisible;
  // What the redaction covers must not flash into view while the layer loads.
  evidenceViewer.stage.classList.toggle("loading", isVisible && !isLoaded());
  setChildren($("#redaction-state"), describeApproval(approval));
  $("#approve").disabled = !isVisible || !isLoaded() || (Boolean(approval) && !drafts.has(getRedactionUrl()));
  $("#withdraw-approval").hidden = !approval;
  if (isVisible && requestedUrl !== getRedactionUrl()) loadRedaction();
}

async function loadRedaction() {
  const url = (requestedUrl = getRedactionUrl()), draft = drafts.get(url);
  await layer.loadImage(url, draft && new Blob([Uint8Array.fromBase64(draft)]));
  renderRedaction();
}

// `png` is base64, or null to withdraw the approval.
async function saveRedaction(png) {
  const url = getRedactionUrl();
  await saveEvent("redaction", { ...getPictureQuery(), segment: state.segment, png });
  if (png && drafts.get(url) === png) drafts.delete(url);
  await refreshSubject();
}

evidenceViewer.pointerHandlers.push((event) => {
  if (!isBrushTool() || !state.comparing) return false;
  const url = getRedactionUrl();
  if (isLoaded()) layer.drawStroke(event, () => (drafts.set(url, layer.encodeBase64()), renderRedaction()));
  return true;
});
$("#approve").onclick = ignoreRepeatedClick(async () => {
  if (!$("#evidence .stage img[src*='revealed=true']")?.naturalWidth) throw new Error("Not approved: the evidence is not displayed.");
  updateState({ tool: "move" });
  await saveRedaction(layer.encodeBase64());
});
$("#withdraw-approval").onclick = ignoreRepeatedClick(() => saveRedaction(null));
window.addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

watchState(["revealed"], () => state.revealed || (requestedUrl = layer.loadedUrl = null));
watchState(["picture", "segment", "frame", "revealed", "comparing"], renderRedaction);
