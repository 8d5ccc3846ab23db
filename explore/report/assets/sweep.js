// Fills in the page of a sweep, and keeps its parts in step with what the reader chooses.
"use strict";

const plot = new ParetoPlot(byId("plot"), pickPoint);
const pointTable = new PointTable(byId("points"), byId("table-controls"), pickPoint);
const layerTable = new Table(byId("layers"), { pageSize: 15 });

function pickPoint(point, event) {
  if (event.shiftKey) return compareWith(point);
  choice.point = point;
  compareWith(defaultRival(point));
}

function compareWith(rival) {
  choice.rival = rival;
  hideTooltip();
  showChoice();
  plot.draw();
}

function showHeadline() {
  const count = (test) => whole(points.filter(test).length);
  const grid = counted(data.gridPoints, "point");
  const isWholeGrid = !data.searched && points.length >= data.gridPoints;
  setHeading(data.name, [
    isWholeGrid ? counted(points.length, "point")
      : `a ${data.searched ? "search" : "sample"} of ${whole(points.length)} from ${grid}`,
    `${count((point) => point.feasible)} feasible`, `${count((point) => point.pareto)} on the Pareto front`,
    models.length <= 4 ? models.map(({ name }) => name).join(", ") : counted(models.length, "model"),
    data.base && `base ${data.base}`, `energy and area estimated for ${data.technology}`,
  ]);
  const unfinished = points.filter(({ outcomes }) => outcomes.some(({ status }) => ["pending", "failed"].includes(status)));
  const notices = [
    unfinished.length > 0 && `Still to run, or failed: ${counted(unfinished.length, "point")}. The front and the winners may change.`,
    data.overclocking,
    data.interpolation,
    data.phase && `Of a model that generates, latency and energy are those${data.phase.replace(" a ", " of a ")}.`,
    data.searched && "A search chose these points. The front is theirs, and the grid may hold better ones.",
    data.winners.length === 0 && "No point is feasible.",
    ...models.map(({ name, hostOps }) => hostOps.length > 0 &&
      `${name} leaves ${counted(hostOps.length, "node")} to the host (${hostOps.slice(0, 5).join(", ")}` +
      `${hostOps.length > 5 ? ", …" : ""}), whose time and energy are estimated and included.`),
    ...[...new Set(models.map(({ precision }) => precision))].map((text) => text &&
      `${models.filter(({ precision }) => precision === text).map(({ name }) => name).join(", ")}: ${text}.`),
  ].filter(Boolean);
  if (notices.length > 0) showNotice(notices.join(" "));
}

function winnerTile({ title, point: index }, place) {
  const point = points[index];
  const name = `${capitalised(title)}${place === 0 ? ": the objective" : ""}`;
  return html("button", { class: "tile", "aria-pressed": String(point === choice.point), click: (event) => pickPoint(point, event) },
    html("span", {}, name), html("b", {}, `Point ${pointName(point)}`),
    html("span", {}, kObjectives.map((key) =>
      (kMetrics[key].mean && choice.model === null ? "mean " : "") + kMetrics[key].text(viewOf(point)[key])).join(" · ")));
}

function showChoice() {
  const { point, rival } = choice;
  const name = pointName(point);
  fill(byId("winners"), data.winners.map(winnerTile)).hidden = data.winners.length === 0;
  fill(byId("point-title"), `Point ${name}: `, statusLabel(viewOf(point)));
  showFigures(byId("point"), point);
  showNeighbours(byId("neighbours"), point, compareWith);
  fill(byId("comparison-title"), rival ? `Point ${name} against ${pointName(rival)}` : "Comparison");
  byId("rival").value = rival?.index ?? "";
  showComparison(byId("comparison"), point, rival);
  fill(byId("layers-title"), `Layers on point ${name}`);
  showLayers(layerTable, point);
  fill(byId("configuration-title"), `Configuration of ${name}`);
  fill(byId("configuration"), configurationYaml(point));
  pointTable.table.draw();
}

function drawCharts() {
  plot.draw();
  showEffects(byId("effects"), plot.views);
}

function showModel() {
  const views = points.map(viewOf);
  plot.show(views);
  pointTable.show(views);
  fill(byId("plot-controls"),
    models.length > 1 && menu("model", "Model", ["All", ...models.map(({ name }) => name)], (choice.model ?? -1) + 1, (i) => {
      choice.model = i === 0 ? null : i - 1;
      showModel();
      drawCharts();
      byId("model").focus();
    }),
    plot.controls());
  showChoice();
}

function showSweep() {
  showHeadline();
  if (points.length === 0) return;
  choice.point = points[data.winners[0]?.point] ?? points.find((point) => point.latency !== undefined) ?? points[0];
  choice.rival = defaultRival(choice.point);
  fill(byId("comparison-controls"), html("label", {}, "Compare with point", html("input", {
    id: "rival", type: "number", min: 0, max: points.length - 1,
    change: (event) => compareWith(points[event.target.valueAsNumber] ?? choice.rival),
  })));
  showVerification(byId("rtl-section"), byId("rtl"), pickPoint);
  showModel();
  drawNowAndOnResize(drawCharts);
}

showSweep();
