// Search and filters, with their state in the URL, and the age of the data. Pages read without it.
"use strict";

function rememberInUrl(form) {
  const chosen = [...new FormData(form)].filter(([, value]) => value);
  const query = new URLSearchParams(chosen).toString();
  history.replaceState(null, "", location.pathname + (query && "?" + query) + location.hash);
}

function startFilters(form) {
  const rows = [...document.querySelectorAll("[data-group] tbody tr")];
  const texts = rows.map((row) => `${row.cells[0].textContent} ${row.dataset.text ?? ""}`.toLowerCase());

  function apply() {
    const { q, ...choices } = Object.fromEntries(new FormData(form));
    const words = q.toLowerCase().split(/\s+/);
    const has = (row) => ([name, value]) => !value || row.dataset[name].split(" ").includes(value);
    rows.forEach((row, n) => {
      row.hidden = !(words.every((word) => texts[n].includes(word)) && Object.entries(choices).every(has(row)));
    });
    for (const group of document.querySelectorAll("[data-group]")) {
      group.hidden = !group.querySelector("tbody tr:not([hidden])");
    }
    const shown = rows.filter((row) => !row.hidden).length;
    const paged = document.querySelector('[aria-label="Pages"]') ? " on this page" : "";
    form.querySelector("output").value = (shown ? `${shown} of ${rows.length} rows` : "Nothing matches") + paged;
  }

  for (const [name, value] of new URLSearchParams(location.search)) {
    const field = form.elements.namedItem(name);
    if (field) field.value = value;
  }
  form.hidden = false;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    apply();
    rememberInUrl(form);
  });
  apply();
}

function showAge(time) {
  const days = Math.floor((Date.now() - Date.parse(time.dateTime)) / 864e5);
  time.append(` (${new Intl.RelativeTimeFormat("en", { numeric: "auto" }).format(-Math.max(0, days), "day")})`);
}

document.querySelectorAll("form.filters").forEach(startFilters);
// Where the releases do not fit, as on a phone, start at the newest.
document.querySelectorAll(".scroll:has(.grid)").forEach((box) => (box.scrollLeft = box.scrollWidth));
document.querySelectorAll("time[data-age]").forEach(showAge);
