// Which part of the matrix is in view, and where its cells lie on the canvas.

const LARGEST_CELL = 64; // in pixels
const NAMED_CELL = 14; // the least that a cell gets when it is brought into view
const MOST_REVEALED = 24; // classes around it

class MatrixView {
  // In classes: the first row and column in view, and how many of each.
  down = 0;
  across = 0;
  span = names.length;
  // In pixels: the margins that hold the names, and the side of the plotted square.
  left = 0;
  top = 0;
  side = 0;

  /** Share out `room` pixels of width between the square and the names, of which the longest takes `longest`. */
  fit(room, longest) {
    const widest = Math.min(LARGEST_CELL * names.length, names.length > 40 ? 640 : 520);
    this.left = Math.min(longest + 30, Math.max(room - widest, 0.3 * room));
    this.top = Math.min(longest + 30, this.left, 190);
    this.side = Math.max(120, Math.min(room - this.left - 2, widest));
    this.move(this.down, this.across, this.span);
  }

  /** A cell's side, in pixels. */
  get size() {
    return this.side / this.span;
  }

  x(column) {
    return this.left + (column - this.across) * this.size;
  }

  y(row) {
    return this.top + (row - this.down) * this.size;
  }

  /** Whether any of a cell is in view. */
  touches(row, column) {
    const overlaps = (at, start) => at + 1 > start && at < start + this.span;
    return overlaps(row, this.down) && overlaps(column, this.across);
  }

  /** Whether all of a cell is in view. */
  holds({ row, column }) {
    const isWithin = (at, start) => at >= start - 1e-6 && at + 1 <= start + this.span + 1e-6;
    return isWithin(row, this.down) && isWithin(column, this.across);
  }

  move(down, across, span) {
    this.span = this.#allowed(span);
    this.down = clamp(down, 0, names.length - this.span);
    this.across = clamp(across, 0, names.length - this.span);
  }

  /** Show `span` classes each way, with these cells in the middle. */
  centre(cells, span) {
    const allowed = Math.ceil(this.#allowed(span));
    const start = (places) => Math.round((Math.min(...places) + Math.max(...places) + 1 - allowed) / 2);
    this.move(start(cells.map((cell) => cell.row)), start(cells.map((cell) => cell.column)), allowed);
  }

  /** Zoom about a point, given as shares of the square. */
  zoom(factor, { y, x } = { y: 0.5, x: 0.5 }) {
    const span = this.#allowed(this.span / factor);
    this.move(this.down + y * (this.span - span), this.across + x * (this.span - span), span);
  }

  /** Bring cells into view, at a size that shows names if they lie near enough to each other. */
  reveal(cells) {
    const rows = cells.map((cell) => cell.row);
    const needed = Math.max(...rows) - Math.min(...rows) + 3;
    const span = Math.max(needed, Math.min(this.span, MOST_REVEALED, Math.floor(this.side / NAMED_CELL)));
    const isInView = cells.every((cell) => this.holds(cell));
    if (!isInView || this.size < NAMED_CELL) this.centre(cells, span);
  }

  #allowed(span) {
    return clamp(span, Math.min(names.length, Math.ceil(this.side / LARGEST_CELL)), names.length);
  }
}
