// The table of all points with its filters, and the table of those that were run on RTL.
"use strict";

const kStatusFilters = [
  { name: "All points", test: () => true },
  { name: "Feasible", test: (view) => view.ok },
  { name: "Pareto front", test: (view) => view.pareto },
  { name: "Not feasible", test: (view) => !view.ok },
];

// "key=value" must be one of the point's settings. Any other word may be anywhere in its row.
function matchesWord(view, word) {
  const settings = settingsOf(view.point).map((setting) => setting.toLowerCase());
  if (word.includes("=")) return settings.includes(word);
  return [pointName(view.point), ...settings, statusText(view), reasonOf(view.point)]
    .some((text) => text.toLowerCase().includes(word));
}

function pointColumns(views) {
  const metric = (key, title) => ({ title, value: (view) => view[key], text: kMetrics[key].text });
  return [
    { title: "Point", value: (view) => view.point.index, text: (_, view) => pointName(view.point) },
    ...parameters.map(({ key }, p) => ({ title: key, value: (view) => valueText(view.point.values[p]) })),
    metric("latency", "Latency"), metric("energy", "Energy (est.)"), metric("area", "Area (est.)"),
    metric("utilization", "Utilisation"),
    { title: "Status", value: statusText, text: (_, view) => statusLabel(view), classes: "text" },
    views.some(({ ok }) => !ok) && { title: "Reason", value: (view) => reasonOf(view.point), classes: "text prose" },
  ];
}

class PointTable {
  constructor(container, controls, pick) {
    Object.assign(this, { status: kStatusFilters[0], words: [] });
    this.table = new Table(container, {
      pageSize: 15,
      pick: (view, event) => pick(view.point, event),
      isSelected: (view) => view.point === choice.point,
    });
    fill(controls,
      menu("status-filter", "Show", kStatusFilters.map(({ name }) => name), 0, (i) => {
        this.status = kStatusFilters[i];
        this.show(this.views);
      }),
      html("input", {
        id: "text-filter", type: "search", "aria-label": "Filter",
        placeholder: `Filter, as ${(points[0] && settingsOf(points[0])[0]) ?? "feasible"}`,
        input: (event) => {
          this.words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
          this.show(this.views);
        },
      }));
  }

  // Until it is sorted, the front comes first, then the feasible points, then those with figures.
  show(views) {
    this.views = views;
    const rank = (view) => view.pareto + view.ok + (view.latency !== undefined);
    this.table.show(pointColumns(views), views
      .filter((view) => this.status.test(view) && this.words.every((word) => matchesWord(view, word)))
      .sort((a, b) => rank(b) - rank(a)));
  }
}

function showVerification(section, container, pick) {
  const rows = points.flatMap((point) => point.outcomes.flatMap(({ cycles, rtl }, m) =>
    (rtl === undefined ? [] : [{ point, model: models[m].name, cycles, rtl }])));
  section.hidden = rows.length === 0;
  new Table(container, { pick: (row, event) => pick(row.point, event) }).show([
    { title: "Point", value: (row) => row.point.index, text: (_, row) => pointName(row.point) },
    { title: "Model", value: (row) => row.model, classes: "text" },
    { title: "Cycles on SystemC", value: (row) => row.cycles, text: whole },
    { title: "Cycles on RTL", value: (row) => row.rtl, text: whole },
    {
      title: "Difference", value: (row) => row.rtl - row.cycles,
      text: (cycles) => html("b", { class: cycles ? "bad" : "good" }, cycles ? counted(cycles, "cycle") : "none"),
    },
  ], rows);
}
