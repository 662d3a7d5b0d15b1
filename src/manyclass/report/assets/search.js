// The search curve: the held-out score against a parameter, with a line for each value of any other.

function showSearch({ metric, parameters, settings, curve, chosen }) {
  const valuesOf = (column) => [...new Set(settings.map((setting) => setting[column]))].sort((a, b) => a - b);
  const main = parameters.length > 1 && valuesOf(0).length === 1 ? 1 : 0, values = valuesOf(main);
  // Settings are spaced evenly, since they may step by ones or by factors, and may be zero.
  const stepOf = (trial) => values.indexOf(settings[trial][main]), brief = (value) => (value > 1e300 ? "∞" : `${+value.toPrecision(3)}`);
  const ticks = [...values.keys()].filter((step) => step % Math.ceil(values.length / 10) === 0);
  const [least, most] = [Math.min(...curve), Math.max(...curve)], margin = 0.15 * (most - least) + 0.002;
  const label = `Held-out ${metric.replace("_", "-").replace("f1", "F1")}`;
  const chart = new Chart(
    { low: -0.4, high: values.length - (parameters.length > 1 ? 0.1 : 0.6), label: parameters[main], ticks, format: (step) => brief(values[step]) },
    { low: least - margin, high: most + margin, label, format: (score) => score.toFixed(3) },
    ...CHART_SIZE,
  );
  const lineOf = (trial) => parameters.flatMap((name, at) => (at === main ? [] : `${name} ${brief(settings[trial][at])}`)).join(", ");
  const others = new Set([...curve.keys()].map(lineOf));
  others.delete(lineOf(chosen));
  for (const line of [...others, lineOf(chosen)]) {
    const trials = [...curve.keys()].filter((trial) => lineOf(trial) === line).sort((a, b) => stepOf(a) - stepOf(b));
    const isChosen = line === lineOf(chosen), last = trials.at(-1);
    chart.path(isChosen ? "line" : "faint", trials.map(stepOf), trials.map((trial) => curve[trial]));
    for (const trial of trials) chart.dot(stepOf(trial), curve[trial], isChosen ? "" : "other");
    if (line) chart.text(line, chart.across(stepOf(last)) + 9, chart.up(curve[last]) + 4, "start");
  }
  chart.dot(stepOf(chosen), curve[chosen], "chosen", 6);
  chart.text("chosen", chart.across(stepOf(chosen)), chart.up(curve[chosen]) - 11);
  byId("search").append(chart.node);
}

