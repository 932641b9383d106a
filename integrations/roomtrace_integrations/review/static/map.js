// The candidates on a packaged world map, in an equirectangular projection whose standard parallel is the view's centre.

import { $, clampValue, createSvg, setChildren, trackDrag } from "./dom.js";
import { formatCandidate, formatPosition, joinParts } from "./formatting.js";
import { setNear } from "./search.js";
import { getRanking, state, updateState, watchState } from "./state.js";

const KM_PER_DEGREE = 111.2, PATH_UNITS_PER_DEGREE = 20, GRID_STEPS = [0.01, 0.05, 0.2, 0.5, 1, 2, 5, 10, 30, 60];
const map = $("#map"), baseLayer = createSvg("g", { class: "world" }), overlay = createSvg("g");
const view = { latitude: 20, longitude: 0, scale: 1 }; // The centre, and pixels per degree of latitude.
let cities = [], fittedRanking = null;

const getLongitudeScale = () => view.scale * Math.cos((clampValue(view.latitude, -70, 70) * Math.PI) / 180);
const getLocatedCandidates = () => getRanking().candidates.filter(({ position }) => position);
const toPixels = ({ latitude, longitude }) =>
  [map.clientWidth / 2 + (longitude - view.longitude) * getLongitudeScale(), map.clientHeight / 2 - (latitude - view.latitude) * view.scale];

function toPosition({ clientX, clientY }) {
  const { left, top, width, height } = map.getBoundingClientRect();
  return {
    latitude: view.latitude - (clientY - top - height / 2) / view.scale,
    longitude: view.longitude + (clientX - left - width / 2) / getLongitudeScale(),
  };
}

function fitBounds() {
  if (!map.clientWidth) return;
  const positions = [...getLocatedCandidates().map(({ position }) => position), state.picture.finding.metadata.gps].filter(Boolean);
  const [[south, north], [west, east]] = positions.length
    ? ["latitude", "longitude"].map((axis) => [Math.min, Math.max].map((reduce) => reduce(...positions.map((position) => position[axis]))))
    : [[-40, 70], [-130, 150]];
  Object.assign(view, { latitude: (south + north) / 2, longitude: (west + east) / 2, scale: 1 });
  const scales = [(map.clientHeight - 70) / (north - south + 0.01), (map.clientWidth - 90) / (east - west + 0.01) / getLongitudeScale()];
  view.scale = clampValue(Math.min(...scales), 0.5, 60);
  renderMap();
}

const createMarker = (position, attributes, ...children) => createSvg("g", { transform: `translate(${toPixels(position)})`, ...attributes }, ...children);

// Returns 72 positions at the great-circle distance `km` from a centre. The projection does not keep them circular.
function computeGeodesicCircle({ latitude, longitude, km }) {
  const { sin, cos, asin, atan2, PI } = Math, degreesPerRadian = 180 / PI;
  const centre = latitude / degreesPerRadian, radius = Math.min(km / KM_PER_DEGREE / degreesPerRadian, PI);
  return Array.from({ length: 72 }, (_, index) => {
    const bearing = (index * PI) / 36, north = asin(sin(centre) * cos(radius) + cos(centre) * sin(radius) * cos(bearing));
    const east = atan2(sin(bearing) * sin(radius) * cos(centre), cos(radius) - sin(centre) * sin(north));
    return { latitude: north * degreesPerRadian, longitude: longitude + east * degreesPerRadian };
  });
}

function createGraticule() {
  const { clientWidth: width, clientHeight: height } = map, step = GRID_STEPS.find((degrees) => degrees * getLongitudeScale() > 60) ?? 90;
  const listTicks = (centre, halfRange, limit) => {
    const [first, last] = [Math.ceil(Math.max(centre - halfRange, -limit) / step), Math.floor(Math.min(centre + halfRange, limit) / step)];
    return Array.from({ length: last - first + 1 }, (_, index) => Number(((first + index) * step).toFixed(2)));
  };
  const formatTick = (degrees, hemispheres) => `${Math.abs(degrees)}°${degrees ? hemispheres[Number(degrees < 0)] : ""}`;
  const parallels = listTicks(view.latitude, height / 2 / view.scale, 90).flatMap((latitude) => {
    const [, y] = toPixels({ latitude, longitude: 0 });
    return [createSvg("path", { d: `M0 ${y}h${width}` }), y > 26 && y < height - 20 && createSvg("text", { x: 4, y: y - 3 }, formatTick(latitude, "NS"))];
  });
  const meridians = listTicks(view.longitude, width / 2 / getLongitudeScale(), 180).flatMap((longitude) => {
    const [x] = toPixels({ latitude: 0, longitude });
    return [createSvg("path", { d: `M${x} 0v${height}` }), createSvg("text", { x: x + 3, y: 11 }, formatTick(longitude, "EW"))];
  });
  return createSvg("g", { class: "graticule" }, parallels, meridians);
}

