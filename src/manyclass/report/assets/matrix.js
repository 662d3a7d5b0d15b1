// The matrix on a canvas. Only the cells that hold rows exist, so thousands of classes draw at once.

const LARGEST_CELL = 64, LEAST_NAMED = 7, LEAST_SLANTED = 15, LEAST_NUMBERED = 19;

class Matrix {
  constructor(canvas, onPick) {
    Object.assign(this, data.matrix, { canvas, onPick, pen: canvas.getContext("2d") });
    Object.assign(this, { showsShares: false, picked: null, hovered: null, marked: new Set() });
    this.view = { down: 0, across: 0, span: names.length }; // in classes
    this.cellAt = new Map(this.down.map((row, cell) => [row * names.length + this.across[cell], cell]));
    this.unit = this.counts.reduce((least, count) => Math.min(least, Math.abs(count)), 1); // weights may be under 1
    this.listen();
  }

  count(row, column) {
    return this.counts[this.cellAt.get(row * names.length + column)] ?? 0;
  }

  resize() {
    const room = this.canvas.parentElement.clientWidth - 32, pixels = Math.max(devicePixelRatio, 2);
    this.pen.font = `12px ${getComputedStyle(document.body).fontFamily}`;
    const longest = names.slice(0, 300).reduce((most, name) => Math.max(most, this.pen.measureText(name.slice(0, 40)).width), 0);
    this.left = 32 + Math.min(longest, 160, room / 4);
    this.top = 32 + Math.min(longest, 110);
    this.right = longest > 24 ? Math.min(longest, 110) / 2.2 : 2;
    this.side = Math.max(120, Math.min(room - this.left - this.right, LARGEST_CELL * names.length, names.length > 40 ? 640 : 520));
    [this.width, this.height] = [this.left + this.side + this.right, this.top + this.side + 2];
    Object.assign(this.canvas, { width: this.width * pixels, height: this.height * pixels });
    this.canvas.style.width = `${this.width}px`;
    this.pen.scale(pixels, pixels);
    this.show(this.view.down, this.view.across, this.view.span);
  }

  show(down, across, span) {
    const limit = (start) => clamp(start, 0, names.length - span);
    this.view = { down: limit(down), across: limit(across), span };
    byId("in-view").textContent = span < names.length ? `${Math.round(span).toLocaleString("en-US")} of ${counted(names.length, "class")}` : "";
    this.draw();
  }

  allowed(span) {
    return clamp(span, Math.min(names.length, Math.ceil(this.side / LARGEST_CELL)), names.length);
  }

  centre(row, column, wanted) {
    const span = this.allowed(wanted);
    this.show(Math.round(row - span / 2), Math.round(column - span / 2), span);
  }

  zoom(factor, [y, x] = [0.5, 0.5]) {
    const { down, across, span } = this.view, next = this.allowed(span / factor);
    this.show(down + y * (span - next), across + x * (span - next), next);
  }

  // Bring a cell into view, at a size that shows names.
  reveal(row, column) {
    const { down, across, span } = this.view, isWithin = (at, start) => at >= start && at + 1 <= start + span + 1e-6;
    if (isWithin(row, down) && isWithin(column, across) && this.side / span >= 12) this.draw();
    else this.centre(row + 0.5, column + 0.5, Math.min(span, 26));
  }

  draw() {
    const { pen, left, top, side, view } = this, style = getComputedStyle(this.canvas);
    this.colour = (name) => style.getPropertyValue(`--${name}`);
    this.family = style.fontFamily;
    this.size = side / view.span;
    this.slant = this.right === 2 && this.size > 24 ? 0 : Math.PI / (this.size < LEAST_SLANTED || this.right === 2 ? 2 : 3);
    this.x = (column) => left + (column - view.across) * this.size;
    this.y = (row) => top + (row - view.down) * this.size;
    pen.clearRect(0, 0, this.width, this.height);
    pen.save();
    pen.beginPath();
    pen.rect(left - 1, top - 1, side + 2, side + 2);
    pen.clip();
    this.drawGround();
    this.drawCells();
    this.drawFrames();
    pen.restore();
    this.drawNames();
  }

