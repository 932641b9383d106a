// A scatter plot in the RGB cube: the evidence's palette against those of all the hotel's photographs.

import { $, clampValue, createSvg, setChildren, trackDrag } from "./dom.js";
import { formatPercent } from "./formatting.js";
import { getDisplayedFinding, state, watchState } from "./state.js";

const CUBE_SIDE = 108;
const CORNERS = [0, 1, 2, 3, 4, 5, 6, 7].map((bits) => [1, 2, 4].map((bit) => (bits & bit ? 255 : 0)));
const plot = $("#scatter");
let azimuth = -1.05, elevation = 0.35; // Radians. From this angle the grey axis runs across the view.

function projectColour(rgb) {
  const [red, green, blue] = rgb.map((level) => (level / 255 - 0.5) * CUBE_SIDE);
  const x = red * Math.cos(azimuth) - green * Math.sin(azimuth), forward = red * Math.sin(azimuth) + green * Math.cos(azimuth);
  return { x, y: -blue * Math.cos(elevation) - forward * Math.sin(elevation), depth: forward * Math.cos(elevation) - blue * Math.sin(elevation) };
}

function createCube() {
  const edges = CORNERS.flatMap((rgb, corner) => [1, 2, 4].filter((bit) => !(corner & bit)).map((bit) => {
    const start = projectColour(rgb), end = projectColour(CORNERS[corner | bit]);
    return createSvg("line", { x1: start.x, y1: start.y, x2: end.x, y2: end.y, class: corner ? "edge" : "axis" });
  }));
  const labels = Object.entries({ black: 0, red: 1, green: 2, blue: 4, white: 7 }).map(([name, corner]) => {
    const { x, y } = projectColour(CORNERS[corner].map((level) => (level ? 272 : -17)));
    return createSvg("text", { x, y: y + 3, "text-anchor": x > 25 ? "start" : x < -25 ? "end" : "middle" }, name);
  });
  return [...edges, ...labels];
}

// `series` is "evidence", "selected" (the displayed photograph) or "other".
function createMarker({ rgb, hex, share }, series) {
  const { x, y, depth } = projectColour(rgb), radius = series === "other" ? 1.5 + Math.sqrt(share) * 4 : 2.5 + Math.sqrt(share) * 10;
  const title = createSvg("title", {}, `${series === "evidence" ? "Evidence" : "Hotel"}: ${hex}, ${formatPercent(share)}`);
  const element = series === "evidence"
    ? createSvg("circle", { cx: x, cy: y, r: radius * 0.8, fill: hex, class: series }, title)
    : createSvg("path", { d: `M${x - radius} ${y}l${radius} ${-radius}l${radius} ${radius}l${-radius} ${radius}z`, fill: hex, class: series }, title);
  return { element, depth: depth + (series === "other" ? 1000 : 0) };
}

function renderScatter() {
  if (!state.picture) return;
  const markers = [
    ...getDisplayedFinding().palette.map((swatch) => createMarker(swatch, "evidence")),
    ...state.hotelPhotographs.flatMap(({ sha256, palette }) => palette.map((swatch) => createMarker(swatch, sha256 === state.photograph?.sha256 ? "selected" : "other"))),
  ];
  setChildren(plot, createCube(), markers.sort((first, second) => second.depth - first.depth).map(({ element }) => element));
}

plot.onpointerdown = (downEvent) => trackDrag(plot, downEvent, ({ movementX, movementY }) => {
  azimuth += movementX / 80;
  elevation = clampValue(elevation + movementY / 80, -1.5, 1.5);
  renderScatter();
});

watchState(["picture", "subject", "frame", "photograph"], renderScatter);
