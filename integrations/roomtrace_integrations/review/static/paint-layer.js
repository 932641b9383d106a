// A binary mask on a canvas over the evidence, edited with a brush. The search mask and the redaction each have one.

import { sendRequest, waitForSaves } from "./api.js";
import { $, createHtml, trackDrag } from "./dom.js";
import { evidenceViewer } from "./evidence.js";
import { state } from "./state.js";

const LONG_SIDE = 1024;
const SCREEN_PIXELS_PER_BRUSH_STEP = 5;

export class PaintLayer {
  #context;
  #colour;
  #loadCount = 0;
  loadedUrl = null;

  constructor(className, colour) {
    this.canvas = createHtml("canvas", { class: className, hidden: "" });
    this.#context = this.canvas.getContext("2d");
    this.#colour = colour;
    evidenceViewer.stage.firstChild.after(this.canvas);
  }

  // Replaces the content with the alpha channel of the PNG at `url`, or of `blob`. A later call supersedes this one.
  async loadImage(url, blob) {
    const loadNumber = ++this.#loadCount, { width, height } = state.picture.finding;
    this.loadedUrl = null;
    await waitForSaves();
    const bitmap = await createImageBitmap(blob ?? await (await sendRequest(url)).blob());
    if (loadNumber !== this.#loadCount) return;
    const scale = LONG_SIDE / Math.max(width, height), { canvas } = this;
    Object.assign(canvas, { width: Math.round(width * scale), height: Math.round(height * scale) });
    this.#context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    Object.assign(this.#context, { globalCompositeOperation: "source-in", fillStyle: this.#colour, strokeStyle: this.#colour, lineCap: "round" });
    this.#context.fillRect(0, 0, canvas.width, canvas.height);
    this.loadedUrl = url;
  }

  // Paints or erases, by the active tool, from `downEvent` until the pointer is released.
  drawStroke(downEvent, onRelease) {
    const context = this.#context, { canvas } = this;
    const toPixel = (event) => evidenceViewer.toPoint(event).map((fraction, axis) => fraction * [canvas.width, canvas.height][axis]);
    let previous = toPixel(downEvent);
    const drawLine = (event) => {
      context.beginPath();
      context.moveTo(...previous);
      context.lineTo(...(previous = toPixel(event)));
      context.stroke();
    };
    context.globalCompositeOperation = state.tool === "erase" ? "destination-out" : "source-over";
    context.lineWidth = ($("#brush input").value * SCREEN_PIXELS_PER_BRUSH_STEP * canvas.width) / evidenceViewer.stage.offsetWidth;
    drawLine(downEvent);
    trackDrag(evidenceViewer.viewport, downEvent, drawLine, onRelease);
  }

  encodeBase64() {
    return this.canvas.toDataURL().split(",")[1];
  }
}

export const isBrushTool = () => ["paint", "erase"].includes(state.tool);
