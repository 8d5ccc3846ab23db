// Numbers as people read them, and a little arithmetic on lists.
"use strict";

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);
const geometricMean = (numbers) => Math.exp(sum(numbers.map(Math.log)) / numbers.length);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const numberFormat = (options) => new Intl.NumberFormat("en-US", options).format;
const whole = numberFormat({ maximumFractionDigits: 0 });
const threeDigits = numberFormat({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const compact = numberFormat({ notation: "compact", maximumSignificantDigits: 3 });
// Without the noise of binary fractions, and without zeros at the end.
const exact = numberFormat({ maximumSignificantDigits: 10 });

const figure = (value) => (value >= 1000 || value === 0 ? whole(value) : threeDigits(value));
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

// In the largest of `units` that leaves a figure of 1 or more. `value` is in the first.
function inUnits(value, units, step = 1000) {
  const power = clamp(Math.floor(Math.log(value) / Math.log(step)), 0, units.length - 1);
  return `${figure(value / step ** power)}\u00a0${units[power]}`;
}

const timeText = (ms) => inUnits(ms * 1e6, ["ns", "µs", "ms", "s"]);
const energyText = (mj) => inUnits(mj * 1e9, ["pJ", "nJ", "µJ", "mJ", "J"]);
const areaText = (mm2) => `${figure(mm2)}\u00a0mm²`;
const bytesText = (bytes) =>
  bytes < 1024 ? `${whole(bytes)} B` : inUnits(bytes, ["B", "KiB", "MiB", "GiB"], 1024);

// "+12%", "−0.4%" or "×3.10"
function changeText(ratio) {
  if (ratio >= 2) return `×${figure(ratio)}`;
  const size = Math.abs(100 * (ratio - 1));
  return size < 0.05 ? "0%" : `${ratio > 1 ? "+" : "−"}${size.toFixed(size < 9.95 ? 1 : 0)}%`;
}

// Exporters put what tells layers apart at the end of their names.
function shortName(name, length) {
  const letters = [...name];
  return letters.length <= length ? name : `…${letters.slice(1 - length).join("")}`;
}
