// The upgrade view. Each package's data is a script that calls showUpgrades.
"use strict";

const GROUPS = {
  broke: ["breaks", "Breaks"],
  fixed: ["fixed", "Gets fixed"],
  changed: ["changes", "Fails differently, or cannot tell"],
  "still broken": ["stays", "Stays broken"],
};

const form = document.getElementById("upgrade");
const loaded = new Map();
let wanted = new URLSearchParams(location.search);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function listItem([, label, href, before, after, note]) {
  const mark = (state) => element("span", { className: "s " + state.replace(" ", "-") }, state);
  return element("li", {},
    element("a", { href }, label),
    element("small", {}, mark(before), " to ", mark(after), " " + note));
}

function show() {
  const data = loaded.get(form.elements.of.value);
  const from = form.elements.from.value, to = form.elements.to.value;
  const [numbers, uncompared] = data.pairs[`${from} ${to}`] ?? [[], 0];
  const having = (effect) => numbers.map((n) => data.items[n]).filter((item) => item[0] === effect);
  document.getElementById("verdict").textContent =
    `From ${from} to ${to}: ${having("broke").length} break and ${having("fixed").length} get fixed.` +
    (uncompared ? ` Repros not tested on both: ${uncompared}.` : "");
  document.getElementById("changes").replaceChildren(
    ...Object.entries(GROUPS).filter(([effect]) => having(effect).length).map(([effect, [id, title]]) =>
      element("section", { className: "card", id },
        element("h2", {}, title + " ", element("span", { className: "count" }, String(having(effect).length))),
        element("ul", { className: "plain" }, ...having(effect).map(listItem)))));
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
