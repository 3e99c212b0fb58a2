"use strict";

const filter = document.getElementById("filter");
const cards = [...document.querySelectorAll("article.layer")];
const branches = [...document.querySelectorAll("nav li details")];
let unfiltered = null; // Which branches were open before the filter opened them all.

// Whether the pieces of a word between its stars occur in the text, in order.
function holds(text, word) {
  let from = 0;
  return word.split("*").every((piece) => {
    const place = text.indexOf(piece, from);
    from = place + piece.length;
    return place >= 0;
  });
}

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const shown = new Set();
  for (const card of cards) {
    const texts = [card.dataset.name.toLowerCase(), card.dataset.kind.toLowerCase()];
    card.hidden = !words.every((word) => texts.some((text) => holds(text, word)));
    if (!card.hidden) shown.add("#" + card.id);
  }
  const isShown = (link) => shown.has(link.getAttribute("href"));
  for (const link of document.querySelectorAll("nav a, .skyline a")) {
    link.classList.toggle("faded", !isShown(link));
  }
  for (const item of document.querySelectorAll("nav li")) {
    item.hidden = ![...item.querySelectorAll("a")].some(isShown);
  }
  if (words.length) {
    unfiltered ??= branches.map((branch) => branch.open);
    for (const branch of branches) branch.open = true;
  } else if (unfiltered) {
    branches.forEach((branch, place) => (branch.open = unfiltered[place]));
    unfiltered = null;
  }
  document.getElementById("count").value = words.length ? `${shown.size} of ${cards.length}` : "";
  document.getElementById("none").hidden = shown.size > 0;
}

function clearFilter() {
  filter.value = "";
  applyFilter();
}

filter.addEventListener("input", applyFilter);

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== filter) {
    event.preventDefault();
    filter.focus();
  } else if (event.key === "Escape") {
    clearFilter();
  }
});

// A link to a layer that the filter hides would lead nowhere.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link && document.getElementById(link.hash.slice(1)).hidden) clearFilter();
});

if (matchMedia("(max-width: 860px)").matches) document.getElementById("scopes").open = false;
applyFilter();
