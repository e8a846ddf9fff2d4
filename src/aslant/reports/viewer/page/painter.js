// Draws the objects in view on one canvas. A Leaflet polygon each would stall at a few thousand.

import { element, pinned } from "./common.js";
import { FRONT, HIDDEN, STRIDE } from "./shapes.js";

const SMALLEST_OUTLINE = 2.5; // radius on screen; anything smaller is a dot
const SMALLEST_ARROW = 7;
const MOST_OUTLINES = 5000; // beyond this the smaller ones are dots too
const MOST_HALOS = 1500;
const FRAME = 20; // milliseconds; a slower picture is not redrawn until a drag ends

export class Painter {
  #canvas = element("canvas", { className: "shapes" });
  #shapes = null;
  #waiting = false;
  #zooming = false;
  #lastDuration = 0;

  constructor(map) {
    this.map = map;
    this.overlay = pinned(this.#canvas, [[0, 0], [1, 1]]).addTo(map);
    map.on({
      zoomstart: () => (this.#zooming = true),
      zoomend: () => (this.#zooming = false),
      move: () => this.#lastDuration < FRAME && this.redraw(),
      moveend: () => this.redraw(),
    });
  }

  show(shapes) {
    this.#shapes = shapes;
    this.redraw();
  }

  redraw() {
    if (this.#waiting) return;
    this.#waiting = true;
    requestAnimationFrame(() => {
      this.#waiting = false;
      if (this.#zooming) return;
      const start = performance.now();
      this.#paint();
      this.#lastDuration = performance.now() - start;
    });
  }

  #paint() {
    const { map } = this;
    const size = map.getSize();
    if (!size.x || !size.y) return;
    const [origin, end] = [[0, 0], size].map((point) => map.containerPointToLatLng(point));
    this.overlay.setBounds(L.latLngBounds(origin, end));
    this.#canvas.width = Math.round(size.x * devicePixelRatio); // which also clears it
    this.#canvas.height = Math.round(size.y * devicePixelRatio);
    if (!this.#shapes) return;
    const view = { left: origin.lng, top: origin.lat, zoom: 2 ** map.getZoom(), size };
    const context = this.#canvas.getContext("2d");
    const { dots, outlines } = sortInView(this.#shapes, view);
    if (dots.length) paintDots(context, this.#shapes, dots, view);
    paintOutlines(context, this.#shapes, outlines, view);
  }
}

function sortInView({ length, circles, styleOf }, { left, top, zoom, size }) {
  const dots = [];
  let outlines = [];
  for (let row = 0; row < length; row++) {
    if (styleOf[row] === HIDDEN) continue;
    const x = (circles[3 * row] - left) * zoom;
    const y = (circles[3 * row + 1] - top) * zoom;
    const radius = circles[3 * row + 2] * zoom;
    if (x + radius < 0 || y + radius < 0 || x - radius > size.x || y - radius > size.y) continue;
    (radius < SMALLEST_OUTLINE ? dots : outlines).push(row);
  }
  if (outlines.length > MOST_OUTLINES) {
    const radii = new Float32Array(outlines.map((row) => circles[3 * row + 2])).sort();
    const limit = radii.at(-MOST_OUTLINES);
    for (const row of outlines) if (circles[3 * row + 2] <= limit) dots.push(row);
    outlines = outlines.filter((row) => circles[3 * row + 2] > limit);
  }
  return { dots, outlines };
}

/** Straight into the pixels, which is many times faster than a canvas call for each. */
function paintDots(context, { circles, styleOf, styles }, rows, { left, top, zoom }) {
  const { width, height } = context.canvas;
  const picture = context.createImageData(width, height);
  const pixels = new Uint32Array(picture.data.buffer);
  const inks = new Uint32Array(new Uint8Array(styles.flatMap((s) => [...s.colour, 255])).buffer);
  const boldness = rows.length > 50000 ? 1 : rows.length > 5000 ? 2 : 3;
  const side = Math.ceil(boldness * devicePixelRatio);
  const scale = zoom * devicePixelRatio;
  for (const row of rows) {
    const x = Math.round((circles[3 * row] - left) * scale - side / 2);
    const y = Math.round((circles[3 * row + 1] - top) * scale - side / 2);
    if (x < 0 || y < 0 || x + side > width || y + side > height) continue;
    for (let line = y; line < y + side; line++) {
      for (let k = 0; k < side; k++) pixels[line * width + x + k] = inks[styleOf[row]];
    }
  }
  context.putImageData(picture, 0, 0);
}

function paintOutlines(context, { table, circles, styleOf, styles }, rows, { left, top, zoom }) {
  const sparse = rows.length <= MOST_HALOS;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.lineJoin = "round";
  const dashedLast = (a, b) => !!styles[styleOf[a]].dashed - !!styles[styleOf[b]].dashed;
  for (const row of rows.reverse().sort(dashedLast)) { // labels on top, and then the best
    const at = row * STRIDE;
    const [ax, bx, cx, dx] = [0, 2, 4, 6].map((k) => (table[at + k] - left) * zoom);
    const [ay, by, cy, dy] = [1, 3, 5, 7].map((k) => (table[at + k] - top) * zoom);
    const { colour, dashed } = styles[styleOf[row]];
    const radius = circles[3 * row + 2] * zoom;
    context.beginPath();
    context.moveTo(ax, ay);
    context.lineTo(bx, by);
    context.lineTo(cx, cy);
    context.lineTo(dx, dy);
    context.closePath();
    const line = !sparse || radius < SMALLEST_ARROW ? 1 : radius < 30 ? 1.5 : 2;
    if (sparse) { // a dark edge keeps any colour visible on any ground
      context.setLineDash(dashed && radius > 2 * SMALLEST_ARROW ? [6, 5] : []);
      context.strokeStyle = "#0007";
      context.lineWidth = line + 1.5;
      context.stroke();
    }
    context.strokeStyle = context.fillStyle = `rgb(${colour})`;
    context.lineWidth = line;
    context.stroke();
    if (table[at + FRONT] && radius >= SMALLEST_ARROW) {
      paintArrow(context, ax, ay, bx, by, (ax + bx - cx - dx) / 2, (ay + by - cy - dy) / 2);
    }
  }
}

/** An arrowhead that stands on the front edge from a to b, and points along (x, y). */
function paintArrow(context, ax, ay, bx, by, x, y) {
  const size = Math.min(Math.max(0.3 * Math.hypot(bx - ax, by - ay), 2.5), 7);
  const unit = size / Math.hypot(x, y);
  const [midX, midY, forwardX, forwardY] = [(ax + bx) / 2, (ay + by) / 2, x * unit, y * unit];
  context.beginPath();
  context.moveTo(midX + 1.6 * forwardX, midY + 1.6 * forwardY);
  context.lineTo(midX - forwardY, midY + forwardX);
  context.lineTo(midX + forwardY, midY - forwardX);
  context.fill();
}
