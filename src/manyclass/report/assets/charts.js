// Line charts in SVG. An axis is {low, high, label}, and perhaps its own ticks and their format.

/** About five ticks at round numbers. */
function roundTicks(low, high) {
  const rough = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const ticks = [];
  for (let at = Math.ceil(low / step - 1e-9); at * step <= high + 1e-9; at++) ticks.push(at * step);
  return ticks;
}

const shareTick = (share) => `${+(100 * share).toFixed(2)}%`;
const shareAxis = (label, low = 0) => ({ low, high: 1, label });

/** The width and height of a chart in this element. On a narrow screen it is drawn smaller, so its text need not be. */
function sizeWithin(id) {
  const width = clamp(byId(id).clientWidth, 300, 560);
  return [width, Math.max(240, (width * 300) / 560)];
}

class Chart {
  /** A chart that `isBare` has no axes, to fit in a table's cell. */
  constructor(x, y, width, height, isBare = false) {
    const [left, right, top, bottom] = isBare ? [0, 0, 1, 1] : [58, 18, 10, 42];
    this.node = byId("chart").content.firstElementChild.cloneNode();
    this.node.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.node.setAttribute("aria-label", `${y.label} against ${x.label}`);
    this.across = (value) => left + ((value - x.low) / (x.high - x.low)) * (width - left - right);
    const shareUp = (value) => clamp((value - y.low) / (y.high - y.low), 0, 1);
    this.up = (value) => height - bottom - shareUp(value) * (height - top - bottom);
    this.node.classList.toggle("spark", isBare);
    if (isBare) return;
    for (const tick of y.ticks ?? roundTicks(y.low, y.high)) {
      this.path("grid", [x.low, x.high], [tick, tick]);
      this.text((y.format ?? shareTick)(tick), left - 6, this.up(tick) + 4, "end");
    }
    for (const tick of x.ticks ?? roundTicks(x.low, x.high)) {
      this.text((x.format ?? shareTick)(tick), this.across(tick), height - bottom + 17);
    }
    this.text(x.label, (left + width - right) / 2, height - 5);
    this.text(y.label, (bottom - top - height) / 2, 11).setAttribute("transform", "rotate(-90)");
  }

  add(tag, attributes) {
    const node = this.node.appendChild(document.createElementNS(this.node.namespaceURI, tag));
    for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
    return node;
  }

  text(content, x, y, anchor = "middle") {
    return Object.assign(this.add("text", { x, y, "text-anchor": anchor }), { textContent: content });
  }

  path(style, xs, ys) {
    const points = xs.map((x, at) => `${this.across(x).toFixed(1)},${this.up(ys[at]).toFixed(1)}`);
    return this.add("polyline", { class: style, points: points.join(" ") });
  }

  band(style, xs, lows, highs) {
    return this.path(style, [...xs, ...[...xs].reverse()], [...lows, ...[...highs].reverse()]);
  }

  dot(x, y, style = "", radius = 4) {
    return this.add("circle", { class: `dot ${style}`, cx: this.across(x), cy: this.up(y), r: radius });
  }
}
