"use strict";
// Each cut is a threshold, the share flagged, the precision and the recall. The thresholds fall.
const finder = document.getElementById("finder");
const cuts = JSON.parse(finder.dataset.cuts);
const [goal, wanted, slider, found] = ["goal", "wanted", "slider", "found"].map(
  (name) => document.getElementById(name),
);
const percent = (share) => `${Number((100 * share).toPrecision(3))}%`;
const searches = {
  recall: (share) => cuts.findIndex((cut) => cut[3] >= share),
  precision: (share) => cuts.findLastIndex((cut) => cut[2] >= share),
  flagged: (share) => cuts.findLastIndex((cut) => cut[1] <= share),
  threshold: (share) => cuts.findLastIndex((cut) => cut[0] >= share),
};

function show(place) {
  const [threshold, flagged, precision, recall] = cuts[place];
  slider.value = place;
  found.textContent =
    `A threshold of ${threshold} flags ${percent(flagged)} of the ${finder.dataset.flagged}, ` +
    `with a precision of ${percent(precision)} and a recall of ${percent(recall)}.`;
}

function search() {
  const share = Number((wanted.valueAsNumber / 100).toFixed(8));
  if (!(share >= 0 && share <= 1)) {
    found.textContent = "Type a number from 0 to 100.";
    return;
  }
  const place = searches[goal.value](share);
  if (place < 0) found.textContent = "No threshold does that on the validation rows.";
  else show(place);
}

slider.max = cuts.length - 1;
slider.addEventListener("input", () => show(slider.valueAsNumber));
goal.addEventListener("input", search);
wanted.addEventListener("input", search);
finder.hidden = false;
search();
