// The selected point against another: what differs, and in which parts and layers that shows.
"use strict";

const kComparedLayers = 8;

// The likeliest objection to a point: the next smaller design, or else the nearest in area.
function defaultRival(point) {
  const isMeasured = (other) => other !== point && viewOf(other).latency !== undefined;
  const near = neighboursOf(point).map((neighbour) => neighbour.point).filter(isMeasured);
  const smaller = near.filter((other) => other.areaMm2 < point.areaMm2);
  const others = [smaller, near].find((some) => some.length > 0) ?? points.filter(isMeasured);
  const gaps = others.map((other) => Math.abs(other.areaMm2 - point.areaMm2) || 0);
  return others[gaps.indexOf(smallest(gaps))] ?? null;
}

function comparisonSentence(own, other) {
  const words = { latency: "time", energy: "energy", area: "area" };
  const phrases = kObjectives.filter((key) => own[key] > 0 && other[key] > 0).map((key) => {
    const ratio = own[key] / other[key];
    const change = changeText(ratio);
    if (change === "0%") return `the same ${words[key]}`;
    return ratio >= 2 ? `${figure(ratio)} times the ${words[key]}`
      : `${change.slice(1)} ${ratio < 1 ? "less" : "more"} ${words[key]}`;
  });
  const list = new Intl.ListFormat("en-GB").format(phrases);
  return list && `${pointName(own.point)} takes ${list}${choice.model === null ? ", over all the models" : ""}.`;
}

function differenceTable(a, b) {
  const row = (name, values, change) =>
    html("tr", {}, textCell(name), values.map((value) => html("td", {}, value)), html("td", {}, change));
  const figures = (name, values, text) => row(name,
    values.map((value) => (value === undefined ? "–" : text(value))), changeLabel(values[1], values[0]));
  const ofModels = (what, read, text) => shownModels().map((m) =>
    figures(`${what}, ${shortName(models[m].name, 24)}`, [a, b].map(({ outcomes }) => read(outcomes[m])), text));
  return plainTable(["", pointName(a), pointName(b), `${pointName(a)} against ${pointName(b)}`], 1, [
    parameters.map(({ key }, p) => a.values[p] !== b.values[p] &&
      row(html("code", {}, key), [a, b].map(({ values }) => valueText(values[p])), "")),
    ofModels("Latency", (outcome) => outcome.latency, timeText),
    ofModels("DRAM traffic", (outcome) => outcome.dram, bytesText),
    ofModels("Energy (est.)", (outcome) => outcome.energy && sum(outcome.energy), energyText),
    figures("Area (est.)", [a.areaMm2, b.areaMm2], areaText),
  ]);
}

// Nothing, unless `read` gives both points' parts.
function pairedSplit(title, pair, parts, read, text) {
  const splits = pair.map(read);
  if (!splits.every(Boolean)) return null;
  const most = largest(splits.map(sum)) || 1;
  return [
    html("div", { class: "bar" }, html("h3", {}, title, " ", estimateTag()), legend(parts)),
    barRows(pair.map((point, i) => ({
      name: pointName(point),
      bar: stack(parts, splits[i], { extent: sum(splits[i]) / most, title: pointName(point), text }),
      value: text(sum(splits[i])),
    }))),
  ];
}

// One inference of each model in view.
function energySplit(point) {
  const splits = shownModels().map((m) => point.outcomes[m].energy);
  return splits.every(Boolean) && kEnergyParts.map((_, i) => sum(splits.map((split) => split[i])));
}

// Layers are matched by name. Changes are shares of the model's latency on `b`, since models differ
// in length and points in their clocks.
function layerChanges(a, b) {
  return shownModels().flatMap((m) => {
    if (!a.outcomes[m].layers || !b.outcomes[m].layers) return [];
    const times = new Map();
    [a, b].forEach((point, side) => {
      const { latency, cycles } = point.outcomes[m];
      for (const layer of layersOf(point, m)) {
        if (!times.has(layer.name)) times.set(layer.name, [0, 0]);
        times.get(layer.name)[side] += (layer.cycles * latency) / cycles;
      }
    });
    return [...times].map(([name, [own, other]]) => ({
      name: choice.model === null ? `${shortName(models[m].name, 14)}: ${shortName(name, 20)}` : name,
      ms: own - other,
      share: (own - other) / b.outcomes[m].latency,
    }));
  }).filter(({ share }) => Math.abs(share) > 1e-5).sort((x, y) => Math.abs(y.share) - Math.abs(x.share));
}

function layerChangeChart(a, b) {
  if (!shownModels().some((m) => a.outcomes[m].layers && b.outcomes[m].layers)) {
    return note("The sweep did not keep the layers of both points.");
  }
  const changes = layerChanges(a, b).slice(0, kComparedLayers);
  if (changes.length === 0) return null;
  const low = Math.min(0, ...changes.map(({ share }) => share));
  const range = Math.max(0, ...changes.map(({ share }) => share)) - low;
  const signed = (value, text) => `${value < 0 ? "−" : "+"}${text(Math.abs(value))}`;
  return [
    html("h3", { style: "margin-top:12px" }, `The layers in which ${pointName(a)} gains or loses most`),
    barRows(changes.map(({ name, ms, share }) => ({
      name,
      bar: html("div", {
        class: "stack",
        style: `margin-left:${(100 * (Math.min(share, 0) - low)) / range}%;width:${(100 * Math.abs(share)) / range}%;` +
          `background:${share < 0 ? kColours.blue : kColours.red}`,
      }),
      value: signed(ms, timeText),
      remark: `${signed(share, percent)} of the run`,
    }))),
  ];
}

function showComparison(container, a, b) {
  if (!b) return fill(container, note("No other point has figures."));
  const views = [a, b].map(viewOf);
  fill(container,
    html("p", { class: "finding" }, comparisonSentence(...views)),
    views.filter(({ ok }) => !ok).map(({ point, status }) =>
      html("p", { class: "bad" }, `${pointName(point)} is not feasible (${reasonOf(point) || status}).`)),
    html("div", { class: "halves" },
      html("div", {}, differenceTable(a, b)),
      html("div", {},
        pairedSplit("Area", [a, b], kAreaParts, (point) => point.area, areaText),
        pairedSplit(choice.model === null ? "Energy of all models" : "Energy", [a, b], kEnergyParts, energySplit, energyText),
        layerChangeChart(a, b))));
}
