// Fills in the page of a run.
"use strict";

// In the order of `explore::Bottleneck`.
const kBottlenecks = partsOf(data.bottlenecks, ["blue", "sky", "green", "red", "orange", "purple", "grey"]);

function readLayers() {
  return data.layers.map((layer, index) => ({
    ...layer,
    index,
    share: layer.cycles / (data.total.cycles || 1),
    energyMj: sum(layer.energy),
    limit: layer.cycles > 0 ? kBottlenecks[layer.path.indexOf(largest(layer.path))]
      : { name: "Nothing: it overlaps others", colour: kColours.pale },
  }));
}

function showHeadline() {
  const { hardware, total } = data;
  setHeading(`${data.name} on ${hardware.name}`, [
    ...(hardware.cores > 1 ? [`${hardware.cores} cores`] : []),
    `${hardware.rows}×${hardware.cols} ${hardware.dataflow === "weight" ? "" : `${hardware.dataflow}-stationary `}array`,
    counted(hardware.lanes, "lane"),
    `${exact(Math.round(hardware.scratchpadBytes / 1024))} KiB scratchpad`,
    `DRAM ${hardware.bandwidth} B/cycle`, `${exact(hardware.clockMhz)} MHz`,
    `simulated on ${data.device}${data.timingOnly ? ", timing only" : ""}`,
  ]);
  const notices = [
    data.precision?.shortfall && `${capitalised(data.precision.shortfall)}.`,
    data.host && `${capitalised(data.host)}. The latency and the energy include an estimate for the host; all else is the NPU's.`,
    data.sparsity && `Sparsity is ${data.sparsity}.`,
    data.overclocking && `Overclocked: the times assume ${data.overclocking}.`,
  ].filter(Boolean);
  if (notices.length > 0) showNotice(notices.join(" "));
  const ms = (total.cycles + data.hostCycles) / hardware.clockMhz / 1000;
  const cycles = total.cycles || 1;
  fill(byId("headline"),
    tile(["Latency ", data.host && estimateTag()], timeText(ms),
      counted(total.cycles, "cycle") + (data.host ? `, and ${whole(data.hostCycles)} on the host` : "")),
    tile("Array utilisation", percent(total.utilization), `${whole(total.macs)} MACs`),
    tile("DRAM traffic", bytesText(total.dram), `${percent(total.dram / hardware.bandwidth / cycles)} of the bandwidth` +
      (data.dram ? `, ${data.dram.gbPerS.toPrecision(3)} GB/s, with ${percent(data.dram.rowHits)} row hits` : "")),
    tile(["Energy ", estimateTag()], energyText(sum(total.energy)),
      ms > 0 && `${inUnits((1e6 * sum(total.energy)) / ms, ["µW", "mW", "W"])} on average, with DRAM`),
    tile(["Area ", estimateTag()], areaText(sum(data.area)), data.technology));
}

function showVerdict() {
  const { path, cycles } = data.total;
  fill(byId("finding"), data.finding);
  fill(byId("advice"), data.advice.split("`").map((piece, i) => (i % 2 ? html("code", {}, piece) : piece)));
  if (data.tried.length > 0) {
    const signed = (share) => `${share > 0 ? "+" : ""}${percent(share)}`;
    fill(byId("tried"), plainTable(["Simulated with", "Cycles", "Latency", "Area, estimated"], 1,
      data.tried.map(({ settings, cycles: after, saved, area }) => html("tr", {},
        textCell(html("code", {}, settings)), html("td", {}, whole(after)),
        html("td", {}, signed(-saved)), html("td", {}, signed(area / sum(data.area) - 1))))));
  }
  fill(byId("path"),
    stack(kBottlenecks, path, { title: "Cycles of the critical path", text: whole, labelled: true }),
    legend(kBottlenecks.map((part, i) => path[i] / cycles >= 0.0005 && { ...part, value: percent(path[i] / cycles) })));
}

function showPrecision({ text, widened }) {
  byId("precision").hidden = false;
  fill(byId("precision-note"), `${capitalised(text)}.`);
  if (widened.length === 0) return;
  new Table(byId("widened")).show([
    { title: "Node", value: (layer) => layer.name, classes: "text" },
    { title: "Widened to", value: (layer) => layer.formats, classes: "text" },
    { title: "MACs", value: (layer) => layer.macs, text: whole },
    { title: "Further MACs", value: (layer) => layer.extraMacs, text: whole },
    { title: "Cycles", value: (layer) => layer.cycles, text: whole },
  ], widened);
}

function showRun() {
  const layers = readLayers();
  const timeline = new Timeline(byId("timeline"), byId("timeline-controls"), layers);
  const pick = (layer) => timeline.showLayer(layer);
  showHeadline();
  showVerdict();
  if (data.precision) showPrecision(data.precision);
  fill(byId("energy"), splitChart(kEnergyParts, data.total.energy, energyText));
  fill(byId("area"), splitChart(kAreaParts, data.area, areaText));
  fill(byId("technology"),
    `Counts of events and of parts, times the table for ${data.technology}.`);
  fill(byId("timeline-note"),
    `${counted(data.total.instructions, "instruction")}. Height is the share of time that an engine is busy. `,
    "Double-click or Ctrl-scroll to zoom, and drag to pan.",
    timeline.isMerged() && [" Short instructions are grouped here; ", html("code", {}, "--trace"), " has each one."]);
  showStalls(byId("stalls"), byId("stall-controls"), layers, kBottlenecks);
  new Table(byId("layers"), { pick }).show([
    ...kLayerColumns,
    { title: "Share of time", value: (layer) => layer.share, text: percent },
    {
      title: "Limited by", value: (layer) => layer.limit.name, classes: "text",
      text: (name, { limit }) => [html("i", { class: "swatch", style: `background:${limit.colour}` }), name],
    },
  ], layers);
  fill(byId("configuration"), data.hardware.yaml);
  drawNowAndOnResize(() => {
    drawRoofline(byId("roofline"), layers, pick);
    timeline.draw();
  });
}

showRun();
