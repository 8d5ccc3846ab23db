// Where each layer's cycles went: along the critical path, or as one engine saw them.
"use strict";

const kLongestLayers = 12;

// An engine's busy cycles, and then the causes of `sim::Stall`.
const kStallParts = partsOf(
  ["Busy", "Waits for load", "Waits for matrix", "Waits for vector", "Waits for store",
    "Waits for fetch", "Drains", "Has finished", "Awaits a core"],
  ["sky", "red", "blue", "green", "orange", "purple", "grey", "pale", "ink"]);

function showStalls(container, controls, layers, bottlenecks) {
  const views = [
    { name: "Critical path", parts: bottlenecks, cycles: (layer) => layer.path },
    ...kEngines.map(({ name }, e) =>
      ({ name: `${name} engine`, parts: kStallParts, cycles: (layer) => layer.engines[e] })),
  ];
  const longest = [...layers].sort((a, b) => b.cycles - a.cycles).slice(0, kLongestLayers);
  let view = views[0];
  let shown = layers.length > kLongestLayers ? longest : layers;

  const draw = () => fill(container,
    legend(view.parts.filter((_, i) => view.cycles(data.total)[i] > 0)),
    barRows(shown.map((layer) => ({
      name: layer.name,
      bar: stack(view.parts, view.cycles(layer),
        { extent: layer.cycles / (longest[0].cycles || 1), title: layer.name, text: whole }),
      value: counted(layer.cycles, "cycle"),
      remark: percent(layer.share),
    }))));
  fill(controls,
    menu("stall-view", "Seen from", views.map(({ name }) => name), 0, (i) => {
      view = views[i];
      draw();
    }),
    layers.length > kLongestLayers &&
      menu("stall-layers", "Layers", [`The ${kLongestLayers} longest`, `All ${layers.length}, in order`], 0, (i) => {
        shown = [longest, layers][i];
        draw();
      }));
  draw();
}
