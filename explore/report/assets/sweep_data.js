// A sweep's points as the page sees them, for one model or for all, and what the reader has chosen.
"use strict";

const { parameters, models } = data;
const points = data.points.map((point, index) => ({ ...point, index, areaMm2: point.area && sum(point.area) }));

// `model` is an index, or null for all the models together. `rival` is the point to compare with.
const choice = { model: models.length === 1 ? 0 : null, point: null, rival: null };

const shownModels = () => (choice.model === null ? models.map((_, m) => m) : [choice.model]);
const pointName = (point) => `#${point.index}`;
const valueText = (value) => value || "none";
const settingsOf = (point) => parameters.map(({ key }, p) => `${key}=${valueText(point.values[p])}`);
const pointsByValues = new Map(points.map((point) => [JSON.stringify(point.values), point]));

// A parameter together with those that are tied to it, as indices. Its steps are the values that
// they take together, in the sweep's order.
const knobs = parameters.flatMap((parameter, p) => {
  if (parameter.tiedTo) return [];
  const members = [p, ...parameters.flatMap(({ tiedTo }, q) => (tiedTo === parameter.key ? [q] : []))];
  const valuesAt = (point) => members.map((q) => point.values[q]);
  const taken = new Map(points.map((point) => [JSON.stringify(valuesAt(point)), valuesAt(point)]));
  const steps = [...taken.values()].sort((a, b) => parameter.values.indexOf(a[0]) - parameter.values.indexOf(b[0]));
  const places = new Map(steps.map((values, step) => [JSON.stringify(values), step]));
  const alike = steps.every((values) => values.every((value) => value === values[0]));
  const group = parameter.key.slice(0, parameter.key.indexOf(".") + 1);
  const brief = (key) => (key !== parameter.key && key.startsWith(group) ? key.slice(group.length) : key);
  return [{
    name: members.map((q) => brief(parameters[q].key)).join(alike ? " = " : ", "),
    members,
    steps,
    labels: steps.map((values) => (alike ? values.slice(0, 1) : values).map(valueText).join(", ")),
    stepOf: points.map((point) => places.get(JSON.stringify(valuesAt(point)))),
  }];
}).filter(({ steps }) => steps.length > 1);

// The point that differs only in having `knob` at `step`, if the sweep has it.
function turned(point, knob, step) {
  const values = [...point.values];
  knob.members.forEach((p, i) => (values[p] = knob.steps[step]?.[i]));
  return pointsByValues.get(JSON.stringify(values));
}

function reasonOf(point) {
  const faults = shownModels().filter((m) => point.outcomes[m].reason !== undefined)
    .map((m) => ({ model: models[m].name, text: data.texts[point.outcomes[m].reason] }));
  const isCommon = faults.length === shownModels().length && faults.every(({ text }) => text === faults[0].text);
  return isCommon ? faults[0].text : faults.map(({ model, text }) => `${model}: ${text}`).join("; ");
}

// A point's figures for the models in view. Those that it lacks are undefined.
function viewOf(point) {
  const outcomes = shownModels().map((m) => point.outcomes[m]);
  const lacking = outcomes.find(({ cycles }) => cycles === undefined);
  const own = choice.model === null ? point : { ...outcomes[0], energy: !lacking && sum(outcomes[0].energy) };
  const { status } = lacking ?? outcomes.find((outcome) => outcome.status !== "ok") ?? outcomes[0];
  const view = { point, status, ok: status === "ok", pareto: own.pareto === true, area: point.areaMm2 };
  if (lacking) return view;
  const timed = shownModels().filter((m) => models[m].latencyLimit !== null);
  const meanOf = (key) => (outcomes.length === 1 ? outcomes[0][key] : geometricMean(outcomes.map((each) => each[key])));
  return {
    ...view,
    latency: own.latency,
    energy: own.energy,
    product: own.latency * own.energy,
    cycles: meanOf("cycles"),
    utilization: 100 * meanOf("utilization"),
    dram: meanOf("dram") / 2 ** 20,
    deadline: timed.length ? largest(timed.map((m) => point.outcomes[m].latency / models[m].latencyLimit)) : undefined,
  };
}

const modelLimit = (key) => () => (choice.model === null ? null : models[choice.model][key]);

// What an axis can show. `limit()` is its constraint, or null.
const kMetrics = {
  area: { name: "Area", unit: "mm², estimate", text: areaText, limit: () => data.areaLimit },
  latency: { name: "Latency", unit: "ms", text: timeText, limit: modelLimit("latencyLimit"), mean: true },
  energy: { name: "Energy", unit: "mJ, estimate", text: energyText, limit: modelLimit("energyLimit"), mean: true },
  deadline: { name: "Latency ÷ deadline", unit: "of the tightest model", text: figure, limit: () => 1 },
  product: { name: "Energy × latency", unit: "mJ·ms, estimate", text: figure, mean: true },
  cycles: { name: "Cycles", unit: "an inference", text: whole, mean: true },
  utilization: { name: "Utilisation", unit: "%", text: (value) => percent(value / 100), mean: true, higherIsBetter: true },
  dram: { name: "DRAM traffic", unit: "MiB", text: (mib) => bytesText(mib * 2 ** 20), mean: true },
};
const kObjectives = ["latency", "energy", "area"];

function layersOf(point, model) {
  return (point.outcomes[model].layers ?? []).map(([name, kind, macs, cycles, dram, utilization, energyMj], index) =>
    ({ index, model, name: data.texts[name], kind: data.texts[kind], macs, cycles, dram, utilization, energyMj }));
}

function neighboursOf(point) {
  return knobs.flatMap((knob) => [-1, 1].map((direction) => {
    const step = knob.stepOf[point.index] + direction;
    return { knob, step, point: turned(point, knob, step) };
  })).filter((neighbour) => neighbour.point);
}

const statusText = (view) => (view.pareto ? "Pareto front" : view.ok ? "feasible" : view.status);
const statusLabel = (view) => html("span", { class: view.pareto ? "good" : view.ok ? "" : "bad" }, statusText(view));

// A change in a figure of which less is better.
function changeLabel(from, to) {
  if (!(from > 0) || to === undefined) return "–";
  const text = changeText(to / from);
  return html("span", { class: text === "0%" ? "" : to < from ? "good" : "bad" }, text);
}
