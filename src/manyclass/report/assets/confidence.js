// Precision against the share accepted, with its slider; and the reliability diagram.

const CHART_SIZE = [560, 300], FULL_BIN = 10;

function showAcceptance({ share, threshold, precision, low, high }) {
  const lowest = Math.min(0.99, ...precision.filter((_, at) => share[at] >= 0.05));
  const chart = new Chart(shareAxis("Share of rows accepted, surest first"), shareAxis("Precision", Math.max(0, lowest - 0.25 * (1 - lowest))), ...CHART_SIZE);
  chart.band("band", share, low, high);
  chart.path("line", share, precision);
  byId("acceptance").append(chart.node);
  const slider = byId("slider"), strong = (text) => element("strong", {}, text);
  let marks = [];
  slider.oninput = () => {
    const gaps = share.map((value) => Math.abs(value - slider.value / 100)), at = gaps.indexOf(Math.min(...gaps));
    for (const mark of marks) mark.remove();
    marks = [chart.path("guide", [0, share[at], share[at]], [precision[at], precision[at], 0]), chart.dot(share[at], precision[at], "chosen", 6)];
    slider.ariaValueText = `${percent(share[at])} accepted, ${percent(precision[at])} right`;
    byId("readout").replaceChildren(
      "Accepting the surest ", strong(percent(share[at])), ` (probability ${threshold[at]} or more) gets `, strong(percent(precision[at])),
      ` of them right (${percent(low[at])} to ${percent(high[at])}), and leaves ${percent(1 - share[at])} to review.`,
    );
  };
  slider.oninput();
}

function showReliability({ predicted, observed, low, high, share, rows }) {
  const chart = new Chart(shareAxis("Probability of the prediction"), shareAxis("Share that was right"), ...CHART_SIZE);
  predicted.forEach((x, at) => chart.band("block", [Math.max(x - 0.015, 0), Math.min(x + 0.015, 1)], [0, 0], [share[at], share[at]]));
  chart.path("guide", [0, 1], [0, 1]);
  predicted.forEach((x, at) => chart.path("faint", [x, x], [low[at], high[at]]));
  const isFull = (_, at) => rows[at] >= FULL_BIN;
  chart.path("line", predicted.filter(isFull), observed.filter(isFull));
  predicted.forEach((x, at) => (isFull(x, at) ? chart.dot(x, observed[at]) : chart.dot(x, observed[at], "other", 3)));
  byId("reliability").append(chart.node);
}

