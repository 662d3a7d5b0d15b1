// Long texts and long tables, which start short and open on request.

const FIRST_LISTED = 10;

/** Cut each text under `root` that is too long to its first lines, with a button that shows all of it. */
function foldLongTexts(root) {
  const quotes = [...root.querySelectorAll(".quote:not(.unfolded)")];
  for (const quote of quotes) quote.classList.add("clamped");
  const isCut = quotes.map((quote) => quote.scrollHeight > quote.clientHeight + 1);
  quotes.forEach((quote, at) => {
    const button = quote.parentElement.querySelector(".unfold");
    if (button) button.hidden = !isCut[at];
    else if (isCut[at]) quote.after(unfoldButton(quote));
  });
}

function unfoldButton(quote) {
  const toggle = () => {
    const isOpen = quote.classList.toggle("unfolded");
    quote.classList.toggle("clamped", !isOpen);
    button.ariaExpanded = isOpen;
    button.textContent = isOpen ? "Show less" : "Show all";
    if (!isOpen) quote.scrollIntoView({ block: "nearest" });
  };
  const button = element("button", { class: "unfold link", "aria-expanded": false, onclick: toggle }, "Show all");
  return button;
}

/** Hide all but the first rows of a table, behind a button. */
function foldTable(table) {
  const rest = [...table.tBodies[0].rows].slice(FIRST_LISTED);
  if (!rest.length) return;
  const unfold = () => {
    for (const row of rest) row.hidden = false;
    foldLongTexts(table);
    focusOn(rest[0]);
    more.remove();
  };
  const button = element("button", { onclick: unfold }, `Show the other ${amount(rest.length)}`);
  const more = element("p", { class: "more" }, button);
  for (const row of rest) row.hidden = true;
  table.parentElement.after(more);
}
