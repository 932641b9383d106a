// Text and small elements that several views share.

import { createHtml } from "./dom.js";

export const LABELS = {
  strong: "Strong", possible: "Possible", none: "No lead", copy: "Gallery copy",
  confirmed: "Confirmed", rejected: "Rejected", open: "Left open",
  identical: "Identical", consistent: "Consistent", inconclusive: "Inconclusive",
};

export const formatNumber = (number) => number.toLocaleString("en", { maximumFractionDigits: number < 10 ? 1 : 0 });
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
export const formatPercent = (fraction) => (fraction < 0.005 ? "under 1%" : `${Math.round(fraction * 100)}%`);
export const formatPosition = ({ latitude, longitude }) => `${latitude.toFixed(4)}, ${longitude.toFixed(4)}`;
export const formatTimestamp = (time) => `${time.slice(0, 16).replace("T", " ")} UTC`;
export const formatSeconds = (seconds) => `${seconds.toFixed(1)} s`;
export const formatAuthor = ({ number, examiner, time }) => `entry ${number} by ${examiner}, ${formatTimestamp(time)}`;
export const joinParts = (parts, separator = " · ") => parts.filter(Boolean).join(separator);
export const getFileName = (path) => path.split("/").at(-1);

export function formatCandidate({ name, hotel_id, case_link, references }) {
  if (!case_link) return name ?? `Hotel ${hotel_id}`;
  const exhibit = case_link.exhibits[references[0]?.sha256] ?? Object.values(case_link.exhibits)[0];
  return `Link to case ${case_link.case}, exhibit ${exhibit}`;
}

export const createBadge = (kind, text = LABELS[kind]) => kind && createHtml("span", { class: `badge ${kind}` }, text);

// `partial`: the verdict covers only some files of a group. `confirmed_count` over 1: conflicting confirmations.
export function formatVerdict({ verdict, partial, confirmed_count }) {
  if (confirmed_count > 1) return `${confirmed_count} confirmed`;
  return verdict && `${LABELS[verdict]}${partial ? " in part" : ""}`;
}

export const createVerdictBadge = (status) => createBadge(status.confirmed_count > 1 ? "conflict" : status.verdict, formatVerdict(status));

export const createSwatches = (palette = []) =>
  palette.map(({ hex, share }) => createHtml("i", { title: `${hex}, ${formatPercent(share)}`, style: { background: hex, flex: share * 100 } }));
