// The source of the comparison's photographs: the selected hotel's, or a directory from a visit.

import { getJson, postJson } from "./api.js";
import { $, $$, setChildren } from "./dom.js";
import { formatCount, joinParts } from "./formatting.js";
import { getPhotographs, selectSource } from "./reference.js";
import { getPictureQuery, state, updateState, watchState } from "./state.js";

const RESULT_ORDER = ["consistent", "identical", "inconclusive", undefined];
const directoryField = $("#visit-directory");
let runCount = 0; // Incrementing it cancels a running `compareAll`.

const setProgress = (text) => setChildren($("#compare-progress"), text);

function showVisit({ photographs, unreadable }) {
  updateState({ visitPhotographs: photographs, error: null });
  selectSource("visit");
  const logged = state.picture.comparisons.findLast(({ event }) => event.reference.directory)?.event.reference;
  directoryField.value = (photographs[0] ?? logged)?.directory ?? "";
  setProgress(joinParts([photographs.length && formatCount(photographs.length, "photograph"), unreadable.length && `Not readable: ${unreadable.join("; ")}`], ". "));
}

// Compares the evidence with each listed photograph, then lists the consistent ones first.
async function compareAll() {
  const runNumber = ++runCount, source = state.photographSource, photographs = getPhotographs(), compared = [];
  const query = { ...getPictureQuery(), segment: state.segment };
  let firstError = null;
  for (const photograph of photographs) {
    setProgress(`Comparing ${compared.length + 1} of ${photographs.length}…`);
    const { result, score = -Infinity } = await getJson("comparison", { ...query, reference: photograph.sha256 }).catch((error) => ((firstError ??= error), {}));
    if (runNumber !== runCount) return;
    compared.push({ ...photograph, result, score });
  }
  compared.sort((first, second) => RESULT_ORDER.indexOf(first.result) - RESULT_ORDER.indexOf(second.result) || second.score - first.score);
  updateState({ [source === "visit" ? "visitPhotographs" : "hotelPhotographs"]: compared });
  // The displayed photograph must not change under a label or conclusion that is being typed.
  if (!document.activeElement.matches("#conclusion, #pairs input")) selectSource(source);
  const counts = Object.entries(Object.groupBy(compared, ({ result }) => result ?? "not compared"));
  setProgress(`${counts.map(([result, members]) => `${members.length} ${result}`).join(", ")}. The best is first.`);
  if (firstError) throw firstError;
}

$("#compare-all").onclick = compareAll;
$("#visit").onsubmit = async (event) => {
  event.preventDefault();
  directoryField.blur();
  setProgress("Reading the directory…");
  showVisit(await postJson("visit", { directory: directoryField.value }).finally(() => setProgress("")));
};
for (const button of $$("[data-source]")) {
  button.onclick = async () => {
    if (button.dataset.source === "visit" && !state.visitPhotographs.length) showVisit(await getJson("visit"));
    else selectSource(button.dataset.source);
  };
}

// Results belong to one evidence picture and one list.
watchState(["ready", "frame", "candidate", "photographSource"], () => {
  runCount++;
  setProgress("");
  for (const field of ["visitPhotographs", "hotelPhotographs"]) {
    if (state[field].some(({ result }) => result)) updateState({ [field]: state[field].map(({ result, score, ...photograph }) => photograph) });
  }
});

watchState(["photographSource", "overview", "photograph"], () => {
  for (const button of $$("[data-source]")) button.ariaPressed = button.dataset.source === state.photographSource;
  $("#visit").hidden = state.photographSource !== "visit";
  $("#compare-all").disabled = !getPhotographs().length;
});