  drawGround() {
    const { pen, left, top, side, size } = this, lit = this.hovered ?? this.picked;
    pen.fillStyle = this.colour("page");
    pen.fillRect(left, top, side, side);
    pen.fillStyle = this.colour("line");
    if (lit && lit.row !== null) pen.fillRect(left, this.y(lit.row), side, size);
    if (lit && lit.column !== null) pen.fillRect(this.x(lit.column), top, size, side);
  }

  drawCells() {
    const { pen, size, view } = this, gap = size > 6 ? 0.5 : 0, drawn = Math.max(size - 2 * gap, 2);
    const value = (cell) => this.counts[cell] / (this.showsShares ? this.totals[this.down[cell]] : 1);
    const isInView = (at, start) => at + 1 > start && at < start + view.span;
    const cells = [...this.counts.keys()].filter((cell) => isInView(this.down[cell], view.down) && isInView(this.across[cell], view.across));
    // Mistakes have a scale of their own, or the diagonal would outshine them. A lone one stays pale.
    const scaleOf = (cell) => (isComparison ? 0 : +(this.down[cell] === this.across[cell])), most = [this.showsShares ? 0.1 : 5 * this.unit, 0];
    for (const cell of this.counts.keys()) most[scaleOf(cell)] = Math.max(most[scaleOf(cell)], Math.abs(value(cell)));
    const [good, bad, ink, card] = ["good", "bad", "ink", "card"].map(this.colour);
    Object.assign(pen, { font: `${clamp(size / 2.6, 9, 14)}px ${this.family}`, textAlign: "center", textBaseline: "middle" });
    for (const cell of cells) {
      const [x, y, scale] = [this.x(this.across[cell]), this.y(this.down[cell]), scaleOf(cell)];
      const depth = 0.12 + 0.88 * (Math.abs(value(cell)) / most[scale]) ** (scale ? 1 : 0.75);
      pen.fillStyle = (this.down[cell] === this.across[cell]) === this.counts[cell] > 0 ? good : bad;
      pen.globalAlpha = size < 3 ? Math.max(depth, 0.5) : depth;
      pen.fillRect(x + gap, y + gap, drawn, drawn);
      pen.globalAlpha = 1;
      if (size < LEAST_NUMBERED) continue;
      const text = this.showsShares ? percent(value(cell), 0) : amount(value(cell));
      pen.fillStyle = depth > 0.75 ? card : ink;
      pen.fillText(isComparison ? signed(text) : text, x + size / 2, y + size / 2 + 0.5, size - 3);
    }
  }

  drawFrames() {
    const { pen, size, picked } = this;
    Object.assign(pen, { strokeStyle: this.colour("muted"), lineWidth: 1 });
    let start = 0;
    for (const count of this.sizes) {
      if (count > 1 && count * size > 5) pen.strokeRect(this.x(start), this.y(start), count * size, count * size);
      start += count;
    }
    if (!picked || picked.column === null) return;
    Object.assign(pen, { strokeStyle: this.colour("ink"), lineWidth: 2 });
    pen.strokeRect(this.x(picked.column), this.y(picked.row), size, size);
  }

  drawNames() {
    const { pen, left, top, side, size, view } = this, lit = this.hovered ?? this.picked ?? {};
    const write = (text, x, y, turn, align) => {
      pen.save();
      pen.translate(x, y);
      pen.rotate(-turn);
      Object.assign(pen, { textAlign: align, textBaseline: "middle" });
      pen.fillText(text, 0, 0);
      pen.restore();
    };
    Object.assign(pen, { font: `600 11px ${this.family}`, fillStyle: this.colour("muted") });
    write("PREDICTED", left + side / 2, size < LEAST_NAMED ? top - 12 : 7, 0, "center");
    write("TRUE", size < LEAST_NAMED ? left - 12 : 7, top + side / 2, Math.PI / 2, "center");
    if (size < LEAST_NAMED) return;
    const styled = (place, isLit, room) => {
      const isBold = isLit || this.marked.has(place);
      pen.font = `${isBold ? 700 : 400} ${Math.min(size + 0.5, 12)}px ${this.family}`;
      pen.fillStyle = this.colour(this.marked.has(place) ? "good" : "ink");
      return this.fitted(names[place], room);
    };
    for (let step = 0; step < view.span; step++) {
      const [row, column] = [view.down, view.across].map((start) => Math.ceil(start - 0.5) + step);
      if (row + 0.5 <= view.down + view.span) write(styled(row, row === lit.row, left - 26), left - 6, this.y(row + 0.5), 0, "right");
      if (column + 0.5 > view.across + view.span) continue;
      const text = styled(column, column === lit.column, this.slant ? (top - 22) / Math.sin(this.slant) : size);
      write(text, this.x(column + 0.5), top - (this.slant ? 5 : 11), this.slant, this.slant ? "left" : "center");
    }
  }

