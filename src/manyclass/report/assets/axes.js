// The names along the matrix's two sides.

const LEAST_NAMED = 7; // pixels a class; below that, only some classes are named
const LINE_HEIGHT = 12;
const CAPTION = 22; // the part of a margin that says which side it is
const MOST_LINES = 3;
const MOST_LETTERS = 120;

/** Cut a name to `room` pixels. Names often share their start or their end, so it is the middle that goes. */
function cutToFit(pen, name, room) {
  const letters = [...name];
  if (letters.length <= MOST_LETTERS && pen.measureText(name).width <= room) return name;
  for (let half = Math.min(MOST_LETTERS, letters.length) >> 1; half > 1; half--) {
    const text = `${letters.slice(0, half).join("")}…${letters.slice(1 - half).join("")}`;
    if (pen.measureText(text).width <= room) return text;
  }
  return "…";
}

/** Break a name into at most `most` lines of `room` pixels. The last line takes all that is left, and may be wider. */
function brokenIntoLines(pen, name, room, most) {
  const [first, ...words] = wordsOf(name.replace(/\s+/g, " "));
  const lines = [first];
  for (const word of words) {
    if (lines.length < most && pen.measureText(lines.at(-1) + word).width > room) lines.push(word);
    else lines[lines.length - 1] += word;
  }
  return lines;
}

/** Write lines that are centred on `y`, or on `x` if they are turned upright. */
function writeLines(pen, lines, x, y, align, isUpright = false) {
  pen.save();
  pen.translate(x, y);
  if (isUpright) pen.rotate(-Math.PI / 2);
  Object.assign(pen, { textAlign: align, textBaseline: "middle" });
  lines.forEach((line, at) => pen.fillText(line, 0, (at - (lines.length - 1) / 2) * LINE_HEIGHT));
  pen.restore();
}

/** The places to name along one side: all in view, or if they would overlap, those that are `lit` and a sample. */
function placesToName(view, start, lit) {
  const first = Math.ceil(start - 0.5);
  const inView = Array.from({ length: Math.floor(start + view.span + 0.5) - first }, (_, step) => first + step);
  if (view.size >= LEAST_NAMED) return inView;
  const stride = Math.ceil(LINE_HEIGHT / view.size);
  const isClear = (place) => lit.every((other) => Math.abs(other - place) >= stride);
  return inView.filter((place) => lit.includes(place) || (place % stride === 0 && isClear(place)));
}

/** Draw both sides' names. Those of the `lit` cells and the `marked` places stand out. */
function drawAxes(pen, view, theme, lit, marked) {
  const { left, top, side, size } = view;
  Object.assign(pen, { font: `600 11px ${theme.family}`, fillStyle: theme.muted });
  writeLines(pen, ["PREDICTED"], left + side / 2, 7, "center");
  writeLines(pen, ["TRUE"], 7, top + side / 2, "center", true);

  const fontSize = size < LEAST_NAMED ? 10 : Math.min(size + 0.5, side < 400 ? 11 : 12);
  const mostLines = clamp(Math.floor(size / LINE_HEIGHT), 1, MOST_LINES);
  const linesOf = (place, litPlaces, room) => {
    pen.font = `${litPlaces.includes(place) || marked.has(place) ? 700 : 400} ${fontSize}px ${theme.family}`;
    pen.fillStyle = marked.has(place) ? theme.good : theme.ink;
    return brokenIntoLines(pen, names[place], room, mostLines).map((line) => cutToFit(pen, line, room));
  };

  const litRows = lit.map((cell) => cell.row);
  for (const row of placesToName(view, view.down, litRows)) {
    writeLines(pen, linesOf(row, litRows, left - CAPTION), left - 5, view.y(row + 0.5), "right");
  }
  const litColumns = lit.map((cell) => cell.column);
  const columns = placesToName(view, view.across, litColumns);
  pen.font = `700 ${fontSize}px ${theme.family}`;
  const areUpright = columns.some((column) => pen.measureText(names[column]).width > size - 2);
  for (const column of columns) {
    const lines = linesOf(column, litColumns, areUpright ? top - CAPTION : size);
    if (areUpright) writeLines(pen, lines, view.x(column + 0.5), top - 5, "left", true);
    else writeLines(pen, lines, view.x(column + 0.5), top - 11, "center");
  }
}
