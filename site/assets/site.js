// Filters, with their state in the URL, and the age of the data. Pages read without it.
"use strict";

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function rememberInUrl(form) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of new FormData(form)) value ? query.set(name, value) : query.delete(name);
  history.replaceState(null, "", location.pathname + (query.size ? "?" + query : "") + location.hash);
}

// A row's states on one release, or on all. A cell may span several releases.
function statesOn(row, release) {
  const heads = [...row.closest("table").tHead.rows[0].cells];
  const columns = [...row.cells].flatMap((cell) => Array(cell.colSpan).fill(cell));
  const cells = columns.filter((_, n) => n && (!release || heads[n].dataset.release === release));
  return cells.flatMap((cell) => [...cell.querySelectorAll(".s:not(.not-run)")]);
}

function startFilters(form) {
  const rows = [...document.querySelectorAll("[data-group] tbody tr")];
  const showAll = form.querySelector("button");

  function apply() {
    const { outcome, release, ...choices } = Object.fromEntries(new FormData(form));
    let cases = 0;
    for (const row of rows) {
      const has = ([name, value]) => !value || row.closest(`[data-${name}]`).dataset[name].split(" ").includes(value);
      const states = outcome || release ? statesOn(row, release).filter((s) => !outcome || s.classList.contains(outcome)) : [row];
      row.hidden = !states.length || !Object.entries(choices).every(has);
      if (!row.hidden) cases += states.reduce((sum, state) => sum + parseInt(state.textContent), 0);
    }
    for (const group of document.querySelectorAll("[data-group]")) {
      group.hidden = !group.querySelector("tbody tr:not([hidden])");
    }
    for (const head of release ? document.querySelectorAll(`th[data-release="${CSS.escape(release)}"]`) : []) {
      const box = head.closest(".scroll");
      box.scrollLeft = head.offsetLeft + head.offsetWidth - box.clientWidth;
    }
    const shown = rows.filter((row) => !row.hidden).length;
    const counted = release && form.dataset.rows === "operator" ? `${plural(cases, "test")} of ` : "";
    const paged = document.querySelector('[aria-label="Pages"]') ? " on this page" : "";
    form.querySelector("output").value = (shown ? counted + plural(shown, form.dataset.rows) : "Nothing matches") + paged;
    if (showAll) showAll.hidden = shown === rows.length;
  }

  for (const [name, value] of new URLSearchParams(location.search)) {
    const field = form.elements.namedItem(name);
    if (field) field.value = value;
  }
  form.hidden = false;
  form.addEventListener("input", () => {
    apply();
    rememberInUrl(form);
  });
  showAll?.addEventListener("click", () => {
    for (const field of form.querySelectorAll("[name]")) field.value = "";
    form.dispatchEvent(new Event("input"));
  });
  apply();
  const isFiltered = [...new FormData(form).values()].some(Boolean);
  if (isFiltered && !location.hash) form.scrollIntoView();
}

// A link may lead to a list that is folded.
function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.tagName === "DETAILS") target.open = true;
}

function showAge(time) {
  const days = Math.floor((Date.now() - Date.parse(time.dateTime)) / 864e5);
  time.append(` (${new Intl.RelativeTimeFormat("en", { numeric: "auto" }).format(-Math.max(0, days), "day")})`);
}

// Where the releases do not fit, start at the newest that was run.
for (const box of document.querySelectorAll(".scroll:has(.grid)")) {
  const ends = [...box.querySelectorAll("tbody tr:first-child td:has(a)")].map((cell) => cell.offsetLeft + cell.offsetWidth);
  box.scrollLeft = box.querySelector(".strip") ? Math.max(0, ...ends) - box.clientWidth : box.scrollWidth;
}
addEventListener("hashchange", openTarget);
openTarget();
document.querySelectorAll("form.filters").forEach(startFilters);
document.querySelectorAll("time[data-age]").forEach(showAge);
