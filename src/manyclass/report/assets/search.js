// The search curve: the held-out score against a parameter, with a line for each value of any other.

const MOST_TICKS = 10;
const LABEL_HEIGHT = 13;

const brief = (value) => (value > 1e300 ? "∞" : `${+value.toPrecision(3)}`);

/** The settings are spaced evenly, since they may step by ones or by factors, and may be zero. */
function searchChart({ metric, parameters, curve }, main, values) {
  const ticks = [...values.keys()].filter((step) => step % Math.ceil(values.length / MOST_TICKS) === 0);
  const high = values.length - (parameters.length > 1 ? 0.1 : 0.6); // with room for the lines' labels
  const [least, most] = [Math.min(...curve), Math.max(...curve)];
  const margin = 0.15 * (most - least) + 0.002;
  const label = `Held-out ${metric.replace("_", "-").replace("f1", "F1")}`;
  return new Chart(
    { low: -0.4, high, label: parameters[main], ticks, format: (step) => brief(values[step]) },
    { low: least - margin, high: most + margin, label, format: (score) => score.toFixed(3) },
    ...sizeWithin("search"),
  );
}

/** Write each {text, x, y}, moved down where it would lie on another. */
function writeApart(chart, labels) {
  let lowest = -Infinity;
  for (const { text, x, y } of labels.sort((a, b) => a.y - b.y)) {
    lowest = Math.max(y, lowest + LABEL_HEIGHT);
    const node = chart.text(text, x, lowest, "start");
    node.setAttribute("x", Math.min(x, chart.node.viewBox.baseVal.width - node.getComputedTextLength()));
  }
}

function showSearch(search) {
  const { parameters, settings, curve, chosen } = search;
  const valuesOf = (column) => [...new Set(settings.map((setting) => setting[column]))].sort((a, b) => a - b);
  const main = parameters.length > 1 && valuesOf(0).length === 1 ? 1 : 0;
  const values = valuesOf(main);
  const chart = searchChart(search, main, values);
  byId("search").append(chart.node);

  const stepOf = (trial) => values.indexOf(settings[trial][main]);
  const scoreOf = (trial) => curve[trial];
  const lineOf = (trial) =>
    parameters.flatMap((name, at) => (at === main ? [] : `${name} ${brief(settings[trial][at])}`)).join(", ");
  const others = new Set([...curve.keys()].map(lineOf));
  others.delete(lineOf(chosen));
  const labels = [];
  for (const line of [...others, lineOf(chosen)]) {
    const trials = [...curve.keys()].filter((trial) => lineOf(trial) === line).sort((a, b) => stepOf(a) - stepOf(b));
    const isChosen = line === lineOf(chosen);
    const last = trials.at(-1);
    chart.path(isChosen ? "line" : "faint", trials.map(stepOf), trials.map(scoreOf));
    for (const trial of trials) chart.dot(stepOf(trial), scoreOf(trial), isChosen ? "" : "other");
    if (line) labels.push({ text: line, x: chart.across(stepOf(last)) + 9, y: chart.up(scoreOf(last)) + 4 });
  }
  writeApart(chart, labels);
  chart.dot(stepOf(chosen), scoreOf(chosen), "chosen", 6);
  chart.text("chosen", chart.across(stepOf(chosen)), chart.up(scoreOf(chosen)) - 11);
}
