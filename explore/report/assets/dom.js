// Builds elements, controls and the tooltip. Text only ever enters the page as text nodes, so no
// name from a model can become markup.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// An attribute whose value is a function is a listener: `{click: () => ...}`.
function dress(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  return fill(node, children);
}

// Lists are flattened, and `false`, `null` and `undefined` are left out.
function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child !== false && child !== null && child !== undefined) node.append(child);
  }
  return node;
}

function html(tag, attributes = {}, ...children) {
  return dress(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const note = (...text) => html("p", { class: "note" }, text);
const estimateTag = () => html("span", { class: "tag" }, "estimate");

const tile = (name, value, remark) =>
  html("div", { class: "tile" }, html("span", {}, name), html("b", {}, value), html("span", {}, remark));

function setHeading(title, facts) {
  document.title = `${title} · Systola`;
  fill(byId("title"), title);
  fill(byId("subtitle"), facts.filter(Boolean).join(" · "));
}

function showNotice(text) {
  fill(byId("host"), text).hidden = false;
}

// Calls `choose` with the index of the name that was picked.
function menu(id, label, names, chosen, choose) {
  const select = html("select", { id, change: () => choose(select.selectedIndex) },
    names.map((name) => html("option", {}, name)));
  select.selectedIndex = chosen;
  return html("label", {}, label, select);
}

function checkbox(id, label, checked, toggle) {
  const box = html("input", { id, type: "checkbox", checked, change: () => toggle(box.checked) });
  return html("label", {}, box, label);
}

function showTooltip(event, lines) {
  const gap = 14;
  const tip = fill(byId("tooltip"), lines.filter(Boolean).map((line) => html("div", {}, line)));
  tip.hidden = false;
  tip.style.left = "0";
  const place = (at, size, room) => Math.max(0, at + gap + size > room ? at - gap - size : at + gap);
  tip.style.top = `${place(event.clientY, tip.offsetHeight, innerHeight)}px`;
  tip.style.left = `${place(event.clientX, tip.offsetWidth, innerWidth)}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}

// Attributes for an element whose tooltip is `lines()`.
function tooltip(lines) {
  return { pointermove: (event) => showTooltip(event, lines()), pointerleave: hideTooltip };
}

// Charts are drawn at the size that they have on screen, so that their type never shrinks.
function drawNowAndOnResize(draw) {
  let width = 0;
  const redraw = () => {
    if (width === document.body.clientWidth) return;
    width = document.body.clientWidth;
    draw();
  };
  redraw();
  new ResizeObserver(() => requestAnimationFrame(redraw)).observe(document.body);
}
