// The Pareto plot. Points that look alike share one path, so ten thousand draw as quickly as ten.
"use strict";

const kHoverReach = 12;  // in pixels
const kOverColour = "#9aa5b1";
// Viridis, without its palest end.
const kRamp = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [228, 206, 30]];

function rampColour(share) {
  const place = share * (kRamp.length - 1);
  const stop = Math.min(Math.floor(place), kRamp.length - 2);
  return `rgb(${kRamp[stop].map((low, i) => Math.round(low + (kRamp[stop + 1][i] - low) * (place - stop)))})`;
}

function describePoint(view) {
  return [
    `${pointName(view.point)}: ${statusText(view)}`,
    kObjectives.map((key) => kMetrics[key].text(view[key])).join(" · "),
    ...settingsOf(view.point), reasonOf(view.point),
  ];
}

class ParetoPlot {
  constructor(container, pick) {
    const hasDeadlines = choice.model === null && models.some((model) => model.latencyLimit !== null);
    Object.assign(this, { container, pick, knob: null, log: { x: true, y: true } });
    this.keys = { x: "area", y: hasDeadlines ? "deadline" : "latency" };
  }

  show(views) {
    this.views = views;
    this.offered = Object.keys(kMetrics)
      .filter((key) => key !== "deadline" || views.some((view) => view.deadline !== undefined));
    for (const axis of ["x", "y"]) {
      if (!this.offered.includes(this.keys[axis])) this.keys[axis] = "latency";
    }
  }

  controls() {
    const setting = (change) => (value) => {
      change(value);
      this.draw();
    };
    return [
      ["x", "y"].map((axis) => html("span", { class: "controls", style: "gap:4px" },
        menu(`${axis}-axis`, axis.toUpperCase(), this.offered.map((key) => kMetrics[key].name),
          this.offered.indexOf(this.keys[axis]), setting((i) => (this.keys[axis] = this.offered[i]))),
        checkbox(`${axis}-log`, "log", this.log[axis], setting((on) => (this.log[axis] = on))))),
      menu("colour", "Colour", ["Status", ...knobs.map(({ name }) => name)], knobs.indexOf(this.knob) + 1,
        setting((i) => (this.knob = knobs[i - 1] ?? null))),
    ];
  }

  axisOf(axis, views, from, to) {
    const key = this.keys[axis];
    const metric = kMetrics[key];
    const limit = metric.limit?.() ?? null;
    const values = [...views.map((view) => view[key]), ...(limit > 0 ? [limit] : [])];
    const mean = metric.mean && choice.model === null ? ", geometric mean" : "";
    return {
      key, metric, limit,
      scale: makeScale(values, from, to, { log: this.log[axis] }),
      title: `${metric.name}${mean} (${metric.unit})`,
    };
  }

  // Each constraint is a dashed line, with what breaks it shaded.
  limits(box, x, y, labeller) {
    const zone = (left, bottom, d, text, textLeft, baseline) => {
      labeller.reserve(textLeft, baseline, text);
      return {
        below: svg("path", { d: `M${left},${box.top}H${box.right}V${bottom}H${left}z`, fill: kColours.red, opacity: 0.05 }),
        above: [
          svg("path", { class: "limit", d, stroke: kColours.red, "stroke-width": 1.25, "stroke-dasharray": "5 4" }),
          svg("text", { class: "label bad", x: textLeft, y: baseline }, text),
        ],
      };
    };
    const textOf = ({ key, metric, limit }) => (key === "deadline" ? "Deadline" : `Limit ${metric.text(limit)}`);
    const flushRight = (text) => box.right - text.length * kLetterWidth;
    const zones = [];
    if (x.limit > 0) {
      const at = x.scale(x.limit);
      labeller.avoidLine(at, box.top, at, box.bottom);
      zones.push(zone(at, box.bottom, `M${at},${box.top}V${box.bottom}`, textOf(x),
        Math.min(at + 6, flushRight(textOf(x))), box.top + 13));
    }
    if (y.limit > 0) {
      const at = y.scale(y.limit);
      labeller.avoidLine(box.left, at, box.right, at);
      zones.push(zone(box.left, at, `M${box.left},${at}H${box.right}`, textOf(y),
        flushRight(textOf(y)), at < box.top + 36 ? at + 15 : at - 6));
    }
    return zones;
  }

  // Joins the feasible points that no other beats on these two axes.
  staircase(marks, x, y) {
    const cost = ({ view }, { key, metric }) => (metric.higherIsBetter ? -view[key] : view[key]);
    const steps = [];
    for (const mark of marks.filter(({ view }) => view.ok)
      .sort((a, b) => cost(a, x) - cost(b, x) || cost(a, y) - cost(b, y))) {
      if (steps.length === 0 || cost(mark, y) < cost(steps.at(-1), y)) steps.push(mark);
    }
    const d = steps.map((mark, i) => (i ? `H${mark.x}V${mark.y}` : `M${mark.x},${mark.y}`)).join("");
    return svg("path", { d, fill: "none", stroke: kColours.blue, "stroke-width": 1.5 });
  }

