// The candidates of the report's ranking or of a search, with the lead and the facts that speak against it.

import { $, createHtml, createLink, setChildren } from "./dom.js";
import { createBadge, formatCandidate, formatCount, formatNumber, formatPosition, formatSeconds, getFileName, joinParts } from "./formatting.js";
import { getNeighbour, getRanking, state, updateState, watchState } from "./state.js";
import { createThumbnail } from "./viewer.js";

const rankingList = $("#ranking");

export const findDecision = (candidate) => state.subject.decisions.find(({ event }) => event.candidate?.hotel_id === candidate?.hotel_id);
const isGalleryCopy = () => !state.search && state.subject.is_gallery_copy;
const findSearch = (number) => state.subject.searches.find((entry) => entry.number === number) ?? null;

export function stepCandidate(offset) {
  const { candidates } = getRanking();
  const current = candidates.find(({ hotel_id }) => hotel_id === state.candidate?.hotel_id);
  if (candidates.length) updateState({ candidate: current ? getNeighbour(candidates, current, offset) : candidates[0] });
}

// Displays the ranking of the log entry `search`, or the report's if it is null, with the frame and box of its query.
export function showRanking(search, candidate = (search?.event ?? state.subject.finding).candidates[0] ?? null) {
  const { hashes, width, height, frames } = state.picture.finding;
  const { region, time } = search?.event.probes.find(({ picture }) => picture === hashes.sha256) ?? {};
  const box = region ? [region.x / width, region.y / height, (region.x + region.width) / width, (region.y + region.height) / height] : null;
  const frameIndex = frames.findIndex((frame) => frame.time === time);
  updateState({ search, unopenedSearch: null, candidate, box, ...(frameIndex >= 0 && { frame: frameIndex, unmasked: false }) });
}

function describeSearch({ number, event: { probes, narrowing } }) {
  const query = probes.length > 1 ? `${formatCount(probes.length, "input")} together` : probes[0].region ? "box" : "whole picture";
  const frame = probes.length === 1 && probes[0].time !== null && `at ${formatSeconds(probes[0].time)}`;
  const radius = narrowing?.near && `within ${narrowing.within_km} km`;
  return `Search, entry ${number}: ${joinParts([query, frame, probes.some(({ mask }) => mask) && "masked", narrowing?.chains.join(", "), radius], ", ")}`;
}

function createInputList({ event: { probes, narrowing, index } }) {
  const describeInput = ({ picture, region, time, segment, mask }) => joinParts([
    getFileName(state.subject.input_paths[picture] ?? picture), segment !== null && `segment ${segment + 1}`, time !== null && `at ${formatSeconds(time)}`,
    region && `${region.width} × ${region.height} box at ${region.x}, ${region.y}`, mask && "masked",
  ], ", ");
  const lines = [
    ...probes.map(describeInput), narrowing?.chains.length && `Only the chain ${narrowing.chains.join(", ")}`,
    narrowing?.near && `Only within ${narrowing.within_km} km of ${formatPosition(narrowing.near)}`,
    index !== state.overview.index?.digest && "In another index than the report's",
  ];
  return [createHtml("h2", {}, "Searched with"), createHtml("ul", {}, lines.filter(Boolean).map((line) => createHtml("li", {}, line)))];
}

function describeLead({ lead, lead_chain, lead_note, candidates, status, probes, views }) {
  if (!candidates.length) return "Not ranked.";
  if (isGalleryCopy()) return "No lead to where anybody was.";
  if (status === "not_a_room") return "This picture is not taken for a room, so it gives no lead.";
  if (lead === "none") return lead_note ?? "Nothing in this gallery stands out.";
  const jointCount = probes?.length ?? views;
  return joinParts([
    lead_chain && `Chain ${lead_chain}.`, jointCount > 1 && `From ${jointCount} ${probes ? "inputs" : "views"} together, not from this picture alone.`, lead_note,
    candidates[0].case_link ? "A link to an earlier case, not an identification." : "A lead, not an identification.",
  ], " ");
}

