// Precision against the share accepted, with its slider; and the reliability diagram.

const FULL_BIN = 10; // rows

const strong = (text) => element("strong", {}, text);

/** The index of the value that is nearest to the wanted one. */
function nearest(values, wanted) {
  const gaps = values.map((value) => Math.abs(value - wanted));
  return gaps.indexOf(Math.min(...gaps));
}

/** Set a measured precision beside the summary's share for the promise that is nearest to it. */
function promiseBeside(levels, precision) {
  if (!levels.length) return [];
  const level =
    levels[
      nearest(
        levels.map((own) => own.precision),
        precision,
      )
    ];
  return [
    `To promise ${percent(level.precision, 0)} on new rows, the summary accepts `,
    strong(percent(level.share)),
    ".",
  ];
}

/** `levels` are the summary's promises, and `start` is the share that it leads with. */
function showAcceptance({ share, threshold, precision, low, high, levels, start }) {
  const lowest = Math.min(
    0.99,
    ...precision.filter((_, at) => share[at] >= 0.05),
    ...levels.map((own) => own.precision),
  );
  const vertical = shareAxis("Precision", Math.max(0, lowest - 0.25 * (1 - lowest)));
  const chart = new Chart(shareAxis("Share of rows accepted, surest first"), vertical, ...sizeWithin("acceptance"));
  chart.band("band", share, low, high);
  chart.path("line", share, precision);
  for (const level of levels) chart.dot(level.share, level.precision, "promise");
  byId("acceptance").append(chart.node);

  const slider = byId("slider");
  let marks = [];
  const show = (wanted) => {
    const at = nearest(share, wanted);
    for (const mark of marks) mark.remove();
    marks = [
      chart.path("guide", [0, share[at], share[at]], [precision[at], precision[at], 0]),
      chart.dot(share[at], precision[at], "chosen", 6),
    ];
    slider.ariaValueText = `${percent(share[at])} accepted, ${percent(precision[at])} right`;
    byId("readout").replaceChildren(
      "Among these rows, accepting the surest ",
      strong(percent(share[at])),
      ` (probability ${threshold[at]} or more) gets `,
      strong(percent(precision[at])),
      ` of them right (${percent(low[at])} to ${percent(high[at])}), and leaves ${percent(1 - share[at])} to review.`,
    );
    byId("promised").replaceChildren(...promiseBeside(levels, precision[at]));
  };
  slider.addEventListener("input", () => show(slider.value / 100));
  slider.value = 100 * start;
  show(start);
}

function showReliability({ predicted, observed, low, high, share, rows }) {
  const axes = [shareAxis("Probability of the prediction"), shareAxis("Share that was right")];
  const chart = new Chart(...axes, ...sizeWithin("reliability"));
  const isFull = (_, at) => rows[at] >= FULL_BIN;
  predicted.forEach((x, at) => {
    chart.band("block", [Math.max(x - 0.015, 0), Math.min(x + 0.015, 1)], [0, 0], [share[at], share[at]]);
    chart.path("faint", [x, x], [low[at], high[at]]);
  });
  chart.path("guide", [0, 1], [0, 1]);
  chart.path("line", predicted.filter(isFull), observed.filter(isFull));
  predicted.forEach((x, at) => (isFull(x, at) ? chart.dot(x, observed[at]) : chart.dot(x, observed[at], "other", 3)));
  byId("reliability").append(chart.node);
}
