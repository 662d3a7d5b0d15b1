// What the pointer and the keys do on the matrix. A target is a cell; that of a class's name also has `isName`.

const LEAST_DRAG = 4; // pixels; less is a click
const LEAST_CLICKED = 3; // pixels a cell; a click on a smaller one zooms in
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const ZOOM_KEYS = { "+": 2, "=": 2, "-": 0.5 };

/** Where the pointer is, as shares of the plotted square. Over the names, one is negative. */
function positionOf(matrix, event) {
  const box = matrix.canvas.getBoundingClientRect();
  const scale = matrix.width / box.width;
  const { left, top, side } = matrix.view;
  return { y: ((event.clientY - box.top) * scale - top) / side, x: ((event.clientX - box.left) * scale - left) / side };
}

/** What is under the pointer, or null. */
function targetOf(matrix, event) {
  const { y, x } = positionOf(matrix, event);
  if (x >= 1 || y >= 1 || (x < 0 && y < 0)) return null;
  const { down, across, span } = matrix.view;
  const [row, column] = [Math.floor(down + y * span), Math.floor(across + x * span)];
  if (x >= 0 && y >= 0) return { row, column };
  const place = x < 0 ? row : column;
  return { row: place, column: place, isName: true };
}

/** Light up the target, and name it beside the pointer. */
function hover(matrix, target, event) {
  const isNew = target?.row !== matrix.hovered?.row || target?.column !== matrix.hovered?.column;
  matrix.hovered = target;
  if (isNew) matrix.draw();
  const tip = byId("tip");
  tip.hidden = !target;
  if (!target) return;
  tip.replaceChildren(named(names[target.row]));
  if (!target.isName) {
    const count = amount(matrix.count(target.row, target.column));
    tip.append(
      element("br", {}),
      "taken for ",
      named(names[target.column]),
      `: ${isComparison ? signed(count) : count}`,
    );
  }
  tip.style.left = "0"; // to measure it at its full width
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${event.clientY + 16}px`;
}

function listenToPointer(matrix, onPick) {
  const { canvas, view } = matrix;
  let grip = null;
  let wasDragged = false;
  canvas.addEventListener("pointerdown", (event) => {
    grip = { ...positionOf(matrix, event), down: view.down, across: view.across };
    wasDragged = false;
    canvas.setPointerCapture(event.pointerId);
  });
  for (const end of ["pointerup", "pointercancel"]) canvas.addEventListener(end, () => (grip = null));
  canvas.addEventListener("pointermove", (event) => {
    const { y, x } = positionOf(matrix, event);
    if (grip) wasDragged ||= Math.hypot(grip.y - y, grip.x - x) * view.side > LEAST_DRAG;
    const isDragging = grip && wasDragged;
    hover(matrix, isDragging ? null : targetOf(matrix, event), event);
    if (!isDragging) return;
    view.move(grip.down + (grip.y - y) * view.span, grip.across + (grip.x - x) * view.span, view.span);
    matrix.draw();
  });
  canvas.addEventListener("pointerleave", () => hover(matrix, null));
  canvas.addEventListener("click", (event) => {
    const target = wasDragged || event.detail > 1 ? null : targetOf(matrix, event);
    if (!target) return;
    if (view.size >= LEAST_CLICKED || target.isName) onPick(target);
    else view.centre([target], view.side / NAMED_CELL);
    matrix.draw();
  });
}

function listenToZoom(matrix) {
  const zoomAtPointer = (factor, event) => {
    const { y, x } = positionOf(matrix, event);
    matrix.view.zoom(factor, { y: clamp(y, 0, 1), x: clamp(x, 0, 1) });
    matrix.draw();
  };
  matrix.canvas.addEventListener("dblclick", (event) => {
    if (targetOf(matrix, event)?.isName) matrix.zoom(2);
    else zoomAtPointer(2, event);
  });
  matrix.canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls the page
    event.preventDefault();
    zoomAtPointer(Math.exp(-clamp(event.deltaY, -40, 40) / 100), event);
  });
}

function listenToKeys(matrix, onStep) {
  matrix.canvas.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return; // the browser's own, such as Back
    if (event.key in ZOOM_KEYS) matrix.zoom(ZOOM_KEYS[event.key]);
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    const [from] = matrix.selected;
    const [down, across] = ARROWS[event.key];
    const within = (place) => clamp(place, 0, names.length - 1);
    if (from) onStep({ row: within(from.row + down), column: within(from.column + across) });
    else onStep({ row: Math.ceil(matrix.view.down), column: Math.ceil(matrix.view.across) });
  });
}
