// What the panel beside the matrix says of a class, a cell, a pair of classes or a search.

const MOST_LISTED = 40;

const note = (...content) => element("p", { class: "muted" }, ...content);
const joining = (text) => element("span", {}, text);
const classLink = (place) => element("a", { href: addressOf("class", place) }, named(names[place]));

function panelItem(address, place, figure) {
  return element("a", { class: "item", href: address }, named(names[place]), element("b", { class: "figure" }, figure));
}

/** A class's measures by name, as text. A class without rows has none. */
function measuresOf(place) {
  const table = data.classes ?? data.changes;
  const at = table.place.indexOf(place);
  if (at < 0) return {};
  if (!isComparison) {
    return { Recall: percent(table.recall[at]), Precision: percent(table.precision[at]), F1: table.f1[at].toFixed(2) };
  }
  const change = (shares) => shares.map((share) => percent(share)).join(" → ");
  return { Recall: change(table.recall[at]), Precision: change(table.precision[at]) };
}

function measureList(measures) {
  const entries = Object.entries(measures).filter(([, text]) => text);
  const items = entries.map(([title, text]) => element("div", {}, element("dt", {}, title), element("dd", {}, text)));
  return element("dl", { class: "measures" }, items);
}

function searchPanel(matrix, places) {
  const item = (place) => panelItem(addressOf("class", place), place, counted(matrix.totals[place], "row"));
  return [element("h3", {}, `${counted(places.length, "class")} found`), ...places.slice(0, MOST_LISTED).map(item)];
}

function classPanel(matrix, place) {
  const { down, across, counts } = matrix;
  const figure = (count) => (isComparison ? signed(amount(count)) : amount(count));
  const mistakes = (heading, own, other) => {
    const entries = [...counts.keys()].filter((entry) => own[entry] === place && other[entry] !== place);
    entries.sort((a, b) => Math.abs(counts[b]) - Math.abs(counts[a]));
    const item = (entry) =>
      panelItem(addressOf("cell", down[entry], across[entry]), other[entry], figure(counts[entry]));
    return entries.length ? [element("h4", {}, heading), ...entries.slice(0, MOST_LISTED).map(item)] : [];
  };
  const right = figure(matrix.count(place, place));
  return [
    element("h3", {}, named(names[place])),
    note(`${counted(matrix.totals[place], "row")}, ${right} ${isComparison ? "right" : "of them right"}`),
    measureList(measuresOf(place)),
    ...mistakes("Its rows that were taken for another class", down, across),
    ...mistakes("Other classes' rows that were taken for this one", across, down),
  ];
}

function cellPanel(matrix, row, column) {
  const measures = { Recall: measuresOf(row).Recall, Precision: measuresOf(column).Precision };
  if (row === column) {
    const heading = element("h3", {}, classLink(row), joining("rightly predicted"));
    return [heading, cellSize(matrix, row, column), measureList(measures), ...cellRows(matrix, row, column)];
  }
  return [
    element("h3", {}, classLink(row), joining("taken for"), classLink(column)),
    cellSize(matrix, row, column),
    measureList({ "Recall of the first": measures.Recall, "Precision of the second": measures.Precision }),
    note(element("a", { href: addressOf("pair", row, column) }, "Show both directions")),
    ...cellRows(matrix, row, column),
  ];
}

function pairPanel(matrix, first, second) {
  const directions = [
    [first, second],
    [second, first],
  ];
  const title = (row, column) => [named(names[row]), " taken for ", named(names[column])];
  const [there, back] = directions.map(([row, column]) => matrix.count(row, column));
  const sizes = isComparison
    ? `Changes of ${signed(amount(there))} this way, and ${signed(amount(back))} the other.`
    : `${counted(there + back, "row")} mixed up: ${amount(there)} this way, and ${amount(back)} the other.`;
  const lists = directions.map(([row, column]) => {
    const heading = element("h4", {}, title(row, column));
    return element(
      "div",
      { class: "direction" },
      heading,
      cellSize(matrix, row, column),
      cellRows(matrix, row, column),
    );
  });
  return [element("h3", {}, classLink(first), joining("mixed up with"), classLink(second)), note(sizes), ...lists];
}

function cellSize(matrix, row, column) {
  const count = matrix.count(row, column);
  const total = matrix.totals[row];
  if (isComparison) return note(`A change of ${signed(amount(count))}, among ${counted(total, "row")}`);
  return note(`${amount(count)} of ${counted(total, "row")}${total ? ` (${percent(count / total)})` : ""}`);
}

/** The cell's rows that the page holds, surest first, and a remark if some are missing. */
function cellRows(matrix, row, column) {
  const { rows } = data;
  const count = matrix.count(row, column);
  const remark = (text) => element("p", { class: "muted example" }, text);
  if (!rows) return count ? [remark("The rows are left out of this page.")] : [];
  const isInCell = (at) => rows.truth[at] === row && (rows.predicted[at] === column || rows.earlier?.[at] === column);
  const found = [...rows.number.keys()].filter(isInCell);
  if (rows.confidence) found.sort((a, b) => rows.confidence[b] - rows.confidence[a]);
  const shown = found.map(exampleRow);
  if (Number.isInteger(count) && found.length < Math.abs(count)) {
    shown.push(remark(`The page has room for ${found.length ? "only these" : "none of them"}.`));
  }
  return shown;
}

function exampleRow(at) {
  const { rows } = data;
  const facts = [`Row ${rows.number[at]}`];
  if (rows.confidence) facts.push(` · ${percent(rows.confidence[at], 0)} sure`);
  if (rows.earlier) facts.push(" · was ", named(names[rows.earlier[at]]), ", now ", named(names[rows.predicted[at]]));
  const picture = rows.picture?.[at] ? element("img", { class: "thumbnail", alt: "", src: rows.picture[at] }) : null;
  const text = element("p", { class: "quote", dir: "auto" }, rows.text[at]);
  return element("div", { class: "example" }, picture, text, element("small", {}, facts));
}
