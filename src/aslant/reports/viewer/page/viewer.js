// Sets the map up, steps through the images, and handles the mouse and the keys.

import { byId, element, number, request, requestJson } from "./common.js";
import { openDetails } from "./details.js";
import { showImagery } from "./imagery.js";
import { Painter } from "./painter.js";
import { Panel } from "./panel.js";
import { HIDDEN, Shapes } from "./shapes.js";

const CLICK_SLACK = 4; // pixels on screen
const POLL = 400; // milliseconds; shorter work gets no message

let current = null; // the image on show: its index, path, description, shapes and loading
let selected = null; // the row that was clicked last, and its style then

// At zoom 0, a pixel of the image is a pixel of the screen.
const crs = L.extend({}, L.CRS.Simple, {
  transformation: L.transformation(1, 0, 1, 0),
  distance: (a, b) => L.CRS.Simple.distance(a, b) * (current?.image?.metresPerPixel ?? 1),
});
export const map = L.map("map", {
  crs,
  center: [0, 0],
  zoom: 0,
  minZoom: -20,
  maxZoom: 4,
  zoomSnap: 0,
  attributionControl: false,
});
const scaleBar = L.control.scale({ imperial: false, maxWidth: 160 });
const painter = new Painter(map);
const contents = await requestJson("contents");
const panel = new Panel(contents, () => {
  if (selected && current.shapes.styleOf[selected.row] !== selected.style) map.closePopup();
  painter.redraw();
});

function tell(text, isError = false) {
  const className = isError ? "error" : "";
  Object.assign(byId("status"), { textContent: text, hidden: !text, className });
}

function fit() {
  if (!current.image) return;
  const { width, height } = current.image;
  const size = map.getSize().subtract([16, 16]);
  const zoom = Math.min(Math.log2(Math.max(Math.min(size.x / width, size.y / height), 1e-6)), 2);
  map.options.minZoom = zoom - 1; // setMinZoom would start a zoom of its own
  map.setView([height / 2, width / 2], zoom, { reset: true });
  map.fire("zoomlevelschange");
}

function nameImage(index) {
  byId("name").textContent = contents.images[index];
  byId("size").textContent = "\u00a0";
  byId("images").selectedIndex = index;
  byId("previous").disabled = index === 0;
  byId("next").disabled = index === contents.images.length - 1;
  document.title = `${contents.images[index]} · Aslant`;
  history.replaceState(null, "", `#${index + 1}`);
}

function describeImage({ width, height, metresPerPixel }) {
  const ground = metresPerPixel ? ` · ${Number(metresPerPixel.toPrecision(2))} m a pixel` : "";
  byId("size").textContent = `${number(width)} × ${number(height)} px${ground}`;
  if (metresPerPixel) scaleBar.addTo(map);
}

async function showImage(index) {
  if (!(index in contents.images)) return;
  current?.loading.abort();
  const shown = (current = { index, path: `images/${index}`, loading: new AbortController() });
  const { signal } = shown.loading;
  const fail = (error) => {
    if (signal.aborted) return;
    shown.failed = true;
    tell(error.message, true);
  };
  selected = null;
  map.closePopup();
  scaleBar.remove();
  painter.show(null);
  panel.show(null);
  nameImage(index);
  tell("");
  document.body.ariaBusy = true;
  const polling = setInterval(() => reportProgress(shown).catch(fail), POLL);
  try {
    shown.image = await requestJson(`${shown.path}/description`, { signal });
    fit();
    describeImage(shown.image);
    const listeners = { onProgress: (share) => (shown.shareRead = share), onError: fail };
    await Promise.all([
      loadShapes(shown, signal).catch(fail),
      showImagery(map, shown.path, shown.image, signal, listeners).catch(fail),
    ]);
  } catch (error) {
    fail(error);
  }
  clearInterval(polling);
  shown.done = true;
  if (signal.aborted) return;
  if (!shown.failed) tell("");
  document.body.ariaBusy = false;
}

async function loadShapes(shown, signal) {
  const buffer = await (await request(`${shown.path}/shapes`, { signal })).arrayBuffer();
  shown.shapes = new Shapes(buffer, contents.classes);
  panel.show(shown.shapes);
  painter.show(shown.shapes);
}

async function reportProgress(shown) {
  const [work, share] = shown.shapes
    ? ["Reading the image", shown.shareRead]
    : ["Finding objects", await requestJson(`${shown.path}/progress`)];
  if (shown === current && !shown.done && !shown.failed) tell(`${work}… ${number(100 * share)}%`);
}

function rowAt({ lat, lng }) {
  return current.shapes?.at(lng, lat, CLICK_SLACK / 2 ** map.getZoom()) ?? null;
}

map.on("mousemove", ({ latlng }) => {
  byId("map").classList.toggle("over-shape", rowAt(latlng) !== null);
});
map.on("click", async ({ latlng }) => {
  const [row, { path, shapes }] = [rowAt(latlng), current];
  if (row === null) return;
  try {
    const facts = await requestJson(`${path}/shapes/${row}`, { priority: "high" });
    if (shapes !== current.shapes || shapes.styleOf[row] === HIDDEN) return;
    openDetails(map, shapes, row, contents.classes, facts);
    selected = { row, style: shapes.styleOf[row] };
  } catch (error) {
    tell(error.message, true);
  }
});

const step = (by) => showImage(current.index + by);
const hideShapes = (hidden) => byId("map").classList.toggle("bare", hidden);
const keys = { n: () => step(1), p: () => step(-1), f: fit, h: () => hideShapes(true) };
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target === byId("images")) return;
  keys[event.key.toLowerCase()]?.();
});
addEventListener("keyup", () => hideShapes(false));
addEventListener("blur", () => hideShapes(false));
byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("images").onchange = (event) => {
  showImage(event.target.selectedIndex);
  byId("map").focus();
};

contents.images.forEach((name, n, { length }) => {
  byId("images").append(element("option", {}, `${number(n + 1)} of ${number(length)} · ${name}`));
});
byId("stepper").hidden = contents.images.length === 1;
byId("origins").textContent = [
  contents.detections && `Detections: ${contents.detections}`,
  contents.labels && `Labels: ${contents.labels}`,
].filter(Boolean).join("\n");
byId("map").focus();
const asked = Number(location.hash.slice(1)) - 1;
showImage(asked in contents.images ? asked : 0);
