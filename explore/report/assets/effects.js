// What each parameter does to latency, energy and area.
"use strict";

const kEffectColours = { latency: kColours.blue, energy: kColours.red, area: kColours.green };
const kEffectDashes = { energy: "6 3", area: "2 3" };

// For each step of the knob, the points to average. Points that fail at some steps would tilt a plain
// mean, so only families that differ in this knob alone, and have figures at every step, are taken.
// A random sample may have too few of those.
function samplesOf(knob, views) {
  const measured = views.filter((view) => view.latency > 0);
  const stepOf = (view) => knob.stepOf[view.point.index];
  const stepCount = new Set(measured.map(stepOf)).size;
  const families = new Map();
  for (const view of measured) {
    const key = JSON.stringify(view.point.values.filter((_, p) => !knob.members.includes(p)));
    if (!families.has(key)) families.set(key, []);
    families.get(key).push(view);
  }
  const complete = [...families.values()].filter((family) => family.length === stepCount).flat();
  const matched = complete.length > (points.length < data.gridPoints ? measured.length / 2 : 0);
  const samples = knob.steps.map(() => []);
  for (const view of matched ? complete : measured) samples[stepOf(view)].push(view);
  return { samples, matched };
}

function effectOf(knob, views) {
  const { samples, matched } = samplesOf(knob, views);
  const steps = samples.flatMap((sample, step) => (sample.length > 0 ? [step] : []));
  const lines = kObjectives.map((key) => {
    const means = steps.map((step) => geometricMean(samples[step].map((view) => view[key])));
    return { key, ratios: means.map((mean) => mean / means[0]) };
  }).filter(({ ratios }) => ratios.every((ratio) => ratio > 0 && Number.isFinite(ratio)));
  return { knob, steps, lines, matched, counts: steps.map((step) => samples[step].length) };
}

function drawEffect(container, { knob, steps, lines, counts }, ratioRange) {
  const box = plotBox(container, 170, { left: 42, right: 8, top: 8, bottom: 24 });
  const pitch = (box.right - box.left) / steps.length;
  const x = (i) => box.left + (i + 0.5) * pitch;
  const y = makeScale(ratioRange, box.bottom, box.top, { log: true });
  const labels = steps.map((step) => shortName(knob.labels[step], Math.max(8, Math.floor(pitch / kLetterWidth) - 1)));
  const stride = Math.ceil(((largest(labels.map((label) => label.length)) + 1) * kLetterWidth) / pitch);
  fill(container, canvas(box, `The effect of ${knob.name}`, {},
    yAxis(box, y, "", (ratio) => `×${exact(ratio)}`),
    svg("path", { class: "axis", d: `M${box.left},${y(1)}H${box.right}` }),
    lines.map(({ key, ratios }) => [
      svg("polyline", {
        points: ratios.map((ratio, i) => `${x(i)},${y(ratio)}`).join(" "),
        fill: "none", stroke: kEffectColours[key], "stroke-width": 2, "stroke-dasharray": kEffectDashes[key],
      }),
      pitch > 8 && dots(ratios.map((ratio, i) => ({ x: x(i), y: y(ratio) })), 3, { fill: kEffectColours[key] }),
    ]),
    steps.map((step, i) => [
      i % stride === 0 && svg("text", { x: x(i), y: box.bottom + 17, "text-anchor": "middle" }, labels[i]),
      svg("rect", {
        x: x(i) - pitch / 2, y: 0, width: pitch, height: box.height, fill: "transparent",
        ...tooltip(() => [`${knob.name}: ${knob.labels[step]}`,
          ...lines.map(({ key, ratios }) => `${kMetrics[key].name} ${changeText(ratios[i])}`),
          `The mean of ${counted(counts[i], "point")}`]),
      }),
    ])));
}

function showEffects(container, views) {
  const effects = knobs.map((knob) => effectOf(knob, views)).filter(({ steps }) => steps.length > 1);
  if (effects.length === 0) return fill(container, note("No parameter has figures at two values."));
  const charts = effects.map(() => html("div"));
  fill(container, html("div", { class: "multiples" }, effects.map((effect, i) => html("div", {},
    html("h3", {}, effect.knob.name), charts[i],
    legend(effect.lines.map(({ key, ratios }) =>
      ({ name: kMetrics[key].name, colour: kEffectColours[key], shape: "dot", value: changeText(ratios.at(-1)) }))),
    !effect.matched && note("The other parameters differ between these means.")))));
  // One scale for all, so that the steepest line is the largest effect.
  const ratioRange = [0.9, 1.1, ...effects.flatMap(({ lines }) => lines.flatMap(({ ratios }) => ratios))];
  effects.forEach((effect, i) => drawEffect(charts[i], effect, ratioRange));
}
