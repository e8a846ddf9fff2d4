// The score slider and the toggles, with their counts.

import { byId, element, number } from "./common.js";
import { FALSE_ALARMS, HITS, LABELS_HIT, MISSES, NOT_SCORED, VERDICTS } from "./shapes.js";

const sum = (values) => values.reduce((a, b) => a + b, 0);
const percent = (part, rest) => (part + rest ? `${number((100 * part) / (part + rest), 1)}%` : "–");

/** The choices outlast a step to another image. `onChange` is called after each new one. */
export class Panel {
  #shapes = null;
  #classCells = new Map();

  constructor({ classes, lowestScore, detections }, onChange) {
    this.classes = classes;
    this.onChange = onChange;
    this.classesOn = classes.map(() => true);
    this.verdictsOn = VERDICTS.map((_, verdict) => verdict !== LABELS_HIT);
    this.verdictCells = VERDICTS.map(() => element("span", { className: "count" }));
    byId("verdicts").append(
      ...VERDICTS.map((style, n) => this.#row(style, this.verdictsOn, n, [this.verdictCells[n]])),
    );
    byId("scores").hidden = !detections;
    byId("score").min = Math.floor(100 * lowestScore + 1e-6) / 100;
    byId("score").oninput = (event) => this.#setScore(event.target.valueAsNumber);
    byId("reset").onclick = () => this.#setScore(null);
    this.#setScore(null);
  }

  /** Null for the scores that the viewer started with, which may differ by class. */
  #setScore(score) {
    const starts = this.classes.map(({ start }) => start).filter((start) => start !== null);
    const lowest = Math.min(...starts, 1);
    const varied = score === null && starts.some((start) => start !== lowest);
    this.thresholds = this.classes.map(({ start }) => score ?? start ?? lowest);
    byId("score").value = score ?? lowest;
    byId("score-text").textContent = varied ? "the model's, by class" : number(score ?? lowest, 2);
    byId("reset").hidden = score === null;
    this.#update();
  }

  show(shapes) {
    this.#shapes = shapes;
    this.#classCells.clear();
    byId("legend").hidden = !shapes;
    byId("comparison").hidden = !shapes?.compared;
    if (!shapes) return;
    const totals = shapes.filter(this).map(sum);
    const rows = [...shapes.present].sort((a, b) => totals[b] - totals[a] || a - b).map((label) => {
      const verdicts = shapes.compared ? [HITS, FALSE_ALARMS, MISSES] : [NOT_SCORED];
      const cells = verdicts.map((verdict) => {
        const cell = element("span", { className: "count" });
        if (shapes.compared) {
          cell.title = VERDICTS[verdict].name;
          cell.style.color = `rgb(${VERDICTS[verdict].colour})`;
        }
        return cell;
      });
      this.#classCells.set(label, { verdicts, cells });
      const { name, colour } = this.classes[label];
      return this.#row({ name, colour: !shapes.compared && colour }, this.classesOn, label, cells);
    });
    byId("classes").replaceChildren(...rows);
    this.#update();
  }

  #row({ name, colour, hint }, switches, index, cells) {
    const box = element("input", { type: "checkbox", checked: switches[index] });
    box.onchange = () => {
      switches[index] = box.checked;
      this.#update();
    };
    const text = element("span", { className: "name", title: hint ?? name }, name);
    const row = element("label", { className: "row" }, box, text, ...cells);
    if (colour) row.style.setProperty("--colour", `rgb(${colour})`);
    return row;
  }

  #update() {
    if (!this.#shapes) return;
    const counts = this.#shapes.filter(this);
    for (const [label, { verdicts, cells }] of this.#classCells) {
      verdicts.forEach((verdict, k) => setCount(cells[k], counts[label][verdict]));
    }
    const chosen = counts.filter((_, label) => this.classesOn[label]);
    const totals = VERDICTS.map((_, verdict) => sum(chosen.map((row) => row[verdict])));
    totals.forEach((total, verdict) => setCount(this.verdictCells[verdict], total));
    const [precision, recall] = [FALSE_ALARMS, MISSES].map((v) => percent(totals[HITS], totals[v]));
    byId("rates").textContent = `Precision ${precision} · recall ${recall}`;
    byId("total").textContent = this.#shapes.compared
      ? "hits, false, missed"
      : `${number(sum(totals))} shown`;
    this.onChange();
  }
}

function setCount(cell, count) {
  cell.textContent = number(count);
  cell.classList.toggle("none", count === 0);
}
