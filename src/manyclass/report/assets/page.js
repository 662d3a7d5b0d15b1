// Puts the parts together, and follows links within the page.

const explorer = new Explorer();
if (isComparison) showChanges(data.changes);
else showClasses(data.classes);
if (data.acceptance) showAcceptance(data.acceptance);
if (data.reliability) showReliability(data.reliability);
if (byId("search")) showSearch(data.search);

for (const section of document.querySelectorAll("section")) {
  document.querySelector("nav div").append(element("a", { href: `#${section.id}` }, section.dataset.name));
}

// In a notebook's frame, a link that the browser followed would load the notebook itself.
document.addEventListener("click", (event) => {
  event.target.closest(".clamped")?.classList.remove("clamped");
  const link = event.target.closest("a[href], [data-group]");
  if (!link) return;
  event.preventDefault();
  const { group, cell, class: place } = link.dataset, numbers = (text) => text.split(",").map(Number);
  if (group) explorer.frame(...numbers(group));
  if (cell ?? place) explorer.visit(...numbers(cell ?? place));
  if (!group) byId(link.getAttribute("href").slice(1))?.scrollIntoView();
});

byId("unfold")?.addEventListener("click", (event) => {
  document.querySelector(".folded").classList.remove("folded");
  event.target.hidden = true;
});

// A canvas keeps the colours that it was drawn in.
function recolour(isPrinting) {
  document.documentElement.classList.toggle("printing", isPrinting);
  explorer.matrix.draw();
}
matchMedia("(prefers-color-scheme: dark)").onchange = () => explorer.matrix.draw();
addEventListener("beforeprint", () => recolour(true));
addEventListener("afterprint", () => recolour(false));
document.body.dataset.ready = "true";
