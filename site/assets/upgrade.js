// The upgrade view. Each package's data is a script that calls showUpgrades.
"use strict";

// The letters are written by matrix/report/site/release_pages.py.
const STATES = {
  p: "pass", b: "bug", f: "flaky", o: "other", u: "untestable", "-": "not run",
  W: "works", R: "wrong result", C: "crash", E: "error", U: "unsupported", N: "not tested",
};
const GOOD = "pW", BAD = "bfRCEU", SILENT = "u-N";
const TITLES = { breaks: "Breaks", fixed: "Gets fixed", changes: "Fails differently, or cannot tell", stays: "Stays broken" };

const form = document.getElementById("upgrade");
const loaded = new Map();
let wanted = new URLSearchParams(location.search);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function inSuite(data, repro) {
  return data.repros[repro][1].startsWith("operators/");
}

function kindOf(before, after) {
  if (SILENT.includes(before) || SILENT.includes(after)) return "unknown";
  if (GOOD.includes(before) && BAD.includes(after)) return "breaks";
  if ("UE".includes(before) && "RC".includes(after)) return "breaks"; // a refusal was the lesser evil
  if (BAD.includes(before) && GOOD.includes(after)) return "fixed";
  if (before !== after) return "changes";
  return "bf".includes(after) ? "stays" : "same";
}

function compare(data, from, to) {
  const groups = { breaks: new Map(), fixed: new Map(), changes: new Map(), stays: new Map() };
  const compared = new Map(), plain = new Set();
  const [low, high] = [Math.min(from, to), Math.max(from, to)];
  for (const [repro, name, others, states, causes] of data.rows) {
    const id = JSON.stringify([repro, name]), kind = kindOf(states[from], states[to]);
    if (!inSuite(data, repro)) plain.add(id);
    if (kind !== "unknown") compared.set(id, (compared.get(id) ?? 0) + 1);
    if (!groups[kind]) continue;
    const key = id + states[from] + states[to];
    if (!groups[kind].has(key)) groups[kind].set(key, { id, repro, name, states, pins: [], causes: new Set() });
    const item = groups[kind].get(key);
    item.pins.push(others);
    for (const [before, after, cause] of causes) {
      if (data.versions.indexOf(before) >= low && data.versions.indexOf(after) <= high) item.causes.add(cause);
    }
  }
  for (const item of Object.values(groups).flatMap((items) => [...items.values()])) {
    if (item.pins.length === compared.get(item.id)) item.pins = []; // the other pins do not matter
  }
  return { groups, uncompared: [...plain].filter((id) => !compared.has(id)).length };
}

function listItem(data, item, from, to) {
  const [repro, href] = data.repros[item.repro];
  const mark = (letter) => element("span", { className: "s " + STATES[letter].replace(" ", "-") }, STATES[letter]);
  const notes = [];
  if (item.causes.size) notes.push("caused by " + [...item.causes].join(", "));
  if (item.pins.some(Boolean)) notes.push("with " + item.pins.filter(Boolean).join(" or "));
  return element("li", {},
    element("a", { href }, item.name ? `${repro} (${item.name})` : repro),
    element("small", {}, mark(item.states[from]), " to ", mark(item.states[to]), " " + notes.join("; ")));
}

function show() {
  const data = loaded.get(form.elements.of.value);
  const from = form.elements.from.selectedIndex, to = form.elements.to.selectedIndex;
  const { groups, uncompared } = compare(data, from, to);
  document.getElementById("verdict").textContent =
    `From ${data.versions[from]} to ${data.versions[to]}: ${groups.breaks.size} break and ${groups.fixed.size} get fixed.` +
    (uncompared ? ` Repros not tested on both: ${uncompared}.` : "");
  document.getElementById("changes").replaceChildren(
    ...Object.entries(groups).filter(([, items]) => items.size).map(([kind, items]) =>
      element("section", { className: "card", id: kind },
        element("h2", {}, TITLES[kind] + " ", element("span", { className: "count" }, String(items.size))),
        element("ul", { className: "plain" },
          ...[...items.values()].sort((a, b) => inSuite(data, a.repro) - inSuite(data, b.repro)).map((item) => listItem(data, item, from, to))))));
}

function showUpgrades(key, data) {
  loaded.set(key, data);
  if (key !== form.elements.of.value) return;
  const series = (version) => version.split(".", 2).join(".");
  const newest = data.versions.at(-1);
  const fallback = { to: newest, from: data.versions.findLast((v) => series(v) !== series(newest)) ?? data.versions[0] };
  for (const name of ["from", "to"]) {
    form.elements[name].replaceChildren(...data.versions.map((version) => new Option(version)));
    form.elements[name].value = data.versions.includes(wanted.get(name)) ? wanted.get(name) : fallback[name];
  }
  show();
  rememberInUrl(form);
}

function choosePackage() {
  const key = form.elements.of.value;
  if (loaded.has(key)) showUpgrades(key, loaded.get(key));
  else document.head.append(element("script", { src: `data/upgrade-${key}.js` }));
}

if (form) {
  if ([...form.elements.of.options].some((option) => option.value === wanted.get("of"))) {
    form.elements.of.value = wanted.get("of");
  }
  form.hidden = false;
  form.addEventListener("change", (event) => {
    if (event.target.name === "of") {
      wanted = new URLSearchParams();
      choosePackage();
    } else {
      show();
      rememberInUrl(form);
    }
  });
  choosePackage();
}