  // Names often share their start or their end, so it is the middle that goes.
  fitted(name, room) {
    const letters = [...name.replace(/\s+/g, " ")];
    let text = letters.length > 60 ? null : letters.join("");
    for (let half = Math.min(30, letters.length >> 1); half > 0 && (text === null || this.pen.measureText(text).width > room); half--) {
      text = `${letters.slice(0, half).join("")}…${letters.slice(letters.length - half + 1).join("")}`;
    }
    return text;
  }

  // As shares of the plotted square: down, then across.
  position(event) {
    const box = this.canvas.getBoundingClientRect(), scale = this.width / box.width;
    return [((event.clientY - box.top) * scale - this.top) / this.side, ((event.clientX - box.left) * scale - this.left) / this.side];
  }

  // A cell; or beside the square, a class, which has no column.
  target(event) {
    const [y, x] = this.position(event), { down, across, span } = this.view;
    if (x >= 1 || y >= 1 || (x < 0 && y < 0)) return null;
    const slant = y < 0 && this.slant ? y / Math.tan(this.slant) : 0;
    const [row, column] = [down + y * span, across + Math.max(x + slant, 0) * span].map(Math.floor);
    return x < 0 ? { row, column: null } : y < 0 ? { row: column, column: null } : { row, column };
  }

  listen() {
    const canvas = this.canvas;
    let grip = null, wasDragged = false;
    canvas.onpointerdown = (event) => {
      [grip, wasDragged] = [{ at: this.position(event), ...this.view }, false];
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointerup = canvas.onpointercancel = () => (grip = null);
    canvas.onpointermove = (event) => {
      const [down, across] = this.position(event).map((share, axis) => (grip ? grip.at[axis] - share : 0));
      wasDragged ||= Math.hypot(down, across) * this.side > 4;
      this.hover(grip && wasDragged ? null : this.target(event), event);
      if (grip && wasDragged) this.show(grip.down + down * grip.span, grip.across + across * grip.span, grip.span);
    };
    canvas.onpointerleave = () => this.hover(null);
    canvas.onclick = (event) => {
      const target = wasDragged ? null : this.target(event);
      if (target && this.size < 3 && target.column !== null) this.centre(target.row, target.column, 60);
      else if (target) this.onPick(target);
    };
    canvas.ondblclick = (event) => this.zoom(2, this.position(event).map((share) => clamp(share, 0, 1)));
    canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls the page
      event.preventDefault();
      this.zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 100), this.position(event));
    };
    canvas.onkeydown = (event) => {
      const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
      if (!step) return;
      event.preventDefault();
      const from = [this.picked?.row ?? this.view.down, this.picked?.column ?? this.picked?.row ?? this.view.across];
      const [row, column] = from.map((at, axis) => clamp(Math.round(at) + step[axis], 0, names.length - 1));
      this.onPick({ row, column });
      this.reveal(row, column);
    };
  }

  hover(target, event) {
    const tip = byId("tip"), isNew = target?.row !== this.hovered?.row || target?.column !== this.hovered?.column;
    this.hovered = target;
    tip.hidden = !target;
    if (isNew) this.draw();
    if (!target) return;
    const count = target.column === null ? null : amount(this.count(target.row, target.column));
    const rest = count === null ? [] : [element("br", {}), "as ", named(names[target.column]), `: ${isComparison ? signed(count) : count}`];
    tip.replaceChildren(named(names[target.row]), ...rest);
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${event.clientY + 16}px`;
  }
}

