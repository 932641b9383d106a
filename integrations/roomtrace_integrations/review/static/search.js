// Searching the whole gallery again, with the open picture or its box and any inputs that were kept.

import { saveEvent } from "./api.js";
import { isWritingNote } from "./decision.js";
import { $, createHtml, ignoreRepeatedClick, setChildren } from "./dom.js";
import { formatSeconds, getFileName, joinParts } from "./formatting.js";
import { showRanking } from "./ranking.js";
import { getPictureQuery, isPicture, state, updateState, watchState } from "./state.js";
import { refreshSubject } from "./subject.js";

const nearField = $("#near");
let keptInputs = []; // They join the next search only.
let isSearching = false;

function getCurrentInput() {
  const { picture: { finding: { path, width, height, frames } }, segment, frame, box } = state;
  const [left, top, right, bottom] = box?.map((fraction, index) => Math.round(fraction * (index % 2 ? height : width))) ?? [];
  const region = box && { x: left, y: top, width: Math.max(right - left, 1), height: Math.max(bottom - top, 1) };
  const name = joinParts([getFileName(path), frames.length ? `at ${formatSeconds(frames[frame].time)}` : segment !== null && `segment ${segment + 1}`], " ");
  return { ...getPictureQuery(), segment, region, label: region ? `${region.width} × ${region.height} box in ${name}` : name };
}

const isSameInput = (first, second) => JSON.stringify(first) === JSON.stringify(second);
const getOtherInputs = () => keptInputs.filter((input) => !isSameInput(input, getCurrentInput()));

function setKeptInputs(inputs) {
  keptInputs = inputs;
  renderSearch();
}

export function keepInput() {
  if (isPicture()) setKeptInputs([...getOtherInputs(), getCurrentInput()]);
}

function createChip({ label }, onRemove, className = "") {
  const removeButton = onRemove && createHtml("button", { type: "button", "aria-label": `Leave out ${label}`, onclick: onRemove }, "×");
  return createHtml("span", { class: `chip ${className}`, title: label }, createHtml("span", {}, label), removeButton);
}

function renderSearch() {
  const current = getCurrentInput(), otherInputs = getOtherInputs(), isKept = otherInputs.length < keptInputs.length;
  const createKeptChip = (input) => createChip(input, () => setKeptInputs(keptInputs.filter((kept) => !isSameInput(kept, input))), "kept");
  setChildren($("#inputs"), otherInputs.map(createKeptChip), isKept ? createKeptChip(current) : createChip(current, state.box && (() => updateState({ box: null }))));
  $("#keep").hidden = isKept;
  $("#search fieldset").disabled = !state.overview.searchable || !isPicture();
  $("#search-button").disabled = isSearching || $("#search fieldset").disabled;
  setChildren($("#search-button span"), otherInputs.length ? `Search with ${otherInputs.length + 1}` : "Search");
  setChildren($("#scope"), $("#chain").value || state.near ? createHtml("span", { class: "remark" }, "narrowed") : "whole gallery");
}

// Parses "48.86, 2.29". The separator may be a semicolon or a space, and the decimal mark a comma. Returns null if invalid.
function parsePosition(text) {
  const numbers = text.trim().match(/^([-+]?\d+(?:[.,]\d+)?)°?\s*[,;\s]\s*([-+]?\d+(?:[.,]\d+)?)°?$/)?.slice(1);
  const [latitude, longitude] = numbers?.map((number) => Number(number.replace(",", "."))) ?? [];
  return Math.abs(latitude) <= 90 && Math.abs(longitude) <= 180 ? { latitude, longitude } : null;
}

export function setNear(text) {
  if (nearField.value !== text) nearField.value = text;
  const position = parsePosition(text);
  nearField.setCustomValidity(text.trim() && !position ? "Write it like 48.8584, 2.2945" : "");
  updateState({ near: position && { ...position, km: Number($("#within").value) }, picking: false });
}

async function runSearch() {
  const chain = $("#chain").value, { km, ...position } = state.near ?? {}, { subject: { key }, candidate } = state;
  const narrowing = chain || state.near ? { chains: chain ? [chain] : [], near: state.near && position, within_km: km } : null;
  const usedInputs = keptInputs, inputs = [getCurrentInput(), ...getOtherInputs()].map(({ label, ...input }) => input);
  document.activeElement.blur();
  isSearching = true;
  renderSearch();
  try {
    const search = await saveEvent("search", { inputs, narrowing });
    keptInputs = keptInputs.filter((input) => !usedInputs.includes(input));
    await refreshSubject();
    if (key !== state.subject.key) return;
    // The selected hotel must not change under a note that is being typed, or under a comparison.
    if (isWritingNote() || state.comparing || candidate !== state.candidate) updateState({ unopenedSearch: search });
    else showRanking(search);
  } finally {
    isSearching = false;
    renderSearch();
  }
}

nearField.oninput = $("#within").oninput = () => setNear(nearField.value);
$("#chain").onchange = renderSearch;
$("#keep").onclick = keepInput;
$("#pick").onclick = () => updateState({ picking: !state.picking });
$("#search-button").onclick = ignoreRepeatedClick(() => {});
$("#search").onsubmit = (event) => (event.preventDefault(), runSearch());

watchState(["picture", "subject", "frame", "box", "near"], renderSearch);
watchState(["picking"], () => ($("#pick").ariaPressed = state.picking));
watchState(["overview"], () => $("#chain").append(...state.overview.chains.map((chain) => new Option(chain, chain))));