function createCandidateRow(candidate) {
  const { rank, hotel_id, chain, score, distance_km, references, parts, notes, details, case_link } = candidate;
  const isSelected = hotel_id === state.candidate?.hotel_id;
  const distance = distance_km !== null && `${formatNumber(distance_km)} km`;
  const facts = case_link ? "A room of an earlier case" : joinParts([candidate.name && `id ${hotel_id}`, distance, chain]);
  const explanation = [...Object.entries(parts).map(([name, value]) => `${name} ${value.toFixed(2)}`), distance && `${distance} from the position in the file`, ...notes];
  return createHtml(
    "div", { role: "option", "aria-selected": isSelected, onclick: () => updateState({ candidate }) },
    createHtml("span", { class: "rank" }, rank),
    createHtml("div", { class: "thumbnail" }, references[0] && createThumbnail(references[0].sha256)),
    createHtml("b", { title: formatCandidate(candidate) }, formatCandidate(candidate)),
    createHtml("span", { class: "score", title: "The score orders this list. It is not a probability." }, score.toFixed(2)),
    createHtml("div", { class: "line" }, createHtml("span", { class: "quiet", title: facts }, facts), createBadge(findDecision(candidate)?.event.verdict)),
    isSelected && Object.entries(details).map(([heading, text]) => createHtml("p", { class: "detail" }, `${heading}: ${text}`)),
    isSelected && createHtml("p", { class: "quiet" }, joinParts(explanation)),
  );
}

// A decision on a hotel that the displayed ranking lacks would otherwise be invisible.
function createUnlistedDecision({ event: { candidate, verdict, search } }) {
  const text = `${formatCandidate(candidate)}, from ${search ? `entry ${search}` : "the report"}`;
  return createHtml("p", { class: "unlisted" }, createBadge(verdict), createLink(text, () => showRanking(findSearch(search), candidate)));
}

function createWholeSubjectRow() {
  const link = createLink("None of these: decide or compare without a hotel", () => updateState({ candidate: null }), { "aria-pressed": !state.candidate });
  return createHtml("p", { class: "unlisted" }, link, createBadge(findDecision(null)?.event.verdict));
}

rankingList.onchange = () => showRanking(findSearch(Number(rankingList.value)));

watchState(["subject", "search", "unopenedSearch", "candidate"], () => {
  const { subject: { searches, decisions, contrary_facts, update, reasons }, search, unopenedSearch } = state, ranking = getRanking();
  setChildren(rankingList, new Option("The report's ranking", ""), searches.map((entry) => new Option(describeSearch(entry), entry.number)));
  rankingList.value = search?.number ?? "";
  setChildren($("#search-inputs"), search && createInputList(search));
  setChildren(
    $("#lead"), ranking.candidates.length > 0 && createBadge(isGalleryCopy() ? "copy" : ranking.lead), describeLead(ranking),
    ranking.changes?.map(({ plugin }) => ` The plugin ${plugin} changed this ranking.`), !search && reasons.length > 0 && ` Grouped because ${reasons.join("; ")}.`,
  );
  const facts = [...contrary_facts.filter(({ hotel_id }) => hotel_id === null || hotel_id === state.candidate?.hotel_id).map(({ text }) => text), update];
  setChildren(
    $("#contrary-facts"), facts.filter(Boolean).map((fact) => createHtml("p", {}, fact)),
    unopenedSearch && createHtml("p", {}, "The search has finished. ", createLink("Show its ranking", () => showRanking(unopenedSearch))),
  );
  const unlisted = decisions.filter(({ event }) => event.candidate && !ranking.candidates.some(({ hotel_id }) => hotel_id === event.candidate.hotel_id));
  setChildren($("#candidates"), unlisted.map(createUnlistedDecision), ranking.candidates.map(createCandidateRow), ranking.candidates.length > 0 && createWholeSubjectRow());
  $("#candidates [aria-selected=true]")?.scrollIntoView({ block: "nearest" });
});
