// The reference pane: the candidate's or the visit's photographs, and the regions that match the evidence.

import { buildUrl, getJson } from "./api.js";
import { $, createHtml, setChildren } from "./dom.js";
import { createRevealButton, evidenceViewer } from "./evidence.js";
import { createSwatches, formatCandidate } from "./formatting.js";
import { getFrameTime, getNeighbour, state, updateState, watchState } from "./state.js";
import { createThumbnail, Viewer } from "./viewer.js";

export const referenceViewer = new Viewer("reference");
export const getPhotographs = () => (state.photographSource === "visit" ? state.visitPhotographs : state.hotelPhotographs);
export const selectPhotograph = (photograph) => photograph !== state.photograph && updateState({ photograph, revealedPhotograph: null });
export function stepPhotograph(offset) {
  const photographs = getPhotographs(), current = photographs.find(({ sha256 }) => sha256 === state.photograph?.sha256);
  selectPhotograph(getNeighbour(photographs, current ?? state.photograph, offset));
}

export const revealPhotograph = () => updateState({ revealedPhotograph: state.photograph?.sha256 ?? null });

// Displays the list `source`, "gallery" or "visit", at `photograph` or else at its first photograph.
export function selectSource(source, photograph) {
  const photographs = source === "visit" ? state.visitPhotographs : state.hotelPhotographs;
  updateState({ photographSource: source, photograph: photograph ?? photographs[0] ?? null, revealedPhotograph: null });
}

const findMatch = (candidate, photograph) => candidate?.references.find(({ sha256 }) => sha256 === photograph?.sha256);

// A joint ranking has no regions, so those of the open picture's own ranking are used.
function getRegions() {
  const { search, picture: { finding: item }, candidate, photograph } = state;
  const { candidates } = item.segments[state.segment] ?? item;
  const [input, ...otherInputs] = search?.event.probes ?? [];
  const isOwnSearch = input && !otherInputs.length && input.picture === item.hashes.sha256 && input.time === getFrameTime();
  return findMatch(isOwnSearch ? candidate : candidates.find(({ hotel_id }) => hotel_id === candidate?.hotel_id), photograph)?.regions ?? [];
}

function renderRegions() {
  if (!state.picture) return;
  const regions = state.comparing ? [] : getRegions();
  const visibleRegions = $("#outlines").checked ? regions : regions.filter((region) => region === state.hoveredRegion);
  for (const viewer of [evidenceViewer, referenceViewer]) viewer.drawRegions(regions, visibleRegions, state.hoveredRegion);
  $("#outlines").parentNode.hidden = !regions.length;
}

function describePhotograph(photograph) {
  if (photograph.kind === "visit") return photograph.path;
  if (photograph.sha256 === state.subject.finding.identical_reference) return "The evidence is a copy of this";
  const match = findMatch(state.candidate, photograph), link = state.candidate?.case_link;
  if (link) return `Exhibit ${link.exhibits[photograph.sha256]}, ${match ? `similarity ${match.score.toFixed(2)}` : "not cited"}`;
  return match ? `Cited; similarity ${match.score.toFixed(2)}` : "Same hotel, not cited";
}

function describeEmptyPane() {
  if (state.photographSource === "visit") return "Open a directory of visit photographs below.";
  if (state.candidate) return null;
  if (state.subject.finding.candidates.length || state.search) return "No hotel is selected.";
  return `No hotel was ranked.${state.overview.searchable ? " Press S to search the gallery with this picture." : ""}`;
}

function renderReference() {
  if (!state.subject) return;
  const { photograph, candidate } = state;
  setChildren($("#hotel"), state.photographSource === "visit" ? "Visit" : candidate && formatCandidate(candidate));
  setChildren($("#photographs"), getPhotographs().map((listed, index) => createHtml(
    "button",
    {
      "aria-label": `Photograph ${index + 1}`, "aria-pressed": listed.sha256 === photograph?.sha256, title: listed.path,
      class: findMatch(candidate, listed) || listed.kind === "visit" ? "cited" : undefined, "data-result": listed.result,
      onclick: () => selectPhotograph(listed),
    },
    createThumbnail(listed.sha256, listed.rotation),
  )));
  $("#photographs [aria-pressed=true]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  setChildren($("#reference .palette"), createSwatches(photograph?.palette));
  setChildren($("#photograph-state"), photograph && describePhotograph(photograph));
  if (!photograph) return referenceViewer.showPicture(null, { message: createHtml("p", {}, describeEmptyPane()) });
  const { sha256, sensitive } = photograph, revealed = sensitive && state.revealedPhotograph === sha256;
  referenceViewer.showPicture(buildUrl("reference", { sha256, revealed }), {
    message: sensitive && !revealed && createRevealButton("May show a person. Reveal", "G", revealPhotograph),
    fallbackUrl: !sensitive && buildUrl("reference", { sha256, small: true }),
  });
}

export let hotelPhotographsLoaded = Promise.resolve();

async function loadHotelPhotographs() {
  const { candidate } = state;
  const setPhotographs = (hotelPhotographs) => {
    updateState({ hotelPhotographs });
    if (state.photographSource === "gallery") selectSource("gallery");
  };
  setPhotographs([]);
  if (!candidate) return;
  const cited = candidate.references.map(({ sha256 }) => sha256).join();
  const photographs = await getJson("hotel", { hotel_id: candidate.hotel_id, cited });
  if (candidate === state.candidate) setPhotographs(photographs);
}

$("#outlines").onchange = renderRegions;
watchState(["photograph", "picture", "frame", "hoveredRegion", "comparing"], renderRegions);
watchState(["candidate"], () => (hotelPhotographsLoaded = loadHotelPhotographs()));
watchState(["photograph"], () => referenceViewer.setRotation(state.photograph?.rotation ?? 0));
watchState(["hotelPhotographs", "visitPhotographs", "photographSource", "photograph", "revealedPhotograph", "subject"], renderReference);
