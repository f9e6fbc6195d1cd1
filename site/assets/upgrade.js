// The upgrade view. Each package's data is a script that calls showUpgrades.
"use strict";

const FOLDED = ["stays", "untested"];
const form = document.getElementById("upgrade");
const loaded = new Map();
let wanted = new URLSearchParams(location.search);

function listItem([label, href, states, note]) {
  const [before, after] = states.map((state) => element("span", { className: "s " + state.replaceAll(" ", "-") }, state));
  const detail = before ? [element("small", {}, before, " to ", after, " " + note)] : note ? [element("small", {}, note)] : [];
  return element("li", {}, element("a", { href }, label), ...detail);
}

function show() {
  const data = loaded.get(form.elements.of.value);
  const from = form.elements.from.value, to = form.elements.to.value;
  const groups = data.pairs[`${from} ${to}`] ?? {};
  const counted = (id, words) => groups[id] ? element("a", { href: "#" + id }, `${groups[id].length} ${words}`) : `0 ${words}`;
  const more = Object.entries({ "perhaps-broke": "may break", worse: "worse by a measure", better: "better by a measure" })
    .flatMap(([id, words]) => groups[id] ? ["; ", counted(id, words)] : []);
  document.getElementById("verdict").replaceChildren(
    `From ${from} to ${to}: `, counted("broke", "break"), " and ", counted("fixed", "get fixed"), ...more, ".");
  document.getElementById("changes").replaceChildren(...Object.entries(groups).map(([id, numbers]) =>
    element("details", { className: "card", id, open: !FOLDED.includes(id) },
      element("summary", {}, data.titles[id] + " ", element("span", { className: "count" }, String(numbers.length))),
      element("ul", { className: "plain shifts" }, ...numbers.map((n) => listItem(data.items[n]))))));
}

function showUpgrades(key, data) {
  loaded.set(key, data);
  if (key !== form.elements.of.value) return;
  for (const name of ["from", "to"]) {
    form.elements[name].replaceChildren(...data.versions.map((version) => new Option(version)));
    form.elements[name].value = data.versions.includes(wanted.get(name)) ? wanted.get(name) : data.first[name];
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
