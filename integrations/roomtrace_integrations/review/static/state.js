// The page's state. Each view subscribes to the fields that it renders.

export const state = {
  overview: null,
  examiner: null,
  custody: null,
  error: null,
  // The next three are responses of api/subject.
  group: null, // The open group, if any.
  picture: null, // The open file.
  subject: null, // What a decision is on: the group, the file or one of its segments.
  ready: false, // False from leaving a subject until the next is displayed. No key acts on the workspace meanwhile.
  segment: null, // The index of the displayed segment of the file. Null: the whole file.
  frame: 0, // An index into the frames of a video.
  search: null, // The log entry whose ranking is displayed. Null: the report's ranking.
  unopenedSearch: null, // A search that finished while the examiner was working on a candidate.
  candidate: null, // Null: the subject as a whole.
  hotelPhotographs: [], // Of the candidate.
  visitPhotographs: [],
  photographSource: "gallery", // "gallery" or "visit": the list that the reference pane displays.
  photograph: null,
  revealed: false, // The evidence is displayed without blur.
  unmasked: false, // The masked area of the evidence is displayed too.
  revealedPhotograph: null, // The SHA-256 of the one sensitive reference photograph that is displayed without blur.
  pendingMaskCount: 0, // Mask changes that the server has not confirmed yet.
  comparing: false, // The comparison view is open.
  tool: "move",
  box: null, // [left, top, right, bottom] in fractions of the picture.
  hoveredRegion: null,
  near: null, // {latitude, longitude, km} for narrowing.
  picking: false, // The next click on the map sets `near`.
};

export const CONCEALED_STATE = { revealed: false, unmasked: false, revealedPhotograph: null, tool: "move", picking: false };

const subscriptions = [];

export function watchState(fields, listener) {
  subscriptions.push({ fields, listener });
}

export function updateState(changes) {
  const changedFields = Object.keys(changes).filter((field) => state[field] !== changes[field]);
  Object.assign(state, changes);
  for (const { fields, listener } of subscriptions) if (fields.some((field) => changedFields.includes(field))) listener();
}

export const concealPictures = () => updateState(CONCEALED_STATE);
export const getRanking = () => state.search?.event ?? state.subject.finding;
export const isPicture = () => ["room", "not_a_room"].includes(state.picture.finding.status);
export const getFrameTime = () => state.picture.finding.frames[state.frame]?.time ?? null;

// The record that holds the palette and the ignored fraction of what is displayed: a frame, a segment or the file.
export function getDisplayedFinding() {
  const { picture: { finding }, frame } = state;
  return finding.frames[frame] ?? finding.segments[state.segment] ?? finding;
}

// The fields that identify the displayed picture in a request.
export const getPictureQuery = () => ({ item: Number(state.picture.key), frame: state.frame });

export const getNeighbour = (list, current, offset) => list[list.indexOf(current) + offset] ?? current;
