// A table of classes that sorts, searches, and draws only its first rows.

const FIRST_ROWS = 15;
const MORE_ROWS = 100;

/** Give each cell its column's title, which it shows on a screen too narrow for columns. */
function titleCells(table) {
  const titles = [...(table.tHead?.rows[0]?.cells ?? [])].map((heading) => heading.textContent);
  for (const row of table.tBodies[0]?.rows ?? []) {
    if (row.cells.length === titles.length) titles.forEach((title, at) => (row.cells[at].dataset.title = title));
  }
}

class ClassTable {
  #open = new Set();
  #most = FIRST_ROWS;
  #isWanted = () => true;
  #found = null; // the places that the search box matches

  /**
   * A line of the table is an index into `places`. A column is {title, cell, style}, with a `key` if it sorts; `cell`
   * and `key` take a line. So does `details`, which draws what a line opens, if lines open.
   */
  constructor(id, places, columns, details = null) {
    Object.assign(this, { id, places, columns, details, table: byId(id), order: [...places.keys()] });
    this.table.tHead.append(
      element(
        "tr",
        {},
        columns.map((column) => this.#heading(column)),
      ),
    );
    byId(`${id}-search`).addEventListener("input", (event) => {
      this.#found = new Set(placesMatching(event.target.value));
      this.#draw();
    });
    byId(`${id}-more`).addEventListener("click", () => this.#showMore());
    this.#draw();
  }

  /** Show only the lines that pass a test, and at least `most` of them. */
  filter(isWanted, most = FIRST_ROWS) {
    byId(`${this.id}-search`).value = "";
    this.#found = null;
    this.#isWanted = isWanted;
    this.#most = most;
    this.#draw();
  }

  #heading(column) {
    const heading = element("th", { class: column.style ?? "", scope: "col" });
    const sort = () => this.#sort(column, heading);
    heading.append(column.key ? element("button", { onclick: sort }, column.title) : column.title);
    return heading;
  }

  #sort(column, heading) {
    const isRising = heading.ariaSort !== "ascending";
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = isRising ? "ascending" : "descending";
    const collator = new Intl.Collator(undefined, { numeric: true });
    const compare = (a, b) => (column.style === "number" ? a - b : collator.compare(a, b)) * (isRising ? 1 : -1);
    const keys = this.places.map((_, line) => column.key(line));
    this.order = [...keys.keys()].sort((a, b) => (keys[a] === null) - (keys[b] === null) || compare(keys[a], keys[b]));
    this.#draw();
  }

  #showMore() {
    const shown = this.table.tBodies[0].rows.length;
    this.#most += MORE_ROWS;
    this.#draw();
    const first = this.table.tBodies[0].rows[shown];
    focusOn(first.querySelector("button, a") ?? first);
  }

  #draw() {
    const lines = this.order.filter((line) => this.#isWanted(line) && (this.#found?.has(this.places[line]) ?? true));
    const shown = lines.slice(0, this.#most);
    this.table.tBodies[0].replaceChildren(...shown.flatMap((line) => this.#rows(line)));
    titleCells(this.table);
    byId(`${this.id}-count`).textContent = `${amount(shown.length)} of ${counted(lines.length, "class")}`;
    byId(`${this.id}-more`).hidden = shown.length === lines.length;
  }

  /** A line's row, and that of its details if they are open. */
  #rows(line) {
    const cells = this.columns.map((column) => element("td", { class: column.style ?? "" }, column.cell(line)));
    const row = element("tr", {}, cells);
    if (!this.details) return [row];
    const isOpen = this.#open.has(line);
    const button = element("button", { class: "opener", "aria-expanded": isOpen }, [...cells[0].childNodes]);
    cells[0].append(button);
    row.classList.add("opens");
    row.addEventListener("click", (event) => {
      if (!event.target.closest("a")) this.#toggle(line, row, button);
    });
    return isOpen ? [row, this.#detailRow(line)] : [row];
  }

  #toggle(line, row, button) {
    if (this.#open.delete(line)) row.nextElementSibling.remove();
    else {
      this.#open.add(line);
      row.after(this.#detailRow(line));
      row.nextElementSibling.querySelector("svg").scrollIntoView({ block: "nearest" });
    }
    button.ariaExpanded = this.#open.has(line);
  }

  #detailRow(line) {
    return element("tr", { class: "details" }, element("td", { colspan: this.columns.length }, this.details(line)));
  }
}
