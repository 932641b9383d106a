// The entry point: the top bar, the error banner and the help dialog.

import { getJson, promptForExaminer } from "./api.js";
import { $, $$, createHtml, createLink, setChildren } from "./dom.js";
import { formatCount, joinParts } from "./formatting.js";
import { state, updateState, watchState } from "./state.js";
import "./keyboard.js";
import "./map.js";
import "./mask.js";
import "./redaction.js";
import "./scatter.js";

window.addEventListener("unhandledrejection", ({ reason }) => updateState({ error: reason.message }));
$("#error button").onclick = () => updateState({ error: null });
$("#examiner").onclick = promptForExaminer;
$("#help").onclick = () => $("#help-dialog").showModal();
$("#enlarge").onclick = () => ($("#enlarge").ariaPressed = document.body.classList.toggle("enlarged"));
$("#theme").onclick = () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
};

watchState(["error"], () => {
  setChildren($("#error span"), state.error);
  $("#error").hidden = !state.error;
});

watchState(["examiner", "overview"], () => setChildren($("#examiner"), state.examiner ? `Examiner: ${state.examiner}` : "Enter your name"));

watchState(["ready"], () => $$("#workspace, #verdicts").forEach((element) => (element.ariaBusy = !state.ready)));

watchState(["custody"], () => {
  const { latest_hash, entry_count, signed } = state.custody;
  setChildren($("#custody"), `Custody entry ${entry_count}, ${signed ? "signed" : "unsigned"} `, createHtml("code", { title: latest_hash }, latest_hash));
});

function createRateList(description, rates) {
  const createRow = ({ name, percent, interval }) => [
    createHtml("dt", {}, `${percent.toFixed(1)}%`),
    createHtml("dd", {}, name, interval && ` (95% interval ${interval.map((end) => end.toFixed(1)).join(" to ")})`),
  ];
  return [createHtml("p", {}, description), createHtml("dl", {}, rates.map(createRow))];
}

function createErrorRates(calibration) {
  if (!calibration) return createHtml("p", {}, "This method's error rates were not measured.");
  const { benchmarks, measured_on, figures } = calibration;
  if (benchmarks.length) return benchmarks.map(({ name, description, rates }) => createRateList(`${name}. ${description}`, rates));
  return createRateList(measured_on, Object.entries(figures).map(([name, percent]) => ({ name, percent })));
}

watchState(["overview"], () => {
  const { case: details, summary, method, index, notice, cautions, previous, update_count } = state.overview;
  const gallery = index && `${method.name} method on ${formatCount(index.hotels, "hotel")}`;
  setChildren($("#case"), joinParts([details.number && `Case: ${details.number}`, formatCount(summary.files, "file"), gallery]));
  const continuation = previous && `This report continues ${previous.path}, whose ${formatCount(previous.item_count, "exhibit")} keep their numbers. Earlier leads that changed: ${update_count}.`;
  setChildren($("#cautions"), [continuation, ...cautions].filter(Boolean).map((caution) => createHtml("p", {}, caution, createLink("Dismiss", ({ target }) => target.parentNode.remove()))));
  const falseLeads = Object.entries(summary.expected_false_leads).map(([lead, count]) => `${count.toFixed(1)} ${lead}`);
  setChildren(
    $("#rates"),
    createHtml("h2", {}, "How far to trust a lead"),
    createHtml("p", {}, notice),
    createErrorRates(method.calibration),
    falseLeads.length > 0 && createHtml("p", {}, `If none of this case's rooms were in the gallery, chance alone would give about ${falseLeads.join(" and ")} leads.`),
    createHtml("p", {}, "These rates are for one automatic search. Each further search is another chance of a false lead."),
    [...summary.cautions, ...summary.not_searched.map((area) => `Not searched: ${area}`)].map((line) => createHtml("p", {}, line)),
  );
});

getJson("case").then((overview) => updateState({ overview, examiner: overview.examiner, custody: overview.custody }));
