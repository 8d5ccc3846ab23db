// Tables: plain ones, and sortable ones that show a page of rows at a time, to stay quick with any number.
"use strict";

const collator = new Intl.Collator("en", { numeric: true });

const textCell = (...children) => html("td", { class: "text" }, children);

function scrollingTable(headings, rows) {
  return html("div", { class: "scroll" },
    html("table", {}, html("thead", {}, html("tr", {}, headings)), html("tbody", {}, rows)));
}

// The first `textColumns` titles are aligned left.
function plainTable(titles, textColumns, rows) {
  return scrollingTable(titles.map((title, i) => html("th", { class: i < textColumns && "text" }, title)), rows);
}

// A column is {title, value(row)}. It may have `text(value, row)` for what its cells show, and
// `classes`: "text" aligns them left, and "text prose" lets them wrap.
class Table {
  constructor(container, { pageSize = 20, pick, isSelected = () => false } = {}) {
    Object.assign(this, { container, pageSize, pick, isSelected, page: 0, order: null });
  }

  show(columns, rows) {
    this.columns = columns.filter(Boolean);
    this.rows = [...rows];
    this.sort();
  }

  sortBy({ title }) {
    this.order = { title, sign: this.order?.title === title ? -this.order.sign : 1 };
    this.sort();
    this.container.querySelector("th[aria-sort] button").focus();
  }

  // Rows without a value come last, in either direction.
  sort() {
    const column = this.columns.find(({ title }) => title === this.order?.title);
    if (column) {
      const compare = (a, b) => {
        if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
        return this.order.sign * (typeof a === "number" ? a - b : collator.compare(a, b));
      };
      this.rows = this.rows.map((row) => [column.value(row), row])
        .sort(([a], [b]) => compare(a, b)).map(([, row]) => row);
    }
    this.turnTo(0);
  }

  turnTo(page) {
    this.page = page;
    this.draw();
  }

  heading(column) {
    const direction = this.order?.sign > 0 ? "ascending" : "descending";
    return html("th", { class: column.classes, "aria-sort": this.order?.title === column.title && direction },
      html("button", { click: () => this.sortBy(column) }, column.title));
  }

  line(row) {
    const cell = ({ value, text = String, classes }) => {
      const own = value(row);
      return html("td", { class: classes, title: classes === "text" && own },
        own === undefined ? "–" : text(own, row));
    };
    return html("tr", {
      class: `${this.pick ? "pick" : ""} ${this.isSelected(row) ? "selected" : ""}`,
      click: this.pick && ((event) => this.pick(row, event)),
    }, this.columns.map(cell));
  }

  draw() {
    const { rows, page, pageSize } = this;
    const [first, last] = [page * pageSize, Math.min(rows.length, (page + 1) * pageSize)];
    const turner = (text, step, disabled) =>
      html("button", { disabled, click: () => this.turnTo(page + step) }, text);
    fill(this.container,
      scrollingTable(this.columns.map((column) => this.heading(column)),
        rows.slice(first, last).map((row) => this.line(row))),
      rows.length === 0 && note("None."),
      rows.length > pageSize && html("div", { class: "pager" },
        `${whole(first + 1)} to ${whole(last)} of ${whole(rows.length)}`,
        turner("Previous", -1, page === 0), turner("Next", 1, last === rows.length)));
  }
}

// What both reports say of a layer.
const kLayerColumns = [
  { title: "#", value: (layer) => layer.index },
  { title: "Layer", value: (layer) => layer.name, text: (name) => shortName(name, 40), classes: "text" },
  { title: "Kind", value: (layer) => layer.kind, classes: "text" },
  { title: "MACs", value: (layer) => layer.macs, text: whole },
  { title: "Cycles", value: (layer) => layer.cycles, text: whole },
  { title: "Utilisation", value: (layer) => (layer.macs > 0 ? layer.utilization : undefined), text: percent },
  { title: "DRAM", value: (layer) => layer.dram, text: bytesText },
  { title: "Energy (est.)", value: (layer) => layer.energyMj, text: energyText },
];
