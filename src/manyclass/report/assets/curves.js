// One class's curves, from the bins of its probability.

const CURVE_SIZE = [360, 230];
const BINS_A_POOL = 4; // one class has too few rows for narrow bins

/** A class's bins, from the least sure up. The data has them as runs of four numbers. */
function binsOf(place) {
  const flat = data.classes.bins[place];
  return Array.from({ length: flat.length / 4 }, (_, at) => {
    const [bin, own, others, probability] = flat.slice(4 * at, 4 * at + 4);
    return { bin, own, others, probability };
  });
}

/** What accepting the class at each threshold gives, from the strictest down. */
function curvesOf(place) {
  const { totals } = data.matrix;
  const otherRows = totals.reduce((sum, total) => sum + total, 0) - totals[place];
  const curves = { recall: [], precision: [], alarms: [] };
  let [hits, misses] = [0, 0];
  for (const { own, others } of binsOf(place).reverse()) {
    hits += own;
    misses += others;
    curves.recall.push(hits / totals[place]);
    curves.precision.push(hits / (hits + misses));
    curves.alarms.push(misses / (otherRows || 1));
  }
  return curves;
}

function precisionChart({ recall, precision }, ...size) {
  const chart = new Chart(shareAxis("Recall"), shareAxis("Precision"), ...size);
  const xs = [0, ...recall];
  const ys = [precision[0] ?? 0, ...precision];
  chart.path("grid", [0, 0, 1], [1, 0, 0]);
  chart.band("band", xs, Array(xs.length).fill(0), ys);
  chart.path("line", xs, ys);
  return chart.node;
}

function rocChart({ recall, alarms }) {
  const high = Math.max(1.1 * (alarms.at(-1) ?? 0), 0.001);
  const chart = new Chart({ low: 0, high, label: "False positive rate" }, shareAxis("Recall"), ...CURVE_SIZE);
  chart.path("line", [0, ...alarms], [0, ...recall]);
  return chart.node;
}

function classReliabilityChart(place) {
  const sums = [];
  for (const { bin, own, others, probability } of binsOf(place)) {
    const sum = (sums[Math.floor(bin / BINS_A_POOL)] ??= { rows: 0, right: 0, probability: 0 });
    sum.rows += own + others;
    sum.right += own;
    sum.probability += probability * (own + others);
  }
  const pools = sums.filter(Boolean);
  const xs = pools.map((pool) => pool.probability / pool.rows);
  const ys = pools.map((pool) => pool.right / pool.rows);
  const fullest = Math.max(...pools.map((pool) => pool.rows));
  const chart = new Chart(shareAxis("Probability of the class"), shareAxis("Came true"), ...CURVE_SIZE);
  chart.path("guide", [0, 1], [0, 1]);
  chart.path("line", xs, ys);
  pools.forEach((pool, at) => chart.dot(xs[at], ys[at], "", 3 + 5 * Math.sqrt(pool.rows / fullest)));
  return chart.node;
}

function classCurves(place) {
  const curves = curvesOf(place);
  const titled = (title, chart) => element("div", {}, element("h4", {}, title), chart);
  return element(
    "div",
    { class: "curves" },
    titled("Precision and recall", precisionChart(curves, ...CURVE_SIZE)),
    titled("ROC", rocChart(curves)),
    titled("Reliability", classReliabilityChart(place)),
    element("a", { href: addressOf("class", place) }, "Show its confusions"),
  );
}
