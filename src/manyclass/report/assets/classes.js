// The columns of the table of classes, for one model or for two.

const FIGURE_SPACE = "\u2007"; // as wide as a digit

function numberColumn(title, key, format) {
  return { title, key, style: "number", cell: (line) => (key(line) === null ? "–" : format(key(line), line)) };
}

const inlineBar = (...parts) => element("span", { class: "bar inline" }, parts);

function barPart(from, to, style = "") {
  return element("i", { class: style, style: `left: ${100 * from}%; width: ${100 * (to - from)}%` });
}

function leadingColumns(places, cell) {
  return [
    { title: "Class", style: "lead", key: (line) => names[places[line]], cell: (line) => cell(places[line]) },
    numberColumn("Rows", (line) => data.matrix.totals[places[line]], amount),
  ];
}

function showClasses({ place, recall, low, high, precision, f1, rival, telling, bins }) {
  const withInterval = (share, line) => {
    const bar = inlineBar(barPart(low[line], high[line], "range"), barPart(0.97 * share, 0.97 * share + 0.04));
    const title = `${percent(low[line])} to ${percent(high[line])}`;
    return element("span", { title }, bar, percent(share, 0).padStart(4, FIGURE_SPACE));
  };
  const rivalLink = (line) => {
    if (rival[line] === null) return null;
    return element("a", { href: addressOf("pair", place[line], rival[line]) }, named(names[rival[line]]));
  };
  const spark = (line) => precisionChart(curvesOf(place[line]), 56, 22, true);
  const features = (line) => element("div", { class: "chips" }, telling[line].map(named));
  const columns = [
    ...leadingColumns(place, bins ? (own) => named(names[own]) : classLink),
    numberColumn("Recall", (line) => recall[line], withInterval),
    numberColumn(
      "Precision",
      (line) => precision[line],
      (share) => percent(share, 0),
    ),
    numberColumn(
      "F1",
      (line) => f1[line],
      (value) => value.toFixed(2),
    ),
    bins && { title: "Curve", style: "optional", cell: spark },
    { title: "Most often taken for", style: "long", key: (line) => names[rival[line]] ?? null, cell: rivalLink },
    telling && { title: "Telling features", style: "long features", cell: features },
  ];
  new ClassTable("classes", place, columns.filter(Boolean), bins && ((line) => classCurves(place[line])));
}

function showChanges({ place, fixed, broken, recall }) {
  const gain = (line) => fixed[line] - broken[line];
  const widest = 2 * Math.abs(gain(0)) || 1;
  const withBar = (rows) => [
    inlineBar(barPart(0.5 + Math.min(rows, 0) / widest, 0.5 + Math.max(rows, 0) / widest, rows < 0 ? "bad" : "")),
    signed(amount(rows)).padStart(4, FIGURE_SPACE),
  ];
  const table = new ClassTable("classes", place, [
    ...leadingColumns(place, classLink),
    numberColumn(
      "Recall before",
      (line) => recall[line][0],
      (share) => percent(share),
    ),
    numberColumn(
      "Recall after",
      (line) => recall[line][1],
      (share) => percent(share),
    ),
    numberColumn("Fixed", (line) => fixed[line], amount),
    numberColumn("Broken", (line) => broken[line], amount),
    numberColumn("Rows right", gain, withBar),
  ]);
  const addView = (view, sign) =>
    router.add(view, () => {
      if (sign) table.filter((line) => Math.sign(gain(line)) === sign, MORE_ROWS);
      else table.filter(() => true);
      for (const link of byId("class-filter").children) link.ariaCurrent = link.hash === `#${view}`;
      return { focus: byId("class-list").querySelector("h2"), scroll: byId("class-list") };
    });
  addView("class-list", 0);
  addView("better", 1);
  addView("worse", -1);
}
