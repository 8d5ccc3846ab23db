// Fills in the page of a generation.
"use strict";

const kTokenParts = partsOf(["Weights", "Cache", "Lanes"], ["sky", "orange", "green"]);

// Each token's parts are stacked, and it is one position wide.
function drawPositions(container, tokens) {
  const first = data.promptLength;
  const box = plotBox(container, 320);
  const x = makeScale([first, first + tokens.length], box.left, box.right, { margin: 0 });
  const y = makeScale([0, ...tokens.map(({ parts }) => sum(parts))], box.bottom, box.top);
  const steps = (height) => tokens.map((token, i) => `V${y(height(token)).toFixed(1)}H${x(first + i + 1).toFixed(1)}`).join("");
  const describe = (event) => {
    const share = (event.clientX - container.getBoundingClientRect().left - box.left) / (box.right - box.left);
    const i = clamp(Math.floor(share * tokens.length), 0, tokens.length - 1);
    const { parts, bound, interpolated } = tokens[i];
    showTooltip(event, [`Position ${whole(first + i)}${interpolated ? ", interpolated" : ""}`, counted(sum(parts), "cycle"),
      ...kTokenParts.map(({ name }, part) => `${name}: ${whole(parts[part])}`), `DRAM bound: ${whole(bound)}`]);
  };
  const positionText = (value) => (Number.isInteger(value) ? whole(value) : "");
  fill(container,
    canvas(box, "Cycles against position", { pointermove: describe, pointerleave: hideTooltip },
      xAxis(box, x, "Position in the sequence", positionText), yAxis(box, y, "Cycles"),
      [2, 1, 0].map((part) => svg("path", {
        d: `M${box.left},${box.bottom}${steps(({ parts }) => sum(parts.slice(0, part + 1)))}V${box.bottom}Z`,
        fill: kTokenParts[part].colour,
      })),
      svg("path", {
        id: "bound", d: `M${box.left},${y(tokens[0].bound)}${steps(({ bound }) => bound)}`,
        fill: "none", stroke: kColours.ink, "stroke-width": 1.75,
      })),
    legend([...kTokenParts, { name: "DRAM bound", colour: kColours.ink, shape: "line" }]));
}

function showTokens(tokens) {
  const last = tokens.at(-1);
  const ratio = sum(last.parts) / last.bound;
  fill(byId("finding"), `The last token takes ${figure(ratio)} times the cycles that DRAM needs for the weights and the cache. ` +
    (ratio < 1.3 ? "Only more bandwidth, or fewer bits, can make it much quicker." : "The chip limits it, and not only DRAM."));
  const interpolated = tokens.filter((token) => token.interpolated).length;
  fill(byId("tokens-note"), "Weights are the products with constant weights, and cache is attention's two products and the appending of rows. " +
    "Lanes are all else: norms, softmaxes and rotations." +
    (interpolated > 0 ? ` ${whole(interpolated)} of the ${counted(tokens.length, "token")} are interpolated between simulated ones.` : ""));
  fill(byId("energy"), splitChart(kEnergyParts, data.energy.map((mj) => mj / tokens.length), energyText));
  drawNowAndOnResize(() => drawPositions(byId("positions"), tokens));
}

function showGeneration() {
  const { hardware, tokens } = data;
  setHeading(`${data.name} on ${hardware.name}`, [
    `${hardware.rows}×${hardware.cols} array`, `DRAM ${hardware.bandwidth} B/cycle`, `${exact(hardware.clockMhz)} MHz`,
    `a context of ${whole(data.context)}`, `simulated on ${data.device}${data.timingOnly ? ", timing only" : ""}`,
  ]);
  if (data.overclocking) showNotice(`Overclocked: the times assume ${data.overclocking}.`);
  fill(byId("headline"),
    tile("Time to first token", timeText(data.firstTokenMs), `after a prompt of ${whole(data.promptLength)}`),
    tokens.length > 0 && [
      tile("Tokens a second", figure(data.tokensPerSecond), `over ${counted(tokens.length, "further token")}`),
      tile(["Energy a token ", estimateTag()], energyText(sum(data.energy) / tokens.length), "with DRAM"),
    ],
    tile(["Area ", estimateTag()], areaText(sum(data.area)), data.technology));
  fill(byId("prompt"), splitChart(kTokenParts, data.prompt.parts, whole));
  fill(byId("precision"), [data.precision && `Precision: ${data.precision}.`, data.weights && `${data.weights}.`].filter(Boolean).join(" "));
  fill(byId("configuration"), hardware.yaml);
  byId("tokens").hidden = byId("token-energy").hidden = tokens.length === 0;
  if (tokens.length > 0) showTokens(tokens);
}

showGeneration();
