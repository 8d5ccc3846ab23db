// Scales, axes, dots and labels for the SVG charts.
"use strict";

const kLetterWidth = 6.4;  // in pixels, on the generous side

function linearTicks(low, high, most) {
  const rough = (high - low) / most;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const ticks = [];
  for (let n = Math.ceil(low / step); n * step <= high; ++n) ticks.push(n * step + 0);
  return ticks;
}

function logTicks(low, high, most) {
  if (high / low < 3.5) return linearTicks(low, high, most);
  const ticksAt = (factors) => {
    const ticks = [];
    for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; ++power) {
      ticks.push(...factors.map((factor) => factor * 10 ** power));
    }
    return ticks.filter((tick) => tick >= low && tick <= high);
  };
  const ticks = [[1, 1.5, 2, 3, 5, 7], [1, 2, 3, 5], [1, 2, 5], [1, 3]]
    .map(ticksAt).find((some) => some.length <= most) ?? ticksAt([1]);
  return ticks.filter((_, i) => i % Math.ceil(ticks.length / most) === 0);
}

// A function from values to the pixels [from, to]. It covers `values`, with `margin` of their range
// to spare at each end.
function makeScale(values, from, to, { log = false, margin = 0.06 } = {}) {
  const [forth, back] = log ? [Math.log, Math.exp] : [Number, Number];
  const [least, most] = [forth(smallest(values)), forth(largest(values))];
  const spare = margin * (most - least) || (most > least ? 0 : log ? 0.1 : Math.abs(most) / 10 || 1);
  const low = log || least < 0 ? least - spare : Math.max(0, least - spare);
  const high = most + spare;
  return Object.assign((value) => from + ((forth(value) - low) / (high - low)) * (to - from), {
    low: back(low),
    high: back(high),
    ticks: (gap) => (log ? logTicks : linearTicks)(
      back(low), back(high), Math.max(2, Math.floor(Math.abs(to - from) / gap))),
  });
}

const tickText = (value) => (value >= 1e5 && Number(value.toPrecision(3)) === value ? compact : exact)(value);

// The rectangle within a chart's margins.
function plotBox(container, height, { left = 62, right = 14, top = 12, bottom = 44 } = {}) {
  const width = Math.max(container.clientWidth, 200);
  return { width, height, left, right: width - right, top, bottom: height - bottom };
}

function canvas(box, description, attributes, ...children) {
  return svg("svg", {
    width: box.width, height: box.height, role: "img", "aria-label": description, ...attributes,
  }, children);
}

function xAxis(box, x, title, text = tickText) {
  const gap = Math.max(70, whole(x.high).length * kLetterWidth + 20);
  return [
    x.ticks(gap).map((tick) => [
      svg("line", { class: "grid", x1: x(tick), x2: x(tick), y1: box.top, y2: box.bottom }),
      x(tick) + (text(tick).length * kLetterWidth) / 2 <= box.width &&
        svg("text", { x: x(tick), y: box.bottom + 17, "text-anchor": "middle" }, text(tick)),
    ]),
    svg("path", { class: "axis", d: `M${box.left},${box.bottom}H${box.right}` }),
    svg("text", {
      class: "title", x: (box.left + box.right) / 2, y: box.bottom + 37, "text-anchor": "middle",
    }, title),
  ];
}

function yAxis(box, y, title, text = tickText) {
  return [
    y.ticks(32).map((tick) => [
      svg("line", { class: "grid", x1: box.left, x2: box.right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: box.left - 7, y: y(tick) + 4, "text-anchor": "end" }, text(tick)),
    ]),
    svg("path", { class: "axis", d: `M${box.left},${box.top}V${box.bottom}` }),
    title && svg("text", {
      class: "title", "text-anchor": "middle",
      transform: `translate(12,${(box.top + box.bottom) / 2}) rotate(-90)`,
    }, title),
  ];
}

// Circles at all of `marks` ({x, y}), as one path.
function dots(marks, radius, attributes) {
  const arc = (length) => `a${radius},${radius} 0 1,0 ${length},0`;
  const outline = arc(2 * radius) + arc(-2 * radius);
  const d = marks.map(({ x, y }) => `M${(x - radius).toFixed(1)},${y.toFixed(1)}${outline}`).join("");
  return svg("path", { d, "data-points": marks.length, ...attributes });
}

// Joins labels to points by short lines, within the box, clear of each other, and over as few of `marks`
// ({x, y, radius}) as it can. A label that finds no room is left out.
class Labeller {
  constructor(box, marks) {
    this.box = box;
    this.marks = [...marks];
    this.taken = [];
  }

  avoidLine(x0, y0, x1, y1, radius = 2) {
    const steps = Math.ceil(Math.hypot(x1 - x0, y1 - y0) / 12) || 1;
    for (let i = 0; i <= steps; ++i) {
      this.marks.push({ x: x0 + ((x1 - x0) * i) / steps, y: y0 + ((y1 - y0) * i) / steps, radius });
    }
  }

  reserve(left, baseline, text) {
    this.taken.push(Labeller.rectangle(left, baseline, text));
  }

  static rectangle(left, baseline, text) {
    return { left, right: left + text.length * kLetterWidth, top: baseline - 12, bottom: baseline + 3 };
  }

  hasRoomFor(place) {
    const { box } = this;
    return place.left > box.left && place.right < box.width && place.top > box.top &&
      place.bottom < box.bottom && !this.taken.some((other) => place.left < other.right &&
        other.left < place.right && place.top < other.bottom && other.top < place.bottom);
  }

  marksUnder(place) {
    return this.marks.filter(({ x, y, radius }) => x + radius > place.left &&
      x - radius < place.right && y + radius > place.top && y - radius < place.bottom).length;
  }

  label({ x, y, radius }, text, classes = "") {
    const width = text.length * kLetterWidth;
    const places = [radius + 12, radius + 26, radius + 44].flatMap((reach) =>
      [[-1, 0], [1, 0], [0, 1], [0, -1], [-1, 1], [1, 1], [-1, -1], [1, -1]].map(([across, down]) => ({
        ...Labeller.rectangle(x + across * reach + ((across - 1) * width) / 2, y + 4 + down * (reach + 6), text),
        across, down, reach,
      }))).filter((place) => this.hasRoomFor(place));
    if (places.length === 0) return null;
    const covered = places.map((place) => this.marksUnder(place));
    const { across, down, reach, ...place } = places[covered.indexOf(smallest(covered))];
    this.taken.push(place);
    const edge = radius / Math.hypot(across, down);
    return [
      svg("path", {
        class: "axis",
        d: `M${x + across * edge},${y + down * edge}L${x + across * (reach - 2)},${y + down * (reach - 1)}`,
      }),
      svg("text", {
        class: `label ${classes}`, x: x + across * reach, y: place.bottom - 3,
        "text-anchor": ["end", "middle", "start"][across + 1],
      }, text),
    ];
  }
}

function pointerAt(event, chart) {
  const { left, top } = chart.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}
