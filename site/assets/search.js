// The search box of every page. data/search.js is loaded on first use, and calls loadSearch.
"use strict";

const searchForm = document.getElementById("search");
const MOST_SIMILAR = 10;
let searchIndex;

// What two printings of one error have in common: its words, less paths, addresses and numbers.
function wordsOf(text) {
  const kept = text
    .replace(/\x1b?\[[\d;]*m/g, " ")
    .replace(/\w*(\.\.\.|…)\s*$/, " ")
    .replace(/\b(?:[a-z_]\w*\.)+(?=\w*(Error|Exception|Warning)\b)/g, " ")
    .replace(/(?:[A-Za-z]:|<[\w-]+>|[\w.~-]*)(?:[\\/][\w.+@~-]+){2,}|[\w.\\/-]*\.(py|cc|cpp|cu|h|so)\b/g, " ")
    .replace(/\b0x[0-9a-f]+\b|\b(?=[a-f]*\d)[0-9a-f]{8,}\b|\b\d[\d.]*(e[-+]?\d+)?|\b(nan|inf)\b/gi, " ");
  return [...new Set(kept.toLowerCase().match(/\p{L}+/gu))];
}

function loadSearch(places, lines) {
  searchIndex = lines.map(([text, numbers]) => ({ text, words: wordsOf(text), places: numbers.map((n) => places[n]) }));
  search();
}

// The same if one holds the other: a pasted line may be a part, or come with a log's prefix.
function compare(asked, words) {
  const typing = asked.at(-1);
  const shared = asked.filter((w) => words.includes(w) || (w === typing && words.some((x) => x.startsWith(w)))).length;
  const score = (2 * shared) / (asked.length + words.length);
  const holdsIt = shared >= 0.85 * words.length && shared >= Math.min(4, asked.length / 2);
  return { score, same: shared === asked.length || (shared > 0 && holdsIt) || score >= 0.85 };
}

function hitList(title, hits) {
  const items = hits.map(({ place: [title, link, where], text }) =>
    element("li", {},
      element("a", { href: searchForm.dataset.root + link }, title),
      element("small", {}, where),
      element("small", {}, element("code", {}, text))));
  return items.length ? [element("h2", {}, title), element("ul", { className: "plain" }, ...items)] : [];
}

function loadFailed(event) {
  event.target.remove();
  document.getElementById("found").replaceChildren(
    element("p", { role: "status" }, "The search index did not load. ", element("button", { onclick: search }, "Try again")));
}

function search() {
  const text = searchForm.elements.q.value.trim(), found = document.getElementById("found");
  found.hidden = !text;
  document.getElementById("page").hidden = Boolean(text);
  if (!text) return;
  if (!searchIndex) {
    const src = searchForm.dataset.root + "data/search.js";
    if (!document.querySelector(`script[src="${src}"]`)) document.head.append(element("script", { src, onerror: loadFailed }));
    return found.replaceChildren(element("p", { role: "status" }, "Searching…"));
  }
  const asked = wordsOf(text), best = new Map();
  // An issue is asked for by its number or its address, which hold no words to compare.
  const issue = text.match(/^(?:\S*[#/])?(\d{2,})$/)?.[1];
  const rate = (line) => issue ? { same: new RegExp(`[#/]${issue}$`).test(line.text), score: 0 } : compare(asked, line.words);
  const ranked = (asked.length || issue ? searchIndex : [])
    .map((line) => ({ ...line, ...rate(line), exact: line.text.includes(text) }))
    .filter((line) => line.same || line.score >= 0.5)
    .sort((a, b) => b.same - a.same || b.score - a.score || b.exact - a.exact);
  for (const line of ranked) {
    for (const place of line.places) if (!best.has(place[3])) best.set(place[3], { ...line, place });
  }
  const same = [...best.values()].filter((hit) => hit.same);
  const similar = [...best.values()].filter((hit) => !hit.same).slice(0, MOST_SIMILAR);
  found.replaceChildren(
    element("h1", {}, "Search"),
    element("p", { className: "lead", role: "status" }, same.length
      ? `Found in ${same.length} of the known bugs and operators. Paths and numbers are not compared.`
      : "No run gave that, and nothing has that name."),
    element("section", { id: "same" }, ...hitList("Matches", same)),
    element("section", { id: "similar" }, ...hitList("Similar, but not the same", similar)));
}

searchForm.hidden = false;
searchForm.elements.q.value = new URLSearchParams(location.search).get("q") ?? "";
searchForm.addEventListener("submit", (event) => event.preventDefault());
searchForm.addEventListener("input", () => {
  search();
  rememberInUrl(searchForm);
});
// A match may lead to this very page, which the browser then does not load again.
document.getElementById("found").addEventListener("click", (event) => {
  if (event.target.closest("a")?.pathname !== location.pathname) return;
  searchForm.reset();
  searchForm.dispatchEvent(new Event("input"));
});
search();
