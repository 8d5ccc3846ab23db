// The roofline: each layer's speed against its arithmetic intensity, under the hardware's two peaks.
"use strict";

function roof(box, x, y, labeller) {
  const { cores, rows, cols, bandwidth } = data.hardware;
  const peak = cores * rows * cols;
  const start = Math.max(x.low, y.low / bandwidth);
  const [x0, y0, x1, y1] = [x(start), y(start * bandwidth), x(peak / bandwidth), y(peak)];
  const peakText = `Array: ${whole(peak)} MACs/cycle`;
  labeller.reserve(box.right - peakText.length * kLetterWidth, box.top + 12, peakText);
  labeller.avoidLine(x0, y0 - 5, x1, y1 - 5, 8);
  labeller.avoidLine(x1, y1, box.right, y1);
  const degrees = (Math.atan2(y1 - y0, x1 - x0) * 180) / Math.PI;
  return [
    svg("path", { d: `M${x0},${y0}L${x1},${y1}H${box.right}V${box.bottom}H${x0}Z`, fill: kColours.blue, opacity: 0.04 }),
    svg("path", { d: `M${x0},${y0}L${x1},${y1}H${box.right}`, fill: "none", stroke: kColours.ink, "stroke-width": 1.75 }),
    svg("text", { class: "label", x: box.right, y: box.top + 12, "text-anchor": "end" }, peakText),
    svg("text", {
      class: "label", "text-anchor": "middle", y: -9,
      transform: `translate(${(x0 + x1) / 2},${(y0 + y1) / 2}) rotate(${degrees})`,
    }, `DRAM: ${whole(bandwidth)} B/cycle`),
  ];
}

// The layers that lose most cycles against the peak, if far enough apart to tell whose name is whose.
function worthNaming(marks) {
  const lost = ({ layer }) => layer.cycles * (1 - layer.utilization);
  const named = [];
  const notable = marks.filter((mark) => lost(mark) > data.total.cycles / 500);
  for (const mark of notable.sort((a, b) => lost(b) - lost(a)).slice(0, 8)) {
    if (named.every(({ x, y }) => Math.hypot(x - mark.x, y - mark.y) > 40)) named.push(mark);
  }
  return named.slice(0, 3);
}

function drawRoofline(container, layers, pick) {
  const { cores, rows, cols, bandwidth } = data.hardware;
  const peak = cores * rows * cols;
  const intensity = (layer) => layer.macs / layer.dram;
  const speed = (layer) => layer.utilization * peak;
  const shown = layers.filter((layer) => layer.macs > 0 && layer.dram > 0 && layer.utilization > 0)
    .sort((a, b) => b.cycles - a.cycles);
  if (shown.length === 0) return fill(container, note("No layer of this program counts any MACs."));

  const box = plotBox(container, 310, { top: 4 });
  const all = [...shown, data.total];
  const ridge = peak / bandwidth;
  const x = makeScale([...all.map(intensity), ridge / 6, ridge * 4], box.left, box.right, { log: true });
  const y = makeScale([...all.map(speed), peak, peak / 5], box.bottom, box.top + 16, { log: true });
  const markOf = (layer, radius) => ({ x: x(intensity(layer)), y: y(speed(layer)), radius, layer });
  const marks = shown.map((layer) => markOf(layer, 3 + 8 * Math.sqrt(layer.cycles / (shown[0].cycles || 1))));
  const total = markOf(data.total, 7);
  const labeller = new Labeller(box, marks);
  const describe = (name, layer) => tooltip(() => [name,
    `${figure(speed(layer))} MACs/cycle, ${figure(intensity(layer))} MACs/byte`, counted(layer.cycles, "cycle")]);

  fill(container, canvas(box, "Roofline", {},
    xAxis(box, x, "Arithmetic intensity (MACs per DRAM byte)"), yAxis(box, y, "MACs per cycle"),
    roof(box, x, y, labeller),
    marks.map(({ x: cx, y: cy, radius, layer }) => svg("circle", {
      cx, cy, r: radius, fill: layer.limit.colour, "fill-opacity": 0.8, stroke: "#fff", cursor: "pointer",
      click: () => pick(layer), ...describe(layer.name, layer),
    })),
    svg("path", {
      d: `M${total.x},${total.y - 8}l8,8l-8,8l-8,-8z`, fill: kColours.ink, stroke: "#fff",
      ...describe("Whole model", data.total),
    }),
    labeller.label(total, "Whole model", "strong"),
    worthNaming(marks).map((mark) => labeller.label(mark, shortName(mark.layer.name, 24)))));
}
