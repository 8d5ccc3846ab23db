// The zoomable timeline of the layers and each core's engines. Only what is in view is drawn, and spans
// too narrow to see become one column a pixel, so its speed does not depend on the program's length.
"use strict";

const kTrackHeight = 26;
const kTrackPitch = 34;
const kNarrowestSpan = 12;  // in pixels
const kNarrowestView = 20;  // in cycles

// Undoes `track_json` of run_page.cpp.
function readTrack(numbers) {
  const spans = [];
  for (let i = 0, now = 0; i < numbers.length; i += 6) {
    const [gap, length, idle, instructions, opcode, layer] = numbers.slice(i, i + 6);
    const start = now + gap;
    now = start + length;
    spans.push({ start, end: now, busy: length ? 1 - idle / length : 0, instructions, opcode, layer });
  }
  return spans;
}

// Undoes `stretches_json`.
function readStretches(numbers, layers) {
  const spans = [];
  for (let i = 0; i < numbers.length; i += 2) {
    const { name, limit, index } = layers[numbers[i]];
    spans.push({ name, limit, index, start: spans.at(-1)?.end ?? 0, end: numbers[i + 1] });
  }
  return spans;
}

const spansWithin = (spans, from, to) => spans.filter(({ start, end }) => end > from && start < to);

// The outline of a track. A column's height is the share of its time in which the engine was busy.
function trackPath(spans, x, box, bottom) {
  const columns = new Float64Array(box.width + 1);
  let path = "";
  const addBlock = (left, width, share) => {
    path += `M${left.toFixed(1)},${bottom}v${(-share * kTrackHeight).toFixed(1)}h${width.toFixed(1)}V${bottom}z`;
  };
  for (const span of spans) {
    const [left, right] = [Math.max(x(span.start), box.left), Math.min(x(span.end), box.right)];
    if (right - left >= kNarrowestSpan) {
      addBlock(left, right - left - 0.7, span.busy);
      continue;
    }
    for (let column = Math.floor(left); column < right; ++column) {
      columns[column] += span.busy * (Math.min(right, column + 1) - Math.max(left, column));
    }
  }
  columns.forEach((share, column) => share > 0 && addBlock(column, 1, Math.max(share, 0.04)));
  return path;
}

class Timeline {
  constructor(container, controls, layers) {
    Object.assign(this, { container, layers, tracks: data.tracks.map(readTrack), dragFrom: null });
    this.busyCycles = this.tracks.map((spans) => sum(spans.map(({ start, end, busy }) => busy * (end - start))));
    this.stretches = readStretches(data.stretches, layers);
    this.cycles = Math.max(data.total.cycles, 1);
    [this.from, this.to] = [0, this.cycles];
    const button = (id, text, click) => html("button", { id, click }, text);
    fill(controls,
      button("zoom-in", "Zoom in", () => this.zoom(0.5)),
      button("zoom-out", "Zoom out", () => this.zoom(2)),
      button("zoom-all", "Whole run", () => this.view(0, this.cycles)));
    this.listen();
  }

  isMerged() {
    return this.tracks.some((spans) => spans.some((span) => span.instructions > 1));
  }

