// The matrix with its controls and its panel, and the addresses of what they show.

const PHONE_SIDE = 300; // pixels; beside a smaller matrix, a name needs two lines

class Explorer {
  constructor() {
    this.matrix = new Matrix(byId("matrix"));
    this.matrix.resize();
    this.#listenToMatrix();
    this.#listenToControls();
    this.#addViews();
    if (this.matrix.omitted) {
      byId("omitted").textContent = `The emptiest ${counted(this.matrix.omitted, "cell")} are not drawn.`;
    }
    this.#frameFirstView();
  }

  /** Where all classes would be too small to click, or on a phone to name, start at the worst group. */
  #frameFirstView() {
    const { view } = this.matrix;
    const isPhone = view.side < PHONE_SIDE;
    if (view.size >= (isPhone ? LEAST_NAMED : LEAST_CLICKED)) return;
    const span = Math.floor(view.side / (isPhone ? 2 * LINE_HEIGHT + 1 : LINE_HEIGHT));
    const start = Number(byId("groups").querySelector("[data-start]")?.dataset.start ?? 0);
    view.move(start, start, span);
    this.matrix.draw();
  }

  #listenToMatrix() {
    const { matrix } = this;
    listenToZoom(matrix);
    listenToPointer(matrix, ({ row, column, isName }) => {
      router.record(isName ? addressOf("class", row) : addressOf("cell", row, column));
      if (isName) this.#selectClass(row);
      else this.#selectCell(row, column);
      this.#scrollToPanel();
    });
    listenToKeys(matrix, ({ row, column }) => {
      this.#selectCell(row, column);
      this.#reveal();
      router.record(addressOf("cell", row, column), { isPassing: true });
    });
    addEventListener("resize", () => matrix.resize());
    // A canvas keeps the colours that it was drawn in.
    const recolour = (isPrinting) => {
      document.documentElement.classList.toggle("printing", isPrinting);
      matrix.draw();
    };
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => matrix.draw());
    addEventListener("beforeprint", () => recolour(true));
    addEventListener("afterprint", () => recolour(false));
  }

  #listenToControls() {
    const onClick = (id, act) => byId(id).addEventListener("click", act);
    onClick("zoom-in", () => this.matrix.zoom(2));
    onClick("zoom-out", () => this.matrix.zoom(0.5));
    onClick("zoom-all", () => this.matrix.zoom(1 / names.length));
    onClick("show-counts", () => this.#showShares(false));
    onClick("show-shares", () => this.#showShares(true));
    byId("matrix-search").addEventListener("input", (event) => this.#search(event.target.value));
  }

  #addViews() {
    const addView = (view, nClasses, select) =>
      router.add(view, (values) => {
        const places = values.map((name) => placeOf.get(name));
        if (places.length === nClasses && !places.includes(undefined)) select(...places);
        else this.#open([], [element("h3", {}, "This page has no such class")]);
        this.#reveal();
        return { focus: byId("detail").querySelector("h3"), scroll: this.matrix.canvas };
      });
    addView("class", 1, (place) => this.#selectClass(place));
    addView("cell", 2, (row, column) => this.#selectCell(row, column));
    addView("pair", 2, (first, second) => this.#selectPair(first, second));
    router.add("group", ([name]) => {
      this.#close();
      this.#frameGroup(placeOf.get(name) ?? 0);
      return { focus: this.matrix.canvas, scroll: this.matrix.canvas, block: "nearest" };
    });
    router.add("groups", () => {
      this.#close();
      return { focus: byId("groups").querySelector("h3"), scroll: byId("groups"), block: "nearest" };
    });
    router.add("confusion", () => {
      this.#close();
      return { focus: byId("confusion").querySelector("h2"), scroll: byId("confusion") };
    });
    router.add("", () => this.#close());
  }

  #scrollToPanel() {
    byId("detail").querySelector("h3").scrollIntoView({ block: "nearest" });
  }

  #showShares(isWanted) {
    byId("show-shares").ariaPressed = isWanted;
    byId("show-counts").ariaPressed = !isWanted;
    this.matrix.showsShares = isWanted;
    this.matrix.draw();
  }

  /** Show the group that a class is in. */
  #frameGroup(place) {
    let start = 0;
    for (const size of this.matrix.sizes) {
      if (place < start + size) {
        const corners = [start, start + size - 1].map((at) => ({ row: at, column: at }));
        this.matrix.view.centre(corners, size + 2);
        break;
      }
      start += size;
    }
    this.matrix.draw();
  }

  #selectClass(place) {
    this.#open([{ row: place, column: place }], classPanel(this.matrix, place));
  }

  #selectCell(row, column) {
    this.#open([{ row, column }], cellPanel(this.matrix, row, column));
  }

  #selectPair(first, second) {
    const cells = [
      { row: first, column: second },
      { row: second, column: first },
    ];
    this.#open(cells, pairPanel(this.matrix, first, second));
  }

  #search(query) {
    if (!query.trim()) {
      if (!query) this.#close();
      router.record("#groups", { isPassing: true });
      return;
    }
    const places = placesMatching(query);
    const best = places.slice(0, 1).map((place) => ({ row: place, column: place }));
    this.matrix.marked = new Set(places);
    this.#open(best, places.length === 1 ? classPanel(this.matrix, places[0]) : searchPanel(this.matrix, places));
    this.#reveal();
    this.#scrollToPanel();
    if (places.length === 1) router.record(addressOf("class", places[0]), { isPassing: true });
  }

  #reveal() {
    if (this.matrix.selected.length) this.matrix.view.reveal(this.matrix.selected);
    this.matrix.draw();
  }

  /** Select cells, and fill the panel. */
  #open(cells, content) {
    const panel = byId("detail");
    panel.replaceChildren(element("a", { class: "back", href: "#groups" }, "← Groups"), ...content);
    panel.hidden = false;
    panel.scrollTop = 0;
    byId("groups").hidden = true;
    foldLongTexts(panel);
    this.matrix.selected = cells;
    this.matrix.draw();
  }

  #close() {
    byId("detail").hidden = true;
    byId("groups").hidden = false;
    byId("matrix-search").value = "";
    Object.assign(this.matrix, { selected: [], marked: new Set() });
    this.matrix.draw();
  }
}
