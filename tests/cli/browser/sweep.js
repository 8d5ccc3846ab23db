// Works the controls of a sweep's report. `expected` holds what results.json says.
"use strict";

drive(() => {
  checkNamesAreText("#subtitle");
  check("the winner is selected", textOf("#point-title").includes(`#${expected.winner}:`));
  check("the front is marked", Number(one("#front").dataset.points) === expected.front);
  check("the area limit is drawn", all("#plot .limit").length === 1);
  check("each parameter has its effect", all("#effects svg").length === 2);
  check("nothing is said of RTL", one("#rtl-section").hidden);
  for (const menu of ["#x-axis", "#colour", "#model", "#status-filter", "#y-axis"]) chooseEach(menu);
  choose("#y-axis", 1);
  const logarithmic = one("#front").getAttribute("d");
  one("#y-log").click();
  check("the scale changes", one("#front").getAttribute("d") !== logarithmic);

  const [x, y] = one("#front").getAttribute("d").match(/[\d.]+/g).map(Number);
  point("#plot svg", "pointermove", x + 4, y);
  const [hovered] = textOf("#tooltip").match(/^#\d+: Pareto front/);
  point("#plot svg", "click", x + 4, y);
  check("a click selects the point under it", textOf("#point-title") === `Point ${hovered}`);

  checkSorting("#points", "Point");
  type("#text-filter", "array.rows=128 invalid", "input");
  check("an invalid point has its reason", column("#points", "Reason").join().includes("scratchpad"));
  check("the filter leaves it alone", all("#points tbody tr").length === 1);
  type("#text-filter", "", "input");
  for (let row = 0; row < expected.points; ++row) {
    all("#points tbody tr")[row].click();
    checkDrawing(`with row ${row} selected`);
  }

  one("#winners button").click();
  checkNamesAreText("#layers");
  type("#rival", expected.points - 1, "change");
  check("points are compared", /takes .* less area/.test(textOf("#comparison")));
  check("the comparison names layers", textOf("#comparison").includes("gains or loses most"));
  check("the configuration is the winner's", textOf("#configuration").includes(`array.rows: ${expected.rows}\n`));
  check("the configuration disables nothing", textOf("#configuration").includes("disable: []\n"));

  // Verilating a point would take a minute, so its result is put in by hand.
  const [verified] = points[expected.winner].outcomes;
  verified.rtl = verified.cycles + 3;
  showVerification(one("#rtl-section"), one("#rtl"), () => {});
  check("a difference on RTL is shown", !one("#rtl-section").hidden && column("#rtl", "Difference")[0] === "3 cycles");
});
