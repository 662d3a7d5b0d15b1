// Starts the parts that this page has.

// Named, so that tests can ask where a cell is drawn.
const explorer = data.matrix ? new Explorer() : null;
if (data.changes) showChanges(data.changes);
if (data.classes) showClasses(data.classes);
if (data.acceptance) showAcceptance(data.acceptance);
if (data.reliability) showReliability(data.reliability);
if (data.merges) showMerges(data.merges);
if (byId("search")) showSearch(data.search);

document.querySelectorAll(".code").forEach(addButtons);
document.querySelectorAll(".scroller table").forEach(titleCells);
document.querySelectorAll("table.folded").forEach(foldTable);
foldLongTexts(document);
addEventListener("resize", () => foldLongTexts(document));

showSectionLinks();
router.start();
document.body.dataset.ready = "true";
