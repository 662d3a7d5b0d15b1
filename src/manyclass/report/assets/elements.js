"use strict";
// What every part of the page shares. Users' text only ever becomes a text node, an attribute or canvas text.

const data = JSON.parse(document.getElementById("data").textContent);
const names = data.names;
const isComparison = "models" in data;

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const amount = (value) => (Math.abs(value) < 100 ? +value.toPrecision(3) : Math.round(value)).toLocaleString("en-US");
const counted = (count, noun) => `${amount(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
const signed = (text) => (text.startsWith("-") ? `−${text.slice(1)}` : /[1-9]/.test(text) ? `+${text}` : text);

function percent(share, digits = 1) {
  const step = 10 ** -digits, shown = (100 * share).toFixed(digits);
  if (share > 0 && +shown === 0) return `<${step.toFixed(digits)}%`;
  return share < 1 && +shown === 100 ? `>${(100 - step).toFixed(digits)}%` : `${shown}%`;
}

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else node.setAttribute(key, value);
  }
  node.append(...children.flat().filter((child) => child !== null));
  return node;
}

const named = (text) => element("bdi", { class: "name", title: text }, text);

// Search ignores case, and takes a space and an underscore for the same.
const folded = (text) => text.normalize("NFKC").toLowerCase().replaceAll("_", " ");
const foldedNames = names.map(folded);

function placesMatching(query) {
  const wanted = folded(query).trim();
  const found = [...names.keys()].filter((place) => foldedNames[place].includes(wanted));
  return found.sort((a, b) => (foldedNames[b] === wanted) - (foldedNames[a] === wanted));
}

