// The columns of the table of classes, for one model or for two; and each class's curves.

const numberColumn = (title, key, format) => ({ title, key, isNumber: true, cell: (at) => (key(at) === null ? "–" : format(key(at), at)) });
const barPart = (from, to, style = "") => element("i", { class: style, style: `left: ${100 * from}%; width: ${100 * (to - from)}%` });
const inlineBar = (...parts) => element("span", { class: "bar inline" }, parts);

function leadingColumns(places) {
  return [
    { title: "Class", key: (at) => names[places[at]], cell: (at) => named(names[places[at]]) },
    numberColumn("Rows", (at) => data.matrix.totals[places[at]], amount),
  ];
}

// A class's bins are runs of four: the bin, its own rows, other rows, and their mean probability.
// From the surest bin down: what accepting a class at each threshold gives.
function curvesOf(place) {
  const flat = data.classes.bins[place], own = data.matrix.totals[place], others = allRows - own;
  const curves = { recall: [], precision: [], alarms: [] };
  for (let at = flat.length - 4, hits = 0, misses = 0; at >= 0; at -= 4) {
    [hits, misses] = [hits + flat[at + 1], misses + flat[at + 2]];
    const point = { recall: hits / own, precision: hits / (hits + misses), alarms: misses / (others || 1) };
    for (const key in point) curves[key].push(point[key]);
  }
  return curves;
}

// One class has too few rows for narrow bins, so every four are pooled.
function reliabilityOf(place) {
  const flat = data.classes.bins[place], pools = [];
  for (let at = 0; at < flat.length; at += 4) {
    const [bin, right, wrong, probability] = flat.slice(at, at + 4), pool = (pools[bin >> 2] ??= { rows: 0, right: 0, predicted: 0 });
    pool.rows += right + wrong;
    pool.right += right;
    pool.predicted += probability * (right + wrong);
  }
  return pools.filter(Boolean).map(({ rows, right, predicted }) => ({ rows, predicted: predicted / rows, observed: right / rows }));
}

const allRows = data.matrix.totals.reduce((sum, total) => sum + total, 0);

function precisionChart({ recall, precision }, ...size) {
  const chart = new Chart(shareAxis("Recall"), shareAxis("Precision"), ...size);
  const [xs, ys] = [[0, ...recall], [precision[0] ?? 0, ...precision]];
  chart.path("grid", [0, 0, 1], [1, 0, 0]);
  chart.band("band", xs, xs.map(() => 0), ys);
  chart.path("line", xs, ys);
  return chart.node;
}

function classCurves(place) {
  const curves = curvesOf(place), size = [360, 230], pools = reliabilityOf(place), fullest = Math.max(...pools.map((pool) => pool.rows));
  const roc = new Chart({ low: 0, high: Math.max(1.1 * (curves.alarms.at(-1) ?? 0), 0.001), label: "Other rows taken for it" }, shareAxis("Recall"), ...size);
  roc.path("line", [0, ...curves.alarms], [0, ...curves.recall]);
  const reliability = new Chart(shareAxis("Probability of the class"), shareAxis("Came true"), ...size);
  reliability.path("guide", [0, 1], [0, 1]);
  reliability.path("line", pools.map((pool) => pool.predicted), pools.map((pool) => pool.observed));
  for (const pool of pools) reliability.dot(pool.predicted, pool.observed, "", 3 + 5 * Math.sqrt(pool.rows / fullest));
  const charts = { "Precision and recall": precisionChart(curves, ...size), ROC: roc.node, Reliability: reliability.node };
  return element("div", { class: "curves" }, Object.entries(charts).map(([title, node]) => element("div", {}, element("h4", {}, title), node)));
}

function showClasses({ place, recall, low, high, precision, f1, rival, telling, bins }) {
  const withInterval = (share, at) => {
    const parts = [inlineBar(barPart(low[at], high[at], "range"), barPart(0.97 * share, 0.97 * share + 0.04)), percent(share, 0).padStart(4, "\u2007")];
    return element("span", { title: `${percent(low[at])} to ${percent(high[at])}` }, parts);
  };
  const rivalLink = (at) => element("a", { href: "#confusion", "data-cell": `${place[at]},${rival[at]}` }, named(names[rival[at]]));
  const columns = [
    ...leadingColumns(place),
    numberColumn("Recall", (at) => recall[at], withInterval),
    numberColumn("Precision", (at) => precision[at], (share) => percent(share, 0)),
    numberColumn("F1", (at) => f1[at], (value) => value.toFixed(2)),
    bins && { title: "Curve", cell: (at) => precisionChart(curvesOf(place[at]), 56, 22, true) },
    { title: "Most often taken for", key: (at) => names[rival[at]] ?? null, cell: (at) => (rival[at] === null ? "" : rivalLink(at)) },
    telling && { title: "Telling features", cell: (at) => element("div", { class: "chips" }, telling[at].map(named)) },
  ];
  sortableTable("classes", place, columns.filter(Boolean), bins && ((at) => classCurves(place[at])));
}

function showChanges(changes) {
  const net = (at) => changes.fixed[at] - changes.broken[at];
  const order = [...changes.place.keys()].sort((a, b) => Math.abs(net(b)) - Math.abs(net(a)));
  const [place, fixed, broken, before] = ["place", "fixed", "broken", "before"].map((key) => order.map((at) => changes[key][at]));
  const gain = (at) => fixed[at] - broken[at], widest = 2 * Math.abs(gain(0)) || 1, total = (at) => data.matrix.totals[place[at]];
  const withBar = (rows) => [
    inlineBar(barPart(0.5 + Math.min(rows, 0) / widest, 0.5 + Math.max(rows, 0) / widest, rows < 0 ? "bad" : "")),
    signed(amount(rows)).padStart(4, "\u2007"),
  ];
  sortableTable("classes", place, [
    ...leadingColumns(place),
    numberColumn("Recall before", (at) => before[at] / total(at), (share) => percent(share)),
    numberColumn("Recall after", (at) => (before[at] + gain(at)) / total(at), (share) => percent(share)),
    numberColumn("Fixed", (at) => fixed[at], amount),
    numberColumn("Broken", (at) => broken[at], amount),
    numberColumn("Rows right", gain, withBar),
  ]);
}