  // The paths of all the points, and the legend's items for them.
  paint(marks, radius) {
    const [over, beaten, front] = [({ ok }) => !ok, ({ ok, pareto }) => ok && !pareto, ({ pareto }) => pareto]
      .map((test) => marks.filter(({ view }) => test(view)));
    const item = (some, name, colour, shape) => some.length > 0 && { name, colour, shape, value: whole(some.length) };
    const { knob } = this;
    if (!knob) {
      return {
        paths: [
          dots(over, radius - 0.5, { fill: "none", stroke: kOverColour }),
          dots(beaten, radius, { fill: kColours.orange }),
          dots(front, radius + 1, { id: "front", fill: kColours.blue, stroke: "#fff", "stroke-width": 0.75 }),
        ],
        items: [item(front, "Pareto front of latency, energy and area", kColours.blue, "dot"),
          item(beaten, "Feasible", kColours.orange, "dot"), item(over, "Over a limit", kOverColour, "ring")],
      };
    }
    const colours = knob.steps.map((_, step) => rampColour(step / (knob.steps.length - 1)));
    const byStep = (some, attributes) => colours.map((colour, step) =>
      dots(some.filter(({ view }) => knob.stepOf[view.point.index] === step), radius, attributes(colour)));
    const stride = Math.ceil(colours.length / 8);
    return {
      paths: [
        byStep(over, (stroke) => ({ fill: "none", stroke, opacity: 0.6 })),
        byStep([...beaten, ...front], (colour) => ({ fill: colour })),
        dots(front, radius + 2, { id: "front", fill: "none", stroke: kColours.ink }),
      ],
      items: [
        ...colours.map((colour, step) => step % stride === 0 && { name: knob.labels[step], colour, shape: "dot" }),
        item(front, "Circled: Pareto front", kColours.ink, "ring"), item(over, "Hollow: over a limit", kOverColour, "ring"),
      ],
    };
  }

  // Rings and names for the chosen points, and names for the winners.
  callouts(marks, labeller) {
    const winners = data.winners.map((winner) => points[winner.point]);
    return [...new Set([choice.point, choice.rival, ...winners])].map((point) => {
      const found = marks.find(({ view }) => view.point === point);
      if (!found) return null;
      const titles = data.winners.filter((winner) => winner.point === point.index).map(({ title }) => title);
      return [
        svg("circle", {
          cx: found.x, cy: found.y, r: 7.5, fill: "none", stroke: kColours.ink,
          "stroke-width": point === choice.point ? 2.25 : 1, "stroke-dasharray": point === choice.rival && "3 2",
        }),
        labeller.label({ ...found, radius: 8 }, `${pointName(point)} ${titles.join(", ")}`.trim(),
          point === choice.point ? "strong" : ""),
      ];
    });
  }

  pointerListeners(marks) {
    const nearest = (event) => {
      const at = pointerAt(event, event.currentTarget);
      const distances = marks.map(({ x, y }) => Math.hypot(x - at.x, y - at.y));
      const least = smallest(distances);
      return least <= kHoverReach ? marks[distances.indexOf(least)].view : null;
    };
    return {
      pointermove: (event) => {
        const view = nearest(event);
        event.currentTarget.style.cursor = view ? "pointer" : "";
        if (view) showTooltip(event, describePoint(view));
        else hideTooltip();
      },
      pointerleave: hideTooltip,
      click: (event) => {
        const view = nearest(event);
        if (view) this.pick(view.point, event);
      },
    };
  }

  draw() {
    const hasPlace = (view, axis) => (this.log[axis] ? view[this.keys[axis]] > 0 : view[this.keys[axis]] >= 0);
    const views = this.views.filter((view) => view.latency !== undefined && hasPlace(view, "x") && hasPlace(view, "y"));
    if (views.length === 0) return fill(this.container, note("No point has figures to plot."));
    const box = plotBox(this.container, 500);
    const x = this.axisOf("x", views, box.left, box.right);
    const y = this.axisOf("y", views, box.bottom, box.top);
    const radius = views.length > 2000 ? 2 : views.length > 400 ? 2.8 : 3.6;
    const marks = views.map((view) => ({ view, radius, x: x.scale(view[x.key]), y: y.scale(view[y.key]) }));
    const labeller = new Labeller(box, marks);
    const zones = this.limits(box, x, y, labeller);
    const { paths, items } = this.paint(marks, radius);
    const absent = this.views.length - views.length;
    fill(this.container,
      canvas(box, `${y.title} against ${x.title}`, this.pointerListeners(marks),
        zones.map(({ below }) => below), xAxis(box, x.scale, x.title), yAxis(box, y.scale, y.title),
        this.staircase(marks, x, y), paths, zones.map(({ above }) => above), this.callouts(marks, labeller)),
      legend([...items,
        views.some(({ ok }) => ok) && { name: "Best on these axes", colour: kColours.blue, shape: "line" },
        absent > 0 && { name: "Not drawn", value: whole(absent) }]));
  }
}
