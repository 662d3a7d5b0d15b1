// Commands and files to copy or download, and the label map of the merges that are ticked.

const CONFIRMATION_MS = 2000;

/** Copy a node's text. The Clipboard API would be refused in a notebook's frame. */
function copy(node) {
  const supply = (event) => {
    event.clipboardData.setData("text/plain", node.textContent);
    event.preventDefault();
  };
  getSelection().selectAllChildren(node);
  document.addEventListener("copy", supply);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", supply);
  if (isCopied) getSelection().removeAllRanges();
  return isCopied;
}

function download(text, name) {
  const address = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  element("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), CONFIRMATION_MS);
}

/** Give a block of code its button to copy it, and if it is a file's content, one to download it. */
function addButtons(block) {
  const code = block.querySelector("code");
  const { file } = block.dataset;
  const onCopy = ({ target }) => {
    target.textContent = copy(code) ? "Copied" : "Press Ctrl+C";
    setTimeout(() => (target.textContent = "Copy"), CONFIRMATION_MS);
  };
  const copying = element("button", { "aria-live": "polite", onclick: onCopy }, "Copy");
  const saving = file ? element("button", { onclick: () => download(code.textContent, file) }, "Download") : null;
  block.prepend(element("span", { class: "buttons" }, saving, copying));
}

/** For each class that is merged away, the one that it joins. Pairs that share a class all become one. */
function mergedInto(pairs) {
  const parents = new Map();
  const rootOf = (place) => (parents.has(place) ? rootOf(parents.get(place)) : place);
  for (const [first, second] of pairs) {
    if (rootOf(first) !== rootOf(second)) parents.set(rootOf(first), rootOf(second));
  }
  return [...parents.keys()].map((place) => [place, rootOf(place)]);
}

/** Keep the label map in step with the ticks. A line of it is one class's text in `keys`, and another's in `values`. */
function showMerges({ pairs, head, keys, values, tail }) {
  const boxes = [...byId("merges").querySelectorAll("input[type=checkbox]")];
  const update = () => {
    const links = mergedInto(pairs.filter((_, at) => boxes[at].checked));
    const lines = links.map(([from, to]) => keys[from] + values[to]);
    byId("merge-steps").querySelector("code").textContent = head + lines.join("") + tail;
    byId("merge-steps").hidden = !links.length;
  };
  for (const box of boxes) box.addEventListener("change", update);
  addEventListener("pageshow", update); // a browser may restore the ticks
}
