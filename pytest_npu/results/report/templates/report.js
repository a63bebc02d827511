// The page is whole without this; it adds the filter, and opens what a link leads to.
function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  for (let at = target; at; at = at.parentElement) {
    at.hidden = false;
    if (at.tagName === "DETAILS") at.open = true;
  }
  target?.scrollIntoView();
}
addEventListener("hashchange", reveal);
reveal();

const MOST_UNFOLDED = 100; // laying out thousands of rows would stall the typing
const filter = document.getElementById("filter");
const groups = [...document.querySelectorAll(".group")].map((group) => ({
  group,
  wasOpen: group.open,
  rows: [...group.querySelectorAll(".case")].map((row) => [
    row,
    row.firstElementChild.textContent.toLowerCase(),
  ]),
}));
filter.hidden = false;
filter.addEventListener("input", () => {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  let shown = 0;
  for (const { group, wasOpen, rows } of groups) {
    for (const [row, text] of rows) row.hidden = !words.every((word) => text.includes(word));
    const matches = rows.filter(([row]) => !row.hidden).length;
    group.hidden = matches === 0;
    group.open = wasOpen || (words.length > 0 && shown < MOST_UNFOLDED);
    shown += matches;
  }
});
