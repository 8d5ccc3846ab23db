// The selected point: its figures, its neighbours, its layers and its configuration.
"use strict";

function outcomeRow(point, m) {
  const outcome = point.outcomes[m];
  const name = html("td", { class: "text", title: models[m].name }, shortName(models[m].name, 22));
  if (outcome.cycles === undefined) return html("tr", {}, name, html("td", { class: "bad", colspan: 3 }, outcome.status));
  const within = (value, limit, text) => html("td", { class: limit !== null && value > limit && "bad" },
    text(value), limit !== null && html("span", { class: "note" }, ` / ${text(limit)}`));
  return html("tr", {}, name,
    within(outcome.latency, models[m].latencyLimit, timeText),
    within(sum(outcome.energy), models[m].energyLimit, energyText),
    html("td", {}, percent(outcome.utilization)));
}

function tokenRow(point, m) {
  const [first, rate, energy] = point.outcomes[m].tokens;
  return html("tr", {}, textCell(shortName(models[m].name, 22)),
    [timeText(first), figure(rate), energyText(energy)].map((text) => html("td", {}, text)));
}

function showFigures(container, point) {
  const view = viewOf(point);
  const generating = shownModels().filter((m) => point.outcomes[m].tokens);
  const titled = (title, key) => (shownModels().some((m) => models[m][key] !== null) ? `${title} / limit` : title);
  fill(container,
    html("p", { style: "margin:4px 0" }, settingsOf(point).map((setting) => [html("code", {}, setting), " "])),
    !view.ok && html("p", { class: "note bad" }, reasonOf(point)),
    plainTable(["Model", titled("Latency", "latencyLimit"), titled("Energy (est.)", "energyLimit"), "Utilisation"], 1,
      shownModels().map((m) => outcomeRow(point, m))),
    generating.length > 0 && plainTable(["Model", "First token", "Tokens a second", "A token (est.)"], 1,
      generating.map((m) => tokenRow(point, m))),
    point.area && [
      html("div", { class: "bar", style: "margin:6px 0 0" },
        html("h3", {}, areaText(point.areaMm2), " ", estimateTag()), legend(kAreaParts)),
      stack(kAreaParts, point.area, { title: "Area, an estimate", text: areaText }),
    ]);
}

function showNeighbours(container, point, compareWith) {
  const own = viewOf(point);
  const rows = neighboursOf(point).map(({ knob, step, point: other }) => {
    const view = viewOf(other);
    return html("tr", {
      class: other === choice.rival ? "pick selected" : "pick",
      click: () => compareWith(other),
      ...tooltip(() => [`${pointName(other)}: ${knob.name} at ${knob.labels[step]}`, reasonOf(other)]),
    },
    textCell(`${shortName(knob.name, 24)} → ${shortName(knob.labels[step], 12)}`), textCell(statusLabel(view)),
    kObjectives.map((key) => html("td", {}, changeLabel(own[key], view[key]))));
  });
  fill(container, rows.length === 0 ? note("The sweep has no such point.")
    : plainTable(["Change", "Status", ...kObjectives.map((key) => kMetrics[key].name)], 2, rows));
}

function showLayers(table, point) {
  const layers = shownModels().flatMap((m) => layersOf(point, m));
  if (layers.length === 0) {
    return fill(table.container, note(shownModels().every((m) => point.outcomes[m].cycles === undefined)
      ? "This point has no figures."
      : "A large sweep keeps the layers of its best points only. Run this configuration with --report to see them."));
  }
  const model = { title: "Model", value: (layer) => models[layer.model].name, classes: "text" };
  table.show([choice.model === null && model, ...kLayerColumns], layers);
}

// The base stays, for the instructions that it may add. A JSON string is a YAML string.
function configurationYaml(point) {
  const lines = point.config.map((number) => {
    const [, key, value] = data.texts[number].match(/^([^=]*)=(.*)$/s);
    return key === "disable" ? `disable: [${value === "none" ? "" : value}]` : `${key}: ${value}`;
  });
  if (lines.length === 0) return `# ${reasonOf(point)}`;
  const base = point.values[parameters.findIndex(({ key }) => key === "base")] ?? data.base;
  return [`base: ${JSON.stringify(base)}`, ...lines, ""].join("\n");
}
