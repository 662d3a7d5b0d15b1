// Addresses within the page, and the browser's history of them.
//
// An address is a section's id, or a view and its classes by name, as in "#cell=cat&cell=dog". Names, unlike places,
// still hold in the page of the next model. `Layout.address` writes the same form.

const placeOf = new Map(names.map((name, place) => [name, place]));
const addressOf = (view, ...places) => `#${new URLSearchParams(places.map((place) => [view, names[place]]))}`;

class Router {
  #views = new Map();
  #departures = new Map(); // for each address, the element that had the focus when the reader left it
  #hasHistory = location.protocol !== "about:"; // a notebook's frame has no address of its own

  /** Register a view. `show(values)` draws it, and returns the elements to focus and to scroll to, or null. */
  add(view, show) {
    this.#views.set(view, show);
  }

  /** Follow links and the browser's Back and Forward, and open the address that the page was loaded with. */
  start() {
    document.addEventListener("click", (event) => {
      const link = event.target.closest("a[href^='#']");
      if (!link || (this.#hasHistory && (event.ctrlKey || event.metaKey || event.shiftKey))) return;
      event.preventDefault(); // in a notebook's frame, the browser would load the notebook itself
      this.record(link.getAttribute("href"));
      this.#arrive(this.#show(link.getAttribute("href")));
    });
    addEventListener("popstate", () => this.#restore());
    if (location.hash) this.#arrive(this.#show(location.hash));
  }

  /** Add an address to the history. A run of passing ones, as from arrow keys, takes a single entry. */
  record(address, { isPassing = false } = {}) {
    if (!this.#hasHistory || address === location.hash) return;
    this.#departures.set(location.hash, document.activeElement);
    if (isPassing && history.state?.isPassing) history.replaceState({ isPassing }, "", address);
    else history.pushState({ isPassing }, "", address);
  }

  #show(address) {
    const parts = new URLSearchParams(address.slice(1));
    const [view = ""] = parts.keys();
    if (this.#views.has(view)) return this.#views.get(view)(parts.getAll(view));
    const section = view ? byId(view) : null;
    return section && { focus: section.querySelector("h2, h3") ?? section, scroll: section };
  }

  #arrive(target) {
    if (!target) return;
    target.scroll.scrollIntoView({ block: target.block ?? "start" });
    focusOn(target.focus);
  }

  /** Show the address that the browser moved to. It restores the scrolling itself, unless the address is new. */
  #restore() {
    const target = this.#show(location.hash);
    const departure = this.#departures.get(location.hash);
    if (departure?.isConnected && departure.offsetParent) focusOn(departure);
    else if (!history.state) this.#arrive(target);
    else if (target) focusOn(target.focus);
  }
}

const router = new Router();

function showSectionLinks() {
  const links = [...document.querySelectorAll("section[data-name]")].map((section) =>
    element("a", { href: `#${section.id}` }, section.dataset.name),
  );
  const bar = document.querySelector("nav");
  bar.firstElementChild.append(...links);
  bar.hidden = links.length < 2;
  const keepClear = () => (document.documentElement.style.scrollPaddingTop = `${bar.offsetHeight + 8}px`);
  keepClear();
  addEventListener("resize", keepClear);
}
