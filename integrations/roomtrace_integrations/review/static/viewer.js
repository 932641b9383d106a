// A picture that zooms, pans and rotates. Overlays are children of `stage`, in fractions of the unrotated picture.

import { buildUrl, sendRequest } from "./api.js";
import { $, clampValue, createHtml, setChildren, toAreaStyle, trackDrag } from "./dom.js";
import { updateState } from "./state.js";

const MAX_ZOOM = 16, FOCUS_FRACTION = 0.9;

export const createThumbnail = (sha256, rotation = 0) => createHtml("img", {
  loading: "lazy", src: buildUrl("reference", { sha256, small: true }), alt: "", style: { rotate: `${rotation}deg` },
  onerror: ({ target }) => target.remove(),
});

export class Viewer {
  #zoom = 1;
  #pan = [0, 0];
  #regions = [];
  #url = null;
  #needsFit = false; // The last fit may have used the aspect ratio of the previous picture.
  #picture = createHtml("div");
  #outlines = createHtml("div", { class: "regions" });
  #message = createHtml("div", { class: "message" });
  stage = createHtml("div", { class: "stage" }, this.#picture, this.#outlines);
  rotation = 0; // Clockwise degrees.
  focusElement = null; // A child of `stage` that a zoom to fit fills the viewport with. Null: the whole picture.
  pointerHandlers = []; // The first that returns true consumes a pointerdown event. Otherwise the drag pans.

  // `side` is "evidence" or "reference": the pane's id, and the field of a region or point pair that lies in it.
  constructor(side) {
    this.side = side;
    this.viewport = setChildren($(`#${side} .viewer`), this.stage, this.#message);
    this.viewport.addEventListener("wheel", (event) => (event.preventDefault(), this.zoomBy(0.998 ** event.deltaY, event)), { passive: false });
    this.viewport.ondblclick = () => this.zoomBy(0);
    this.viewport.onpointermove = (event) => event.buttons || updateState({ hoveredRegion: this.#findRegion(this.toPoint(event)) });
    this.viewport.onpointerleave = () => updateState({ hoveredRegion: null });
    this.viewport.onpointerdown = (event) => {
      if (event.target.closest("button") || (event.button === 0 && this.pointerHandlers.some((handler) => handler(event)))) return;
      trackDrag(this.viewport, event, ({ movementX, movementY }) => this.#panTo(this.#pan[0] + movementX, this.#pan[1] + movementY));
    };
    $(`#${side} .rotate`).onclick = () => this.setRotation((this.rotation + 90) % 360);
  }

  // The previous picture is removed at once, because it may be one that was just concealed. With `seamless` it stays
  // until `url` has loaded. `fallbackUrl` is a thumbnail to display if `url` fails.
  showPicture(url, { message, fallbackUrl, seamless } = {}) {
    if (url && url === this.#url) return;
    this.#url = url;
    const image = url && createHtml("img", { src: url, alt: "", draggable: false });
    if (!seamless) setChildren(this.#picture, image);
    setChildren(this.#message, message);
    this.stage.hidden = !url;
    if (!image) return;
    const isCurrent = () => url === this.#url;
    image.onload = () => {
      if (!isCurrent()) return;
      setChildren(this.#picture, image);
      this.stage.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
      if (this.#needsFit) this.zoomBy(0);
      this.#needsFit = false;
    };
    image.onerror = () => sendRequest(url).catch((error) => {
      if (!isCurrent()) return;
      image.onerror = null;
      if (fallbackUrl) image.src = fallbackUrl;
      else this.stage.hidden = true;
      const attributes = fallbackUrl ? { class: "caption", title: error.message } : {};
      setChildren(this.#message, createHtml("p", attributes, fallbackUrl && "Thumbnail only. ", error.message));
    });
  }

  drawRegions(regions, visibleRegions, hoveredRegion) {
    this.#regions = regions;
    setChildren(this.#outlines, visibleRegions.map((region) =>
      createHtml("i", { class: region === hoveredRegion ? "hovered" : undefined, style: toAreaStyle(region[this.side]) })));
  }

  setRotation(degrees) {
    this.rotation = degrees;
    this.stage.style.setProperty("--rotation", `${degrees}deg`);
    this.stage.classList.toggle("sideways", degrees % 180 !== 0);
    this.#needsFit = Boolean(this.focusElement);
    this.zoomBy(0);
  }

  // Returns the position of a pointer event as [x, y] fractions of the unrotated picture.
  toPoint({ clientX, clientY }) {
    const { left, top, width, height } = this.stage.getBoundingClientRect();
    const x = (clientX - left) / width, y = (clientY - top) / height;
    return { 0: [x, y], 90: [y, 1 - x], 180: [1 - x, 1 - y], 270: [1 - y, x] }[this.rotation];
  }

  // Keeps the point under `event`, or else the centre, in position. A `factor` of 0 fits the picture.
  zoomBy(factor, event) {
    const zoom = clampValue(this.#zoom * factor, 1, MAX_ZOOM), ratio = zoom / this.#zoom;
    const { left, top, width, height } = this.viewport.getBoundingClientRect();
    const anchor = event ? [event.clientX - left - width / 2, event.clientY - top - height / 2] : [0, 0];
    this.#zoom = zoom;
    this.stage.style.setProperty("--zoom", zoom);
    this.#panTo(...this.#pan.map((offset, axis) => anchor[axis] + (offset - anchor[axis]) * ratio));
    if (factor === 0 && this.focusElement) this.#fitElement(this.focusElement);
  }

  #fitElement(element) {
    const viewport = this.viewport.getBoundingClientRect(), { width, height } = element.getBoundingClientRect();
    if (!width || !height) return;
    this.zoomBy(FOCUS_FRACTION * Math.min(viewport.width / width, viewport.height / height));
    const target = element.getBoundingClientRect();
    const offsets = [viewport.left + viewport.right - target.left - target.right, viewport.top + viewport.bottom - target.top - target.bottom];
    this.#panTo(...this.#pan.map((offset, axis) => offset + offsets[axis] / 2));
  }

  #panTo(x, y) {
    const { width, height } = this.stage.getBoundingClientRect();
    const limits = [width - this.viewport.clientWidth, height - this.viewport.clientHeight].map((overflow) => Math.max(overflow, 0) / 2);
    this.#pan = [x, y].map((offset, axis) => clampValue(offset, -limits[axis], limits[axis]));
    this.stage.style.translate = `calc(${this.#pan[0]}px - 50%) calc(${this.#pan[1]}px - 50%)`;
  }

  // Of the regions that contain the point, returns the one whose centre is nearest.
  #findRegion([x, y]) {
    const containsPoint = ([left, top, right, bottom]) => left <= x && x <= right && top <= y && y <= bottom;
    const measureOffset = ([left, top, right, bottom]) => Math.hypot(left + right - 2 * x, top + bottom - 2 * y);
    const regions = this.#regions.filter((region) => containsPoint(region[this.side]));
    return regions.sort((first, second) => measureOffset(first[this.side]) - measureOffset(second[this.side]))[0] ?? null;
  }
}
