// The matrix with its controls, and the panel beside it: the rows of a cell, the confusions of a class, or a search.

const MOST_LISTED = 40;

class Explorer {
  constructor() {
    const matrix = (this.matrix = new Matrix(byId("matrix"), (target) => this.pick(target)));
    matrix.resize();
    addEventListener("resize", () => matrix.resize());
    byId("zoom-in").onclick = () => matrix.zoom(2);
    byId("zoom-out").onclick = () => matrix.zoom(0.5);
    byId("zoom-all").onclick = () => matrix.show(0, 0, names.length);
    for (const id of ["show-counts", "show-shares"]) byId(id).onclick = () => this.showShares(id === "show-shares");
    byId("matrix-search").oninput = (event) => this.search(event.target.value);
    if (matrix.omitted) byId("omitted").textContent = `The emptiest ${counted(matrix.omitted, "cell")} are not drawn.`;
    // Where names would not fit, start at the group that holds the most mistakes.
    const worst = document.querySelector("[data-group]");
    if (matrix.size < 3 && worst) this.frame(...worst.dataset.group.split(",").map(Number), 60);
  }

  showShares(wanted) {
    byId("show-shares").ariaPressed = wanted;
    byId("show-counts").ariaPressed = !wanted;
    this.matrix.showsShares = wanted;
    this.matrix.draw();
  }

  frame(start, size, widest = Infinity) {
    const span = Math.min(size + 2, widest);
    this.matrix.centre(start + (span - 2) / 2, start + (span - 2) / 2, span);
  }

  open(...content) {
    const back = element("button", { class: "back", onclick: () => this.close() }, "← Groups");
    byId("detail").replaceChildren(back, ...content.flat().filter(Boolean));
    [byId("detail").hidden, byId("groups").hidden, byId("detail").scrollTop] = [false, true, 0];
  }

  close() {
    [byId("detail").hidden, byId("groups").hidden, byId("matrix-search").value] = [true, false, ""];
    Object.assign(this.matrix, { picked: null, marked: new Set() }).draw();
  }

  pick(target) {
    this.matrix.picked = target;
    this.matrix.draw();
    this.open(target.column === null ? this.ofClass(target.row) : this.ofCell(target.row, target.column));
  }

  visit(row, column = null) {
    this.pick({ row, column });
    this.matrix.reveal(row, column ?? row);
  }

  search(query) {
    if (!query.trim()) return void (query || this.close());
    const places = placesMatching(query);
    this.matrix.marked = new Set(places);
    if (places.length) this.visit(places[0]);
    else Object.assign(this.matrix, { picked: null }).draw();
    if (places.length === 1) return;
    const items = places.slice(0, MOST_LISTED).map((place) => this.item(place, counted(this.matrix.totals[place], "row"), place));
    this.open(element("h3", {}, `${counted(places.length, "class")} found`), items);
  }

  item(place, figure, row, column = null) {
    const parts = [named(names[place]), element("span", { class: "figure" }, figure)];
    return element("button", { class: "item", onclick: () => this.visit(row, column) }, parts);
  }

  ofClass(place) {
    const { down, across, counts, totals } = this.matrix, right = this.matrix.count(place, place);
    const list = (heading, own, other) => {
      const cells = [...counts.keys()].filter((cell) => own[cell] === place && other[cell] !== place);
      cells.sort((a, b) => Math.abs(counts[b]) - Math.abs(counts[a]));
      const figure = (cell) => (isComparison ? signed(amount(counts[cell])) : amount(counts[cell]));
      const items = cells.slice(0, MOST_LISTED).map((cell) => this.item(other[cell], figure(cell), down[cell], across[cell]));
      return items.length ? [element("h4", {}, heading), ...items] : [];
    };
    const outcome = isComparison ? `${signed(amount(right))} right` : `${amount(right)} of them right`;
    return [
      element("h3", {}, element("bdi", {}, names[place])),
      element("p", { class: "muted" }, `${counted(totals[place], "row")}, ${outcome}`),
      ...list("It is taken for", down, across),
      ...list("Taken for it", across, down),
    ];
  }

  ofCell(row, column) {
    const count = this.matrix.count(row, column), total = this.matrix.totals[row], rows = data.rows;
    const other = row === column ? [element("span", {}, "rightly predicted")] : [element("span", {}, "taken for"), element("bdi", {}, names[column])];
    const size = isComparison ? `A change of ${signed(amount(count))}, among ${counted(total, "row")}` : `${amount(count)} of ${counted(total, "row")}`;
    const found = [...(rows?.number.keys() ?? [])].filter((at) => rows.truth[at] === row && (rows.predicted[at] === column || rows.earlier?.[at] === column));
    let remark = null;
    if (!rows && count) remark = "The rows are left out of this page.";
    else if (Number.isInteger(count) && found.length < Math.abs(count)) remark = `The page has room for ${found.length ? "only these" : "none of them"}.`;
    if (rows?.confidence) found.sort((a, b) => rows.confidence[b] - rows.confidence[a]);
    return [
      element("h3", {}, element("bdi", {}, names[row]), other),
      element("p", { class: "muted intro" }, size + (total && !isComparison ? ` (${percent(count / total)})` : "")),
      ...found.map((at) => this.example(at)),
      remark && element("p", { class: "muted example" }, remark),
    ];
  }

  example(at) {
    const rows = data.rows, facts = [`Row ${rows.number[at]}`];
    if (rows.confidence) facts.push(` · ${percent(rows.confidence[at], 0)} sure`);
    if (rows.earlier) facts.push(" · was ", named(names[rows.earlier[at]]), ", now ", named(names[rows.predicted[at]]));
    const picture = rows.picture?.[at] ? element("img", { class: "thumbnail", alt: "", src: rows.picture[at] }) : null;
    return element("div", { class: "example" }, picture, element("p", { class: "quote clamped", dir: "auto" }, rows.text[at]), element("small", {}, facts));
  }
}

