// Goes before a report's own scripts, to catch their errors. `drive` replaces the page with its findings.
"use strict";

const failures = [];
let checks = 0;
addEventListener("error", (event) => failures.push(`script error: ${event.message}`));
addEventListener("securitypolicyviolation", (event) => failures.push(`asked for ${event.blockedURI}`));

const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const textOf = (selector) => one(selector).textContent;

function check(what, holds) {
  ++checks;
  if (!holds) failures.push(what);
}

function checkDrawing(when) {
  const [garbled] = one("main").innerHTML.match(/.{0,60}(NaN|Infinity|undefined|\[object)/) ?? [];
  check(`nothing is garbled ${when}: ${garbled}`, !garbled);
  check(`the page fits the window ${when}`, document.documentElement.scrollWidth <= innerWidth);
}

function choose(selector, index) {
  one(selector).selectedIndex = index;
  one(selector).dispatchEvent(new Event("change"));
}

// Leaves the first chosen.
function chooseEach(selector) {
  for (let i = one(selector).length - 1; i >= 0; --i) {
    choose(selector, i);
    checkDrawing(`with option ${i} of ${selector}`);
  }
}

function type(selector, value, event) {
  one(selector).value = value;
  one(selector).dispatchEvent(new Event(event));
}

// `x` and `y` are from the element's corner.
function point(selector, event, x, y, more = {}) {
  const { left, top } = one(selector).getBoundingClientRect();
  one(selector).dispatchEvent(
    new PointerEvent(event, { bubbles: true, clientX: left + x, clientY: top + y, ...more }));
}

const headingOf = (table, title) => all(`${table} th`).find((heading) => heading.textContent === title);

function column(table, title) {
  const { cellIndex } = headingOf(table, title);
  return all(`${table} tbody tr`).map((row) => row.cells[cellIndex].textContent);
}

function checkSorting(table, title) {
  for (const sign of [1, -1]) {
    headingOf(table, title).firstChild.click();
    const numbers = column(table, title).map((text) => sign * Number(text.replace(/[,#]/g, "")));
    check(`${table} sorts by ${title}`, numbers[0] < numbers.at(-1) && numbers.every((n, i) => n >= (numbers[i - 1] ?? n)));
  }
}

// kAwkwardName of report_test.cpp, spelt so that it does not end this script.
function checkNamesAreText(selector) {
  check("the name is shown whole", textOf(selector).includes("\x3c/script><b id=x>\"'&lt;\x3c!--\ufffd"));
  check("no name became an element", one("#x") === null);
}

function drive(steps) {
  try {
    checkDrawing("at first");
    steps();
  } catch (error) {
    failures.push(error.stack);
  }
  document.documentElement.textContent = failures.length ? failures.join("\n") : `All ${checks} checks passed.`;
}
