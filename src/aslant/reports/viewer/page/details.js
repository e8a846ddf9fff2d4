// The popup for an object that was clicked.

import { element, number } from "./common.js";
import { CLASS, FRONT, SCORE, VERDICTS } from "./shapes.js";

/** Opens it, with the object outlined while it stays open. `facts` come from overlay.py. */
export function openDetails(map, shapes, row, classes, facts) {
  const lines = describe(shapes, row, facts).filter(Boolean);
  const cells = lines.flatMap(([term, text]) => [element("dt", {}, term), element("dd", {}, text)]);
  const title = element("h3", {}, classes[shapes.field(row, CLASS)].name);
  const content = element("div", { className: "details" }, title, element("dl", {}, ...cells));

  const outline = L.polygon(
    shapes.corners(row).map(({ x, y }) => [y, x]),
    { color: "white", weight: 2.5, fillOpacity: 0.12, interactive: false, pane: "markerPane" },
  ).addTo(map);
  const view = map.getBounds();
  const above = Math.max(outline.getBounds().getSouth(), view.getSouth());
  const across = Math.min(Math.max(facts.x, view.getWest()), view.getEast());
  L.popup([above, across], { content, offset: [0, 0], maxWidth: 360 })
    .on("remove", () => outline.remove())
    .openOn(map);
}

function describe(shapes, row, facts) {
  const { lengthMetres, widthMetres, bearing, lat, lon, iou } = facts;
  const onEarth = bearing !== undefined;
  const pixels = `${number(facts.length)} × ${number(facts.width)} px`;
  const score = shapes.field(row, SCORE);
  const direction = !shapes.field(row, FRONT) ? "Long axis" : onEarth ? "Bearing" : "Heading";
  const degrees = Math.round(bearing ?? facts.fromUp) % 360;
  return [
    shapes.compared && ["Verdict", VERDICTS[shapes.styleOf[row]].one],
    shapes.isDetection(row)
      ? ["Score", number(score, 2)]
      : score >= 0 && ["Found at score", number(score, 2)],
    iou !== undefined && ["IoU", number(iou, 2)],
    ["Size", onEarth ? `${number(lengthMetres, 1)} × ${number(widthMetres, 1)} m` : pixels],
    [direction, `${degrees}° from ${onEarth ? "north" : "the top, clockwise"}`],
    onEarth && ["Lat, lon", `${lat.toFixed(6)}, ${lon.toFixed(6)}`],
    ["Pixel", `x ${Math.round(facts.x)}, y ${Math.round(facts.y)}`],
  ];
}
