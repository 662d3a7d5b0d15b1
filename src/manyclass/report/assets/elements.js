"use strict";
// What every part of the page shares. Users' text only ever becomes a text node, an attribute or canvas text.

const data = JSON.parse(document.getElementById("data").textContent);
const names = data.names ?? []; // the classes; a class's index here is its "place"
const isComparison = "models" in data;

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const amount = (value) => (Math.abs(value) < 100 ? +value.toPrecision(3) : Math.round(value)).toLocaleString("en-US");
const counted = (count, noun) => `${amount(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
const signed = (text) => (text.startsWith("-") ? `−${text.slice(1)}` : /[1-9]/.test(text) ? `+${text}` : text);

/** Format a share, without showing nearly all as all, or a little as none. */
function percent(share, digits = 1) {
  if (share === null) return "–";
  const step = 10 ** -digits;
  const shown = (100 * share).toFixed(digits);
  if (share > 0 && +shown === 0) return `<${step.toFixed(digits)}%`;
  return share < 1 && +shown === 100 ? `>${(100 - step).toFixed(digits)}%` : `${shown}%`;
}

/** Make an element. An attribute that starts with "on" is a listener, and a null child is skipped. */
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else node.setAttribute(key, value);
  }
  node.append(...children.flat().filter((child) => child !== null));
  return node;
}

/** Split a name after each place where a line may break. */
const wordsOf = (text) => text.split(/(?<=[_/ ])/);

/** A user's name for something, as the macro `name` of the templates writes it. */
function named(text) {
  const words = wordsOf(text).flatMap((word) => [word, element("wbr", {})]);
  return element("bdi", { class: "name", title: text }, words.slice(0, -1));
}

/** Move the focus to any element, without adding it to the order of the Tab key. */
function focusOn(node) {
  if (node.tabIndex < 0) node.tabIndex = -1;
  node.focus({ preventScroll: true });
}

// Search ignores case, and takes a space and an underscore for the same.
const folded = (text) => text.normalize("NFKC").toLowerCase().replaceAll("_", " ");
const foldedNames = names.map(folded);

/** The places of the classes whose names contain the query, with an exact match first. */
function placesMatching(query) {
  const wanted = folded(query).trim();
  const found = [...names.keys()].filter((place) => foldedNames[place].includes(wanted));
  return found.sort((a, b) => (foldedNames[b] === wanted) - (foldedNames[a] === wanted));
}
