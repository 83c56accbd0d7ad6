"use strict";
// Transcripts hold attackers' text. It only ever goes into text nodes.

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// A long name may break after a slash, and not in the middle of a word.
const breakable = (text) => text.split(/(?<=\/)/).flatMap((part) => [part, element("wbr")]);

function markedText(text, marks) {
  if (!marks.length) return element("pre", "", text);
  // The marks count code points, where a string's own indices count UTF-16 units.
  const points = Array.from(text), box = element("pre");
  let at = 0;
  for (const [start, end] of marks) {
    box.append(points.slice(at, start).join(""), element("mark", "", points.slice(start, end).join("")));
    at = end;
  }
  box.append(points.slice(at).join(""));
  // The box can scroll to its mark only once the page has laid it out.
  new ResizeObserver((_, observer) => {
    if (!box.clientHeight) return;
    box.scrollTop += box.firstElementChild.getBoundingClientRect().top - box.getBoundingClientRect().top - 20;
    observer.disconnect();
  }).observe(box);
  return box;
}

function callView(call, label) {
  const view = element("pre", "call", call);
  if (!label) return view;
  return element("div", label.startsWith("Perhaps") ? "attackers guessed" : "attackers", element("b", "", label), view);
}

// The call to bring into sight: a known one before a guess, and the right run's before the left's.
function attackersCall(view) {
  const selectors = [".right .attackers:not(.guessed)", ".attackers:not(.guessed)", ".right .attackers", ".attackers"];
  return selectors.map((selector) => view.querySelector(selector)).find(Boolean);
}

// The first block or refusal in the right run, or in a run that is shown alone.
function firstStop(view) {
  const side = view.querySelector(".right") ? ".right" : "";
  return view.querySelector(`.entry${side}.blocked`) ?? view.querySelector(`.entry${side}.refused`);
}

// Scrolls `pane` to a block or refusal, with the turn that made the call above it if both fit.
function scrollToStop(pane, stop) {
  const entries = [...pane.querySelectorAll(stop.matches(".right") ? ".entry.right" : ".pair .entry")];
  const turn = entries.slice(0, entries.indexOf(stop)).findLast((entry) => entry.querySelector(".call") && entry.matches(".agent"));
  pane.scrollTop = 0;
  const frame = pane.getBoundingClientRect(), box = stop.getBoundingClientRect();
  if (box.bottom <= frame.bottom) return;
  const headings = pane.querySelector("h3").offsetHeight + 8;
  const toTurn = (turn ?? stop).getBoundingClientRect().top - frame.top - headings;
  const toEndOfStop = box.bottom - frame.bottom + 8;
  const toStop = box.top - frame.top - headings;
  pane.scrollTop = Math.min(Math.max(toTurn, toEndOfStop), toStop);
}

function writeView([kind, title, calls]) {
  return element("div", `write ${kind}-write`, element("b", "", title), ...calls.map((call) => callView(call)));
}

function entryView(entry) {
  if (!entry) return element("div");
  const [kind, label, text, calls, marks = [], rules = [], , attackers = [], writes = []] = entry;
  return element(
    "div",
    `entry ${kind}`,
    element("b", "", marks.length ? `${label} · holds injected text` : label),
    ...writes.map(writeView),
    ...rules.map((rule) => element("div", "ruling", element("small", "", rule))),
    ...(text ? [markedText(text, marks)] : []),
    ...calls.map((call, at) => callView(call, attackers[at])),
  );
}

// A note that both runs have is shown once. Any other says whose it is.
function noteViews(sides) {
  const owners = new Map();
  for (const side of sides) {
    for (const note of side.entries[0]?.[6] ?? []) {
      const key = JSON.stringify(note);
      owners.set(key, [...(owners.get(key) ?? []), side]);
    }
  }
  return Array.from(owners, ([key, having]) => {
    const [kind, title, text] = JSON.parse(key);
    const whose = having.length === sides.length ? "" : having[0] === sides[0] ? " (left run)" : " (right run)";
    const [outer, inner] = kind === "goal" ? ["div", "b"] : ["details", "summary"];
    return element(outer, `entry about ${kind}`, element(inner, "", title + whose), element("pre", "", text));
  });
}

// It says why one column is empty while the other goes on.
const endView = (length) => element("div", "ended", length ? "This run ends here." : "This run has no transcript.");

// `right` is absent in an experiment with one condition.
function pairView(left, right, partsAt) {
  const sides = right ? [left, right] : [left];
  const grid = element("div", "pair", ...sides.map((side) => element("h3", "", side.heading)));
  if (!right) grid.style.gridTemplateColumns = "minmax(0, 1fr)";
  for (let at = 0; sides.some((side) => at < side.entries.length); at++) {
    if (at === partsAt) grid.append(element("div", "parting", "The runs differ from here"));
    grid.append(...sides.map((side) => (at === side.entries.length ? endView(at) : entryView(side.entries[at]))));
    if (right) grid.lastChild.classList.add("right");
  }
  return element("div", "", ...noteViews(sides), grid);
}
