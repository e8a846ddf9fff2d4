// One image's objects, in one flat array: which are shown, how many, and which is under the mouse.

export const STRIDE = 12; // eight coordinates, and then these:
export const [SCORE, CLASS, ROLE, FRONT] = [8, 9, 10, 11];
export const HIDDEN = -1;

// The same numbers stand in overlay.py.
const [DETECTION, HIT, FALSE_ALARM, UNSCORED, WANTED, DIFFICULT, LABEL] = [0, 1, 2, 3, 4, 5, 6];

export const VERDICTS = [
  { name: "Hits", one: "Hit", colour: [46, 230, 190] },
  { name: "False alarms", one: "False alarm", colour: [255, 70, 110] },
  { name: "Misses", one: "Missed label", colour: [255, 220, 30], dashed: true },
  { name: "Labels that were hit", one: "Label, hit", colour: [255, 255, 255], dashed: true },
  {
    name: "Not scored",
    one: "Not scored",
    colour: [165, 175, 255],
    hint: "Difficult labels, and detections on those, of unlabelled classes or outside the area",
  },
];
export const [HITS, FALSE_ALARMS, MISSES, LABELS_HIT, NOT_SCORED] = VERDICTS.keys();

function verdictOf(role, passes) {
  if (role === WANTED) return passes ? LABELS_HIT : MISSES;
  if (role === DIFFICULT) return passes ? HIDDEN : NOT_SCORED;
  if (role === LABEL) return NOT_SCORED;
  if (!passes) return HIDDEN;
  return role === HIT ? HITS : role === FALSE_ALARM ? FALSE_ALARMS : NOT_SCORED;
}

export class Shapes {
  constructor(buffer, classes) {
    const values = new Float32Array(buffer);
    this.compared = values[0] === 1;
    this.table = values.subarray(1);
    this.length = this.table.length / STRIDE;
    this.classCount = classes.length;
    this.styles = this.compared ? VERDICTS : classes;
    this.styleOf = new Int32Array(this.length); // an index into `styles`, or HIDDEN
    this.present = new Set();
    this.circles = new Float32Array(3 * this.length); // x, y and radius, to pass over most quickly
    for (let row = 0, t = this.table; row < this.length; row++) {
      const at = row * STRIDE;
      const x = (t[at] + t[at + 2] + t[at + 4] + t[at + 6]) / 4;
      const y = (t[at + 1] + t[at + 3] + t[at + 5] + t[at + 7]) / 4;
      let reach = 0;
      for (let k = at; k < at + 8; k += 2) {
        reach = Math.max(reach, (t[k] - x) ** 2 + (t[k + 1] - y) ** 2);
      }
      this.circles[3 * row] = x;
      this.circles[3 * row + 1] = y;
      this.circles[3 * row + 2] = Math.sqrt(reach);
      this.present.add(t[at + CLASS]);
    }
  }

  field(row, offset) {
    return this.table[row * STRIDE + offset];
  }

  isDetection(row) {
    return [DETECTION, HIT, FALSE_ALARM, UNSCORED].includes(this.field(row, ROLE));
  }

  /** Applies the panel's choices. Returns the count for each class and verdict, hidden or not. */
  filter({ thresholds, classesOn, verdictsOn }) {
    const counts = Array.from({ length: this.classCount }, () => VERDICTS.map(() => 0));
    const lowest = Float32Array.from(thresholds); // rounded as the scores were
    for (let row = 0, t = this.table; row < this.length; row++) {
      const at = row * STRIDE;
      const label = t[at + CLASS];
      const verdict = verdictOf(t[at + ROLE], t[at + SCORE] >= lowest[label]);
      let style = HIDDEN;
      if (verdict !== HIDDEN) {
        counts[label][verdict]++;
        if (classesOn[label] && !this.compared) style = label;
        else if (classesOn[label] && verdictsOn[verdict]) style = verdict;
      }
      this.styleOf[row] = style;
    }
    return counts;
  }

  /** The smallest shown object that holds the point, or else one within `slack` of it, or null. */
  at(x, y, slack) {
    let best = null;
    let bestRank = Infinity;
    for (let row = 0, c = this.circles; row < this.length; row++) {
      const radius = c[3 * row + 2];
      if (Math.abs(c[3 * row] - x) > radius + slack || this.styleOf[row] === HIDDEN) continue;
      if (Math.abs(c[3 * row + 1] - y) > radius + slack) continue;
      const distance = this.#distance(row, L.point(x, y));
      const rank = distance > 0 ? 1e9 + distance : radius;
      if (distance <= slack && rank < bestRank) [best, bestRank] = [row, rank];
    }
    return best;
  }

  corners(row) {
    return [0, 2, 4, 6].map((k) => L.point(this.field(row, k), this.field(row, k + 1)));
  }

  #distance(row, point) {
    let inside = false;
    let nearest = Infinity;
    this.corners(row).forEach((a, k, corners) => {
      const b = corners[(k + 1) % 4];
      const crosses = a.y > point.y !== b.y > point.y;
      if (crosses && point.x < a.x + ((point.y - a.y) * (b.x - a.x)) / (b.y - a.y)) {
        inside = !inside;
      }
      nearest = Math.min(nearest, L.LineUtil.pointToSegmentDistance(point, a, b));
    });
    return inside ? 0 : nearest;
  }
}
