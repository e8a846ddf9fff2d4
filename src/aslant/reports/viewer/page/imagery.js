// An image's pixels: an overview that is always there, under tiles of what is in view.

import { element, pinned, request } from "./common.js";

const STRIPS_AT_ONCE = 2; // one is read while the other is encoded

async function bitmap(path, signal) {
  return createImageBitmap(await (await request(path, { signal })).blob());
}

/** Adds the image to the map until `signal` aborts. Resolves once the overview is whole. */
export async function showImagery(map, path, image, signal, { onProgress, onError }) {
  const { width, height, topLevel, stripRows } = image;
  const reduction = 2 ** topLevel;
  const canvas = element("canvas", {
    className: "overview",
    width: Math.ceil(width / reduction),
    height: Math.ceil(height / reduction),
  });
  const extent = [[0, 0], [canvas.height * reduction, canvas.width * reduction]];
  const layers = L.layerGroup([pinned(canvas, extent, { pane: "tilePane" })]);
  if (topLevel > 0) layers.addLayer(tileLayer(path, image, onError));
  layers.addTo(map);
  signal.addEventListener("abort", () => layers.remove());

  const count = Math.ceil(height / stripRows);
  let next = 0;
  async function drawStrips() {
    while (next < count) {
      const row = next++;
      onProgress(row / count);
      const strip = await bitmap(`${path}/pixels/${topLevel}/0/${row}`, signal);
      canvas.getContext("2d").drawImage(strip, 0, (row * stripRows) / reduction);
      strip.close();
    }
  }
  await Promise.all(Array.from({ length: STRIPS_AT_ONCE }, drawStrips));
}

function tileLayer(path, { width, height, tile, topLevel }, onError) {
  const requests = new WeakMap();
  const layer = L.gridLayer({
    tileSize: tile,
    bounds: [[0, 0], [height, width]],
    minZoom: 0.5 - topLevel,
    maxNativeZoom: 0,
    updateWhenZooming: false,
    keepBuffer: 1,
    zIndex: 1,
  });
  layer.createTile = ({ x, y, z }, done) => {
    const canvas = element("canvas", { width: tile, height: tile });
    const loading = new AbortController();
    requests.set(canvas, loading);
    bitmap(`${path}/pixels/${Math.abs(z)}/${x}/${y}`, loading.signal).then(
      (pixels) => {
        canvas.getContext("2d").drawImage(pixels, 0, 0);
        pixels.close();
        if (!loading.signal.aborted) done(null, canvas);
      },
      (error) => loading.signal.aborted || onError(error),
    );
    return canvas;
  };
  return layer.on("tileunload", (event) => requests.get(event.tile).abort());
}