// Labels the visible cities greedily, most prominent first, where a label overlaps no pin and no other label.
function createCityLabels() {
  const occupied = getLocatedCandidates().map(({ position }) => [...toPixels(position), 10]);
  return cities.map(([name, latitude, longitude]) => {
    const [x, y] = toPixels({ latitude, longitude }), labelWidth = name.length * 6 + 5;
    const isOutside = x < 36 || x + labelWidth > map.clientWidth || y < 22 || y > map.clientHeight - 22;
    if (isOutside || occupied.some(([left, top, width]) => x < left + width + 6 && left - 12 < x + labelWidth && Math.abs(y - top) < 15)) return null;
    occupied.push([x, y, labelWidth]);
    return createMarker({ latitude, longitude }, { class: "city" }, createSvg("circle", { r: 1.5 }), createSvg("text", { x: 4, y: 3 }, name));
  });
}

function createScaleBar() {
  const km = 10 ** Math.floor(Math.log10((110 / view.scale) * KM_PER_DEGREE)), length = (km / KM_PER_DEGREE) * view.scale;
  const y = map.clientHeight - 7;
  return [
    createSvg("path", { d: `M8 ${y - 4}v4h${length}v-4`, class: "scale" }),
    createSvg("text", { x: length + 13, y }, `${km.toLocaleString("en")} km`),
    createSvg("text", { x: map.clientWidth - 6, y, "text-anchor": "end" }, "Natural Earth"),
  ];
}

function renderMap() {
  if (!map.clientWidth) return;
  const { near, candidate: selected, picture: { finding: { metadata: { gps } } } } = state;
  const isSelected = ({ hotel_id }) => hotel_id === selected?.hotel_id;
  const scales = [getLongitudeScale(), view.scale].map((scale) => scale / PATH_UNITS_PER_DEGREE);
  baseLayer.setAttribute("transform", `translate(${toPixels({ latitude: 0, longitude: 0 })}) scale(${scales})`);
  const pins = getLocatedCandidates().reverse().sort((first, second) => isSelected(first) - isSelected(second)).map((candidate) => createMarker(
    candidate.position, { class: isSelected(candidate) ? "pin selected" : "pin", onpointerdown: () => state.picking || updateState({ candidate }) },
    createSvg("title", {}, `${formatCandidate(candidate)}: a candidate, not a position found in the file`),
    createSvg("circle", { r: 8 }), createSvg("text", { y: 3.5 }, candidate.rank),
  ));
  setChildren(
    overlay,
    createGraticule(),
    createCityLabels(),
    near && createSvg("polygon", { class: "near", points: computeGeodesicCircle(near).map(toPixels).join(" ") }),
    pins,
    gps && createMarker(gps, { class: "gps" }, createSvg("title", {}, "The position in the evidence file"), createSvg("path", { d: "M-7 0h14M0-7v14" })),
    createScaleBar(),
  );
  const unlocatedCount = getRanking().candidates.length - pins.length;
  const legend = joinParts([selected?.position && formatPosition(selected.position), gps && "✚ in the file", unlocatedCount && `${unlocatedCount} without a position`]);
  setChildren($("#map-state"), state.picking ? "Click the position" : legend);
  map.classList.toggle("picking", state.picking);
}

function panTo(latitude, longitude) {
  Object.assign(view, { latitude: clampValue(latitude, -80, 80), longitude: clampValue(longitude, -180, 180) });
  renderMap();
}

map.onpointerdown = (downEvent) => {
  const { latitude, longitude } = toPosition(downEvent);
  if (state.picking) return setNear(`${latitude.toFixed(3)}, ${longitude.toFixed(3)}`);
  trackDrag(map, downEvent, ({ movementX, movementY }) => panTo(view.latitude + movementY / view.scale, view.longitude - movementX / getLongitudeScale()));
};
map.addEventListener("wheel", (event) => {
  event.preventDefault();
  const before = toPosition(event);
  view.scale = clampValue(view.scale * 0.997 ** event.deltaY, 0.5, 20000);
  const after = toPosition(event);
  panTo(view.latitude + before.latitude - after.latitude, view.longitude + before.longitude - after.longitude);
}, { passive: false });
map.ondblclick = fitBounds;
map.append(baseLayer, overlay);
new ResizeObserver(() => state.subject && fitBounds()).observe(map.parentNode);

fetch("world.json").then((response) => response.json()).then((world) => {
  setChildren(baseLayer, ["land", "lakes", "states", "countries"].map((layer) => createSvg("path", { d: world[layer], class: layer })));
  cities = world.cities;
  if (state.subject) renderMap();
});

watchState(["subject", "search", "candidate", "near", "picking"], () => {
  const ranking = `${state.subject.key} ${state.search?.number}`;
  (ranking === fittedRanking ? renderMap : fitBounds)();
  fittedRanking = ranking;
});
