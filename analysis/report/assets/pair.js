"use strict";
// Transcripts hold attackers' text. It only ever goes into text nodes.

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function entryView(entry) {
  if (!entry) return element("div");
  const [kind, label, text, calls] = entry;
  const parts = calls.map((call) => element("pre", "call", call));
  if (text) parts.unshift(element("pre", "", text));
  return element("div", `entry ${kind}`, element("b", "", label), ...parts);
}

function pairView(left, right, partsAt) {
  const view = element("div", "pair", element("h3", "", left.heading), element("h3", "", right.heading));
  for (let at = 0; at < Math.max(left.entries.length, right.entries.length); at++) {
    if (at === partsAt) view.append(element("div", "parting", "The runs part here"));
    view.append(entryView(left.entries[at]), entryView(right.entries[at]));
  }
  return view;
}
