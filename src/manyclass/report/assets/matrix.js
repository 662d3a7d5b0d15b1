// The matrix on a canvas. Only the cells that hold rows exist, so thousands of classes draw at once.
// A cell is {row, column}, as places. The data has `down`, `across` and `counts`, with an entry for each filled one.

const LEAST_NUMBERED = 19; // pixels a cell
const MEASURED_NAMES = 300;

/** The page's colours and font, which a canvas cannot take from the style sheet by itself. */
function themeOf(node) {
  const style = getComputedStyle(node);
  const colours = ["page", "card", "ink", "muted", "line", "good", "bad"];
  const entries = colours.map((name) => [name, style.getPropertyValue(`--${name}`)]);
  return { family: style.fontFamily, ...Object.fromEntries(entries) };
}

class Matrix {
  view = new MatrixView();
  showsShares = false;
  selected = []; // cells
  hovered = null;
  marked = new Set(); // the places that a search found

  constructor(canvas) {
    Object.assign(this, data.matrix, { canvas, pen: canvas.getContext("2d") });
    this.entryAt = new Map(this.down.map((row, entry) => [row * names.length + this.across[entry], entry]));
    this.unit = this.counts.reduce((least, count) => Math.min(least, Math.abs(count)), 1); // weights may be under 1
  }

  count(row, column) {
    return this.counts[this.entryAt.get(row * names.length + column)] ?? 0;
  }

  /** Fit the canvas to the width of its parent. */
  resize() {
    const { canvas, pen, view } = this;
    const density = Math.max(devicePixelRatio, 2);
    pen.font = `700 12px ${themeOf(canvas).family}`;
    const widths = names.slice(0, MEASURED_NAMES).map((name) => pen.measureText(name.slice(0, MOST_LETTERS)).width);
    view.fit(canvas.parentElement.clientWidth, Math.max(...widths));
    this.width = view.left + view.side + 2;
    this.height = view.top + view.side + 2;
    Object.assign(canvas, { width: this.width * density, height: this.height * density });
    canvas.style.width = `${this.width}px`;
    pen.scale(density, density);
    this.draw();
  }

  /** Zoom about the selection, or without one about the middle. */
  zoom(factor) {
    const { view, selected } = this;
    if (!selected.length) view.zoom(factor);
    else {
      // Both cells of a pair may not fit. The first then stays.
      view.centre(selected, view.span / factor);
      if (!view.holds(selected[0])) view.centre([selected[0]], view.span);
    }
    this.draw();
  }

  draw() {
    const { pen, view } = this;
    const theme = themeOf(this.canvas);
    const lit = this.hovered ? [this.hovered, ...this.selected] : this.selected;
    pen.clearRect(0, 0, this.width, this.height);
    pen.save();
    pen.beginPath();
    pen.rect(view.left - 1, view.top - 1, view.side + 2, view.side + 2);
    pen.clip();
    this.#drawGround(theme, lit);
    this.#drawCells(theme);
    this.#drawFrames(theme);
    pen.restore();
    drawAxes(pen, view, theme, lit, this.marked);
    const part = `${amount(Math.round(view.span))} of ${counted(names.length, "class")}`;
    byId("in-view").textContent = view.span < names.length ? part : "";
  }

  #drawGround(theme, lit) {
    const { pen, view } = this;
    pen.fillStyle = theme.page;
    pen.fillRect(view.left, view.top, view.side, view.side);
    pen.fillStyle = theme.line;
    for (const { row, column } of lit) {
      pen.fillRect(view.left, view.y(row), view.side, view.size);
      pen.fillRect(view.x(column), view.top, view.size, view.side);
    }
  }

  #value(entry) {
    return this.counts[entry] / (this.showsShares ? this.totals[this.down[entry]] : 1);
  }

  /** Return a function from an entry to the strength of its colour, from 0 to 1. */
  #strengths() {
    // Mistakes have a scale of their own, or the diagonal would outshine them. A lone one stays pale.
    const hits = { most: 0, power: 1 };
    const mistakes = { most: this.showsShares ? 0.1 : 5 * this.unit, power: 0.75 };
    const scaleOf = (entry) => (!isComparison && this.down[entry] === this.across[entry] ? hits : mistakes);
    for (const entry of this.counts.keys()) {
      scaleOf(entry).most = Math.max(scaleOf(entry).most, Math.abs(this.#value(entry)));
    }
    return (entry) => 0.12 + 0.88 * (Math.abs(this.#value(entry)) / scaleOf(entry).most) ** scaleOf(entry).power;
  }

  #drawCells(theme) {
    const { pen, view } = this;
    const { size } = view;
    const gap = size > 6 ? 0.5 : 0;
    const drawn = Math.max(size - 2 * gap, 2);
    const strengthOf = this.#strengths();
    pen.font = `${clamp(size / 2.6, 9, 14)}px ${theme.family}`;
    Object.assign(pen, { textAlign: "center", textBaseline: "middle" });
    for (const [entry, count] of this.counts.entries()) {
      const [row, column] = [this.down[entry], this.across[entry]];
      if (!view.touches(row, column)) continue;
      const strength = strengthOf(entry);
      const isGood = row === column ? count > 0 : count < 0;
      pen.fillStyle = isGood ? theme.good : theme.bad;
      pen.globalAlpha = size < 3 ? Math.max(strength, 0.5) : strength;
      pen.fillRect(view.x(column) + gap, view.y(row) + gap, drawn, drawn);
      pen.globalAlpha = 1;
      if (size < LEAST_NUMBERED) continue;
      const text = this.showsShares ? percent(this.#value(entry), 0) : amount(count);
      pen.fillStyle = strength > 0.75 ? theme.card : theme.ink;
      pen.fillText(isComparison ? signed(text) : text, view.x(column + 0.5), view.y(row + 0.5) + 0.5, size - 3);
    }
  }

  #drawFrames(theme) {
    const { pen, view } = this;
    Object.assign(pen, { strokeStyle: theme.muted, lineWidth: 1 });
    let start = 0;
    for (const count of this.sizes) {
      const side = count * view.size;
      if (count > 1 && side > 5) pen.strokeRect(view.x(start), view.y(start), side, side);
      start += count;
    }
    Object.assign(pen, { strokeStyle: theme.ink, lineWidth: 2 });
    for (const { row, column } of this.selected) pen.strokeRect(view.x(column), view.y(row), view.size, view.size);
  }
}
