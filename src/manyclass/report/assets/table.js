// A table of classes that sorts, searches, and draws only the rows in view.
// A column is {title, cell}, with a `key` if it sorts; both take the class's number in `places`.

const FIRST_ROWS = 15, MORE_ROWS = 100;

function sortableTable(id, places, columns, expanded) {
  const table = byId(id), collator = new Intl.Collator(undefined, { numeric: true }), open = new Set();
  let order = [...places.keys()], matching = null, most = FIRST_ROWS;

  function rowsOf(at) {
    const cells = columns.map((column) => element("td", { class: column.isNumber ? "number" : "" }, column.cell(at)));
    if (!expanded) return element("tr", {}, cells);
    const toggle = () => {
      if (!open.delete(at)) open.add(at);
      draw();
      table.querySelector(`[data-at="${at}"]`).focus({ preventScroll: true });
    };
    const actions = { onclick: (event) => event.target.closest("a") || toggle(), onkeydown: (event) => event.key === "Enter" && event.target.click() };
    const row = element("tr", { tabindex: 0, "data-at": at, "aria-expanded": open.has(at), ...actions }, cells);
    return open.has(at) ? [row, element("tr", {}, element("td", { colspan: columns.length }, expanded(at)))] : row;
  }

  function draw() {
    const found = matching ? order.filter((at) => matching.has(places[at])) : order;
    table.tBodies[0].replaceChildren(...found.slice(0, most).flatMap(rowsOf));
    byId(`${id}-count`).textContent = `${amount(Math.min(most, found.length))} of ${counted(found.length, "class")}`;
    byId(`${id}-more`).hidden = found.length <= most;
  }

  function sortBy(column, heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1, keys = places.map((_, at) => column.key(at));
    for (const other of headings) other.ariaSort = other === heading ? (sign > 0 ? "ascending" : "descending") : null;
    const compare = (a, b) => (column.isNumber ? a - b : collator.compare(a, b));
    order = [...places.keys()].sort((a, b) => (keys[a] === null) - (keys[b] === null) || sign * compare(keys[a], keys[b]));
    draw();
  }

  const headings = columns.map((column) => {
    const heading = element("th", { class: column.isNumber ? "number" : "" });
    heading.append(column.key ? element("button", { onclick: () => sortBy(column, heading) }, column.title) : column.title);
    return heading;
  });
  table.tHead.append(element("tr", {}, headings));
  byId(`${id}-search`).oninput = (event) => {
    matching = new Set(placesMatching(event.target.value));
    draw();
  };
  byId(`${id}-more`).onclick = () => {
    most += MORE_ROWS;
    draw();
  };
  draw();
}

