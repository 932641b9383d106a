// The search mask. It starts from the automatic mask, and each stroke is saved.

import { buildUrl, saveEvent } from "./api.js";
import { $, ignoreRepeatedClick, setChildren } from "./dom.js";
import { evidenceViewer } from "./evidence.js";
import { formatPercent } from "./formatting.js";
import { isBrushTool, PaintLayer } from "./paint-layer.js";
import { concealPictures, getDisplayedFinding, getPictureQuery, isPicture, state, updateState, watchState } from "./state.js";
import { refreshSubject } from "./subject.js";

const layer = new PaintLayer("mask", "#e0338f");
const getMaskUrl = () => buildUrl("mask", getPictureQuery());

async function loadMask() {
  await layer.loadImage(getMaskUrl());
  renderMask();
}

// `png` is base64, or null to discard the examiner's mask.
async function saveMask(item, png) {
  updateState({ pendingMaskCount: state.pendingMaskCount + 1 });
  try {
    await saveEvent("mask", { item, png });
    await refreshSubject();
  } catch (error) {
    layer.loadedUrl = null; // The stroke is lost, so what it covered must not come back into view.
    concealPictures();
    throw error;
  } finally {
    updateState({ pendingMaskCount: state.pendingMaskCount - 1 });
  }
}

function describeMask({ mask, has_run_mask, finding: item }) {
  if (item.mask_sha256 && !mask && !has_run_mask) return "The run's mask has moved: searches use the automatic one";
  const owner = mask ? "Your mask" : has_run_mask ? "The run's mask" : "The automatic mask";
  const fraction = mask?.event.ignored ?? getDisplayedFinding().ignored;
  return `${owner} ignores ${fraction ? formatPercent(fraction) : "nothing"}${mask && item.frames.length ? " of every frame" : ""}`;
}

function renderMask() {
  const { picture: { mask, is_masked }, revealed, unmasked, comparing } = state;
  layer.canvas.hidden = !revealed || comparing || getMaskUrl() !== layer.loadedUrl || (is_masked && !unmasked && !isBrushTool() && !state.pendingMaskCount);
  $("#discard-mask").hidden = !mask || !revealed || comparing;
  $("#unmasked").checked = unmasked;
  $("#unmasked").parentNode.hidden = !is_masked || !revealed || comparing;
  setChildren($("#mask-state"), !comparing && describeMask(state.picture));
}

evidenceViewer.pointerHandlers.push((event) => {
  if (!isBrushTool() || state.comparing) return false;
  const { item } = getPictureQuery();
  if (layer.loadedUrl === getMaskUrl()) layer.drawStroke(event, () => saveMask(item, layer.encodeBase64()));
  return true;
});
$("#discard-mask").onclick = ignoreRepeatedClick(() => saveMask(getPictureQuery().item, null).then(loadMask));
$("#unmasked").onchange = ({ target }) => updateState({ unmasked: target.checked });

watchState(["picture", "subject", "frame", "revealed", "unmasked", "tool", "comparing", "pendingMaskCount"], renderMask);

// Another examiner may have changed the mask, so it is loaded again whenever the subject is opened again.
watchState(["ready"], () => (layer.loadedUrl = null));

watchState(["revealed", "frame"], () => state.revealed && isPicture() && getMaskUrl() !== layer.loadedUrl && loadMask());
