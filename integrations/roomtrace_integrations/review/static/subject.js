// Opening a group, a file or a segment, and the heading that describes it.

import { getJson, waitForSaves } from "./api.js";
import { $, clampValue, createHtml, setChildren } from "./dom.js";
import { formatCount, formatPosition, formatVerdict, getFileName, joinParts, LABELS } from "./formatting.js";
import { CONCEALED_STATE, getNeighbour, isPicture, state, updateState, watchState } from "./state.js";

let openCount = 0, refreshCount = 0, appliedRefreshNumber = 0;

export const leaveSubject = () => updateState({ ...CONCEALED_STATE, ready: false, error: null });

// Fetches each distinct key once. A null key gives null.
function fetchSubjects(keys) {
  const requests = new Map([...new Set(keys)].map((key) => [key, key && getJson("subject", { key })]));
  return Promise.all(keys.map((key) => requests.get(key)));
}

async function openSubject(groupKey, pictureKey, subjectKey, isCurrent = () => true) {
  const openNumber = ++openCount;
  leaveSubject();
  await waitForSaves();
  const [group, picture, subject] = await fetchSubjects([groupKey, pictureKey, subjectKey]);
  if (openNumber !== openCount || !isCurrent()) return;
  // The ranking stays when only the displayed picture of a group changes.
  const ranking = subject.key === state.subject?.key ? {} : { search: null, unopenedSearch: null, candidate: subject.finding.candidates[0] ?? null };
  const { frames, segments } = picture.finding;
  // A file with segments belongs to a group by its strongest segment.
  const segment = subject === group && segments.length ? picture.segments.findIndex(({ key }) => key === picture.subject_key) : subject.segment;
  const frame = segments[segment]?.frame_indices[0] ?? Math.max(frames.findIndex(({ status }) => status === "room"), 0);
  $("#empty").hidden = true;
  $("#workspace").hidden = $("#verdicts").hidden = false;
  updateState({ ...CONCEALED_STATE, group, picture, subject, segment, frame, box: null, hoveredRegion: null, ready: true, custody: picture.custody, ...ranking });
}

export function openRow(row, isCurrent) {
  if (row) return openSubject(row.group_key, row.picture_key, row.subject_key, isCurrent);
  openCount++;
  updateState({ comparing: false });
  $("#empty").hidden = false;
  $("#workspace").hidden = $("#verdicts").hidden = true;
}

// Fetches the examiner's work on the open subject again, after a save.
export async function refreshSubject() {
  const openNumber = openCount, refreshNumber = ++refreshCount, { key } = state.subject;
  const [group, picture, subject] = await fetchSubjects([state.group?.key ?? null, state.picture.key, key]);
  if (refreshNumber < appliedRefreshNumber) return;
  appliedRefreshNumber = refreshNumber;
  const isStillOpen = openNumber === openCount && key === state.subject.key && picture.key === state.picture.key;
  updateState({ custody: picture.custody, ...(isStillOpen && { group, picture, subject }) });
}

export const isGroupSelected = () => state.subject === state.group;

export function openMember(key) {
  const member = state.group.members.find((listed) => listed.key === key);
  return openSubject(state.group.key, key, isGroupSelected() ? state.group.key : member.subject_key);
}

const openInPicture = (subjectKey) => openSubject(state.group?.key ?? null, state.picture.key, subjectKey);

export function stepMember(offset) {
  const keys = state.group?.members.map(({ key }) => key);
  if (keys) return openMember(getNeighbour(keys, state.picture.key, offset));
}

export function stepSegment(offset) {
  const keys = state.picture.segments.map(({ key }) => key);
  if (keys.length) return openInPicture(keys[state.segment === null ? 0 : clampValue(state.segment + offset, 0, keys.length - 1)]);
}

const createOption = (text, { key, lead, status }, selectedKey) =>
  new Option(joinParts([text, LABELS[lead], formatVerdict(status)]), key, false, key === selectedKey);

function createGroupBar() {
  const { key, members, finding, reasons } = state.group;
  const createToggle = (text, isGroup, subjectKey) =>
    createHtml("button", { "aria-pressed": isGroupSelected() === isGroup, onclick: () => openInPicture(subjectKey) }, text);
  const options = members.map((member, index) => createOption(`${index + 1}/${members.length} ${getFileName(member.path)}`, member, state.picture.key));
  return createHtml(
    "div", { class: "line", title: joinParts([formatCount(finding.views, "distinct view"), ...reasons]) },
    createHtml("select", { "aria-label": "Picture of the group", onchange: ({ target }) => openMember(target.value) }, options),
    "Judge", createHtml("div", { class: "tools" }, createToggle(`Group ${key}`, true, key), createToggle("Picture", false, state.picture.subject_key)),
  );
}

function createSegmentBar() {
  const { key, segments } = state.picture;
  const options = segments.map((segment) => createOption(joinParts([segment.label, segment.summary]), segment, segments[state.segment]?.key));
  return createHtml(
    "div", { class: "line" }, "Segment",
    createHtml("select", { "aria-label": "Segment of the file", onchange: ({ target }) => openInPicture(target.value) }, new Option("The whole file", key), options),
  );
}

watchState(["picture", "subject"], () => {
  const { finding: item, copy_count, paths, segments, locations, remarks, exhibit } = state.picture;
  const { make, model, captured, gps } = item.metadata, rotation = (item.segments[state.segment] ?? item).rotation;
  const facts = [
    exhibit && `Exhibit ${exhibit}`, item.width && `${item.width} × ${item.height}`, item.format, joinParts([make, model], " "), captured,
    gps && `position in the file ${formatPosition(gps)}`, rotation && `displayed turned by ${rotation}° clockwise`, ...locations,
  ];
  setChildren(
    $("#subject"),
    createHtml(
      "div", {}, createHtml("h1", { title: item.path }, item.path),
      createHtml(
        "p", { class: "quiet" }, facts.filter(Boolean).map((fact) => createHtml("span", {}, fact)),
        copy_count > 1 && createHtml("span", { title: paths.join("\n") }, `found ${copy_count} times`),
        item.hashes && createHtml("span", {}, "SHA-256 ", createHtml("code", { title: item.hashes.sha256 }, item.hashes.sha256)),
        remarks.map((remark) => createHtml("span", { class: "remark" }, remark)),
      ),
    ),
    createHtml("div", { class: "selectors" }, state.group && createGroupBar(), segments.length > 0 && createSegmentBar()),
  );
  $("#workspace").classList.toggle("pictureless", !isPicture());
  if (!isPicture()) updateState({ comparing: false });
});
