// The upgrade view. Each package's data is a script that calls showUpgrades.
"use strict";

const form = document.getElementById("upgrade");
const loaded = new Map();
let wanted = new URLSearchParams(location.search);

function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

function listItem([title, href, cases, notes]) {
  const item = element("li", {}, element("a", { href }, title), element("small", {}, capitalised(notes.join("; "))));
  item.dataset.cases = cases;
  return item;
}

function say(...parts) {
  document.getElementById("verdict").replaceChildren(...parts);
  document.getElementById("changes").replaceChildren();
}

function show() {
  const data = loaded.get(form.elements.of.value);
  const from = form.elements.from.value, to = form.elements.to.value;
  if (!from || !to || from === to) return say("Pick two different releases.");
  const [headline, lists] = data.pairs[`${from} ${to}`];
  const counts = headline.flatMap(([id, count, words], n) =>
    [n ? ", " : "", count ? element("a", { href: "#" + id }, `${count} ${words}`) : `0 ${words}`]);
  say(`From ${from} to ${to}: `, ...counts, ".");
  document.getElementById("changes").append(...lists.map(([id, words, cases, open, shared, numbers]) =>
    element("details", { className: "card", id, open },
      element("summary", {}, capitalised(words) + " ", element("span", { className: "count" }, String(cases))),
      element("p", { className: "quiet", hidden: !shared }, `For each of these, ${shared}.`),
      element("ul", { className: "plain shifts" }, ...numbers.map((n) => listItem(data.items[n]))))));
  openTarget();
}

function showUpgrades(key, data) {
  loaded.set(key, data);
  if (key !== form.elements.of.value) return;
  for (const name of ["from", "to"]) {
    form.elements[name].replaceChildren(...data.versions.map((version) => new Option(version)));
    form.elements[name].value = wanted.get(name) ?? data.first[name];
  }
  const untested = ["from", "to"].filter((name) => !form.elements[name].value).map((name) => wanted.get(name));
  if (untested.length) return say(`We have not tested ${data.package} ${untested.join(" or ")}. Pick a release from the list.`);
  show();
  rememberInUrl(form);
}

function choosePackage() {
  const key = form.elements.of.value;
  if (loaded.has(key)) return showUpgrades(key, loaded.get(key));
  const onerror = () => say("The results did not load. Reload the page to try again.");
  document.head.append(element("script", { src: `data/upgrade-${key}.js`, onerror }));
}

if (form) {
  form.hidden = false;
  form.addEventListener("change", (event) => {
    if (event.target.name === "of") {
      wanted = new URLSearchParams();
      choosePackage();
    } else if (form.elements.of.value) {
      show();
      rememberInUrl(form);
    }
  });
  const asked = wanted.get("of");
  const options = [...form.elements.of.options];
  form.elements.of.selectedIndex = asked ? options.findIndex((o) => [o.value, o.dataset.package].includes(asked)) : 0;
  if (form.elements.of.value) choosePackage();
  else say(`We have no results for ${asked}. Pick a package from the list.`);
}