  // The listeners are on the container, since each step of a drag replaces the drawing.
  listen() {
    const { container } = this;
    container.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(clamp(event.deltaY, -50, 50) / 100), this.cycleAt(event));
    }, { passive: false });
    container.addEventListener("dblclick", (event) => this.zoom(0.25, this.cycleAt(event)));
    container.addEventListener("pointerdown", (event) => (this.dragFrom = this.cycleAt(event)));
    container.addEventListener("pointerleave", hideTooltip);
    container.addEventListener("pointermove", (event) => {
      if (event.buttons !== 1 || this.dragFrom === null) return this.describe(event);
      const shift = this.dragFrom - this.cycleAt(event);
      this.view(this.from + shift, this.to + shift);
    });
    addEventListener("pointerup", () => (this.dragFrom = null));
  }

  cycleAt(event) {
    const { left, right } = this.box;
    return this.from + ((pointerAt(event, this.container).x - left) / (right - left)) * (this.to - this.from);
  }

  zoom(factor, about = (this.from + this.to) / 2) {
    const allowed = Math.max(factor, kNarrowestView / (this.to - this.from));
    this.view(about - (about - this.from) * allowed, about + (this.to - about) * allowed);
  }

  // One that has no cycles of its own ran beside the next that has some.
  showLayer({ index }) {
    const shown = this.layers.find((layer) => layer.index >= index && layer.cycles > 0);
    const own = this.stretches.filter((span) => span.index === shown?.index);
    const [start, end] = [own[0]?.start ?? 0, own.at(-1)?.end ?? this.cycles];
    this.view(start - (end - start) / 10, end + (end - start) / 10);
    this.container.scrollIntoView({ block: "center" });
  }

  view(from, to) {
    const length = Math.min(Math.max(to - from, kNarrowestView), this.cycles);
    this.from = clamp(from, 0, this.cycles - length);
    this.to = this.from + length;
    hideTooltip();
    this.draw();
  }

  describe(event) {
    const cycle = this.cycleAt(event);
    const row = Math.floor((pointerAt(event, this.container).y - this.box.top) / kTrackPitch);
    const reach = (this.to - this.from) / this.box.width;
    const near = spansWithin([this.stretches, ...this.tracks][row] ?? [], cycle - reach, cycle + reach);
    const span = near.find(({ end }) => end > cycle) ?? near[0];
    if (!span || cycle < this.from) return hideTooltip();
    const when = `Cycles ${whole(span.start)} to ${whole(span.end)}`;
    if (row === 0) return showTooltip(event, [span.name, when, `Limited by: ${span.limit.name}`]);
    showTooltip(event, [this.nameOf(span), this.layers[span.layer]?.name, when]);
  }

  nameOf({ instructions, opcode, busy }) {
    return instructions === 1
      ? data.hardware.opcodes[opcode] : `${whole(instructions)} instructions, ${percent(busy)} busy`;
  }

  // The text of each span that is wide enough for at least `least` letters of it.
  captions(spans, x, top, textOf, style, least = Infinity) {
    return spans.map((span) => {
      const [left, right] = [Math.max(x(span.start), this.box.left), Math.min(x(span.end), this.box.right)];
      const room = Math.floor((right - left - 8) / kLetterWidth);
      return room > 2 && room >= Math.min(least, textOf(span).length) &&
        svg("text", { x: (left + right) / 2, y: top + 17, "text-anchor": "middle", style },
          shortName(textOf(span), room));
    });
  }

  layerRow(x, top) {
    const layers = spansWithin(this.stretches, this.from, this.to);
    const shade = (parity) => layers.filter(({ index }) => index % 2 === parity).map(({ start, end }) =>
      `M${Math.max(x(start), this.box.left)},${top}H${Math.min(x(end), this.box.right)}` +
      `v${kTrackHeight}H${Math.max(x(start), this.box.left)}z`).join("");
    return [
      svg("path", { d: shade(0), fill: kColours.pale }), svg("path", { d: shade(1), fill: "#edf0f4" }),
      this.captions(layers, x, top, (layer) => layer.name, `fill:${kColours.ink}`, 14),
    ];
  }

  engineRow(track, x, top) {
    const spans = spansWithin(this.tracks[track], this.from, this.to);
    const { colour } = kEngines[track % kEngines.length];
    return [
      svg("path", { class: "track", d: trackPath(spans, x, this.box, top + kTrackHeight), fill: colour }),
      this.captions(spans.filter((span) => span.instructions === 1), x, top, (span) => this.nameOf(span),
        `fill:${kLightColours.includes(colour) ? kColours.ink : "#fff"}`),
    ];
  }

  draw() {
    const hasCores = this.tracks.length > kEngines.length;
    const box = (this.box = plotBox(this.container, (this.tracks.length + 1) * kTrackPitch + 48,
      { left: hasCores ? 76 : 56, right: 78, top: 4 }));
    const titleOf = (e) => kEngines[e % kEngines.length].name + (hasCores ? ` ${Math.floor(e / kEngines.length)}` : "");
    const x = makeScale([this.from, this.to], box.left, box.right, { margin: 0 });
    const topOf = (row) => box.top + row * kTrackPitch;
    const beside = (row, at, text, classes) => svg("text", { class: classes, x: at, y: topOf(row) + 17 }, text);
    fill(this.container, canvas(box, "Timeline of the engines", {},
      xAxis(box, x, `Cycles at ${exact(data.hardware.clockMhz)} MHz`, whole),
      beside(0, 0, "Layer", "title"), this.layerRow(x, topOf(0)),
      this.tracks.map((_, e) => [
        beside(e + 1, 0, titleOf(e), "title"),
        beside(e + 1, box.right + 8, `${percent(this.busyCycles[e] / this.cycles)} busy`),
        this.engineRow(e, x, topOf(e + 1)),
      ])));
  }
}
