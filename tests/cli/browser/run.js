// Works the controls of a run's report.
"use strict";

drive(() => {
  checkNamesAreText("#layers");
  check("there is a verdict", /limits? this design/.test(textOf("#finding")));
  check("the host's work is stated", !one("#host").hidden && textOf("#host").includes("sorted_node"));
  check("the roofline has both products", all("#roofline circle").length === 2);
  check("energy and area are called estimates", all("h2 .tag").length === 2);
  checkSorting("#layers", "Cycles");
  chooseEach("#stall-view");

  const drawing = () => one("#timeline").innerHTML;
  const wholeRun = drawing();
  check("each engine has work", all("#timeline .track").filter((track) => track.getAttribute("d")).length === 4);
  point("#timeline", "pointermove", 80, 15);
  check("hovering names a layer", !one("#tooltip").hidden && textOf("#tooltip").includes("Limited by"));
  one("#zoom-in").click();
  const zoomed = drawing();
  check("the timeline zooms", zoomed !== wholeRun);
  point("#timeline", "pointerdown", 300, 50);
  point("#timeline", "pointermove", 200, 50, { buttons: 1 });
  check("the timeline pans", drawing() !== zoomed);
  for (let i = 0; i < 30; ++i) point("#timeline", "dblclick", 200, 50);
  checkDrawing("when zoomed right in");
  one("#zoom-all").click();
  check("the whole run comes back", drawing() === wholeRun);
  all("#layers tbody tr").at(-1).click();
  check("a layer's row zooms to it", drawing() !== wholeRun);
});
