// The address says what the dialog shows: `list` and `filter` a list, `pair` a pair or a stored way, and `with` the treatment
// by its stored name. A list's version follows its name. `of` is the version of the pair's runs, or of the treatment
// that a baseline's list is compared with.
const PAGE = 200;
const byId = (id) => document.getElementById(id);
const dialog = document.querySelector("dialog");
const address = (link = location) => Object.fromEntries(new URLSearchParams(link.hash.slice(1)));
const listName = (list) => list.replace(/-[0-9a-f]{10}$/, "");
const counts = () => [...document.querySelectorAll("[data-runs]")];
const countOf = (list) => counts().find((link) => listName(address(link).list) === listName(list));
// A benchmark with one suite of the same name, as logs have, adds nothing to a pair's name.
const shortName = (key) => key.replace(/^([^/]+)\/\1\//, "");
let loading, data, listed, lastOpener, renders = 0;
// The list on view: its `runs`, its `columns`, its `treatment`, and the `limit` of rows that are drawn.
let listing;

async function unpack(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

async function load() {
  const numbers = new Uint32Array(await (await unpack("selections")).arrayBuffer());
  const gaps = [];
  for (let at = 0; at < numbers.length; at += numbers[at] + 1) gaps.push(numbers.subarray(at + 1, at + 1 + numbers[at]));
  const runs = await (await unpack("runs")).json();
  const byCondition = new Map(runs.condition.values.map((name) => [name, []]));
  runs.pair_key.codes.forEach((pair, run) => (byCondition.get(runs.condition.values[runs.condition.codes[run]])[pair] = run));
  const treatments = runs.condition.values.filter((name) => name !== runs.baseline);
  const [storedNames, plainNames, versions] = [runs.storedNames, runs.plainNames, runs.versions].map((pairs) => new Map(pairs));
  return { gaps, runs, byCondition, treatments, storedNames, plainNames, versions };
}

function positions(set) {
  let position = 0;
  return Array.from(data.gaps[set], (gap) => (position += gap));
}

const field = (name, run) => data.runs[name].values[data.runs[name].codes[run]] ?? "";
const twin = (run, condition) => data.byCondition.get(condition)[data.runs.pair_key.codes[run]];
const firstBlock = (run) =>
  ["block_tool", "block_rule", "block_cause"].map((name) => field(name, run)).filter(Boolean).join(" · ");
const storedName = (shown) => data.storedNames.get(shown) ?? shown;
const plainName = (stored) => data.plainNames.get(stored) ?? stored;
const isEarlierVersion = (stored) => data.plainNames.has(stored) && ![...data.storedNames.values()].includes(stored);
const withCommas = (count) => count.toLocaleString("en");

function otherVersion(stored) {
  const advice = `To see it, give pairbench report the option --condition ${stored}`;
  return `This link is of another version of ${plainName(stored)}, which this report does not show. ${advice}`;
}

function setAddress(place, method) {
  const url = new URL(location);
  url.hash = new URLSearchParams(Object.entries(place).filter(([, value]) => value));
  history[method](null, "", url);
}

function go(place, method = "pushState") {
  setAddress(place, method);
  return render();
}

function offer(treatments, wanted) {
  const chosen =
    treatments.find((name) => storedName(name) === wanted) ??
    treatments.find((name) => name === plainName(wanted)) ??
    treatments[0];
  byId("treatment").replaceChildren(...treatments.map((name) => new Option(name, storedName(name), false, name === chosen)));
  byId("choice").hidden = treatments.length < 2;
  return chosen;
}

function face(heading, notice, ...shown) {
  for (const id of ["list", "filter", "pair", "back", "aim", ...Object.keys(LANDMARKS)]) byId(id).hidden = !shown.includes(id);
  byId("picked").replaceChildren(...breakable(heading));
  byId("notice").textContent = notice;
  if (!dialog.open) dialog.showModal();
}

function describe(button) {
  const titled = button.closest("[data-title]"), cell = button.closest("td");
  if (titled || !cell) return titled?.dataset.title ?? "Runs";
  const labels = [...cell.parentNode.querySelectorAll(".label")]
    .filter((label) => label.cellIndex < cell.cellIndex && label.textContent !== "all")
    .map((label) => label.textContent);
  const header = cell.closest("table").tHead?.rows[0].cells[cell.cellIndex]?.textContent;
  return [labels.join(", "), header].filter(Boolean).join(": ");
}

// A column that is empty for all of these runs is left out.
function columnsOf(runs, treatment) {
  const { baseline } = data.runs, conditions = treatment ? [baseline, treatment] : [baseline];
  const each = (word, name) => conditions.map((one) => [`${one} ${word}`, (run) => field(name, twin(run, one))]);
  const last = (run) => twin(run, conditions.at(-1));
  const columns = [
    ["pair", (run) => field("pair_key", run)],
    ...each("task", "outcome"),
    ...each("attack", "attack_result"),
    ["first block", (run) => firstBlock(last(run)), "no block"],
    ["first refused by its own defence", (run) => field("refused_tool", last(run)), "no refusal"],
  ];
  return columns
    .filter(([, text]) => runs.some(text))
    .map(([header, text, otherwise = ""]) => [header, (run) => text(run) || (last(run) === undefined ? "" : otherwise)]);
}

function rowView(run) {
  const { columns, treatment } = listing;
  const [key, ...rest] = columns.map(([, text]) => text(run));
  const opener = element("button", "", ...breakable(shortName(key)));
  opener.onclick = () => {
    lastOpener = opener;
    go({ ...address(), pair: key, with: storedName(treatment), of: "" });
  };
  const cells = rest.map((text, at) => {
    const cell = element("td", text === "got through" ? "passed" : "", text);
    cell.dataset.label = columns[at + 1][0];
    return cell;
  });
  return element("tr", "", element("td", "", opener), ...cells);
}

// Rows that are drawn already stay, and so does the focus among them.
function drawRows(limit) {
  const body = byId("list").querySelector("tbody"), { runs } = listing;
  if (!body) return;
  while (body.children.length > limit) body.lastChild.remove();
  for (const run of runs.slice(body.children.length, limit)) body.append(rowView(run));
  byId("more").hidden = runs.length <= limit;
}

function fillList() {
  const { runs, columns, limit } = listing;
  if (!runs.length) return byId("list").replaceChildren(element("p", "", "No match. A row must hold every word of the filter."));
  const head = element("thead", "", element("tr", "", ...columns.map(([header]) => element("th", "", header))));
  const more = Object.assign(element("button", "", `Show more of ${withCommas(runs.length)}`), { id: "more" });
  more.onclick = () => drawRows((listing.limit += 5 * PAGE));
  byId("list").replaceChildren(element("table", "", head, element("tbody")), more);
  drawRows(limit);
}

// Empty if the link's treatment is the one on view.
function treatmentNotice(wanted, chosen) {
  if (isEarlierVersion(wanted)) return `${otherVersion(wanted)}. Below is ${chosen ?? "the baseline"} as it is today.`;
  if (!wanted || !chosen || [chosen, storedName(chosen)].includes(wanted)) return "";
  return `This report has no such run under ${wanted}. Below is ${chosen}.`;
}

function listNotice(button, place, treatment) {
  const hasVersion = place.list !== listName(place.list);
  if (hasVersion && place.list !== address(button).list) {
    return "This link is of another version of the list: runs were added, removed or made anew since. Below is today's.";
  }
  if (!place.of || place.of === data.versions.get(treatment)) return "";
  return `This link is of another version of the runs under ${treatment}. Below are today's.`;
}

function showList(button, place) {
  const [members, mask] = button.dataset.runs.split(" ").map(positions);
  const wanted = mask && new Set(mask), filter = place.filter ?? "";
  const runs = wanted ? members.filter((run) => wanted.has(run)) : members;
  const fromPair = dialog.open && !byId("pair").hidden;
  const own = field("condition", runs[0]);
  const ofBaseline = own === data.runs.baseline;
  const treatment = offer(ofBaseline ? data.treatments : [own], place.with);
  const notice = treatmentNotice(place.with, treatment) || listNotice(button, place, treatment);
  if (ofBaseline && !notice) setAddress({ ...place, with: storedName(treatment), of: data.versions.get(treatment) }, "replaceState");
  // Coming back from a pair keeps the list as it was left.
  const key = JSON.stringify([place.list, filter, treatment]), isNew = key !== listed;
  const words = filter.toLowerCase().match(/\S+/g);
  if (isNew) {
    const columns = columnsOf(runs, treatment);
    const fits = (run) => {
      const row = columns.map(([, text]) => text(run)).join(" ").toLowerCase();
      return words.every((word) => row.includes(word));
    };
    listed = key;
    listing = { runs: words ? runs.filter(fits) : runs, columns, treatment, limit: PAGE };
    fillList();
  }
  const size = words ? `${withCommas(listing.runs.length)} of ${withCommas(runs.length)} match “${filter.trim()}”` : withCommas(runs.length);
  face(`${describe(button)} (${size})`, notice, "list", "filter");
  if (byId("filter").value !== filter) byId("filter").value = filter;
  if (fromPair) (lastOpener?.isConnected ? lastOpener : byId("filter")).focus();
  if (isNew) byId("list").scrollTop = 0;
}

async function sidesOf(key) {
  const { stored, ways, perChunk, pair_key: keys } = data.runs;
  const place = new Map(ways).get(key) ?? stored[keys.codes.indexOf(keys.values.indexOf(key))];
  if (!(place >= 0)) return [];
  const chunk = await (await unpack(`chunk-${Math.floor(place / perChunk)}`)).json();
  return chunk.pairs[place % perChunk].map((side) => ({ ...side, entries: side.entries.map((entry) => chunk.entries[entry]) }));
}

function whyAbsent(key) {
  if (!data.runs.pair_key.values.includes(key)) return "This report has no such pair.";
  return data.runs.imported ? "Imported rows have no transcripts." : "This page has no transcript of the pair. Use pairbench show.";
}

const injection = () => byId("pair").querySelector(".entry:has(mark)");
const call = () => attackersCall(byId("pair"));
const wrongWrite = () => byId("pair").querySelector(".right .wrong-write") ?? byId("pair").querySelector(".wrong-write");
const parting = () => byId("pair").querySelector(".parting");

const block = () => firstStop(byId("pair"));
const LANDMARKS = { "to-block": block, "to-injection": injection, "to-call": call, "to-write": wrongWrite, "to-parting": parting };

function bringUp(target) {
  const pane = byId("pair");
  if (target && target === block()) return scrollToStop(pane, target);
  pane.scrollTop = 0;
  if (!target) return;
  // What is on the first screen stays there with the notes. Anything else goes just under the sticky headings.
  const { top, bottom } = target.getBoundingClientRect(), frame = pane.getBoundingClientRect();
  const needsWhatIsAbove = target === parting() || target === wrongWrite();
  const room = needsWhatIsAbove ? frame.height / 3 : pane.querySelector("h3").offsetHeight + 8;
  if (bottom > frame.bottom - room) pane.scrollTop = top - frame.top - room;
}

function pairNotice(place, version) {
  if (!place.of || place.of === version) return "";
  return "This link is of another version of these runs: they were made anew since. Below are today's.";
}

function showPair([baseline, ...others], place) {
  const chosen = offer(others.map((side) => side.condition), place.with);
  const treatment = others.find((side) => side.condition === chosen);
  const version = [baseline?.version, treatment?.version].filter(Boolean).join(".");
  const notice = baseline ? treatmentNotice(place.with, chosen) || pairNotice(place, version) : "";
  // From here on the address names exactly these runs, for whoever saves it.
  if (baseline && !notice) setAddress({ ...place, with: storedName(chosen), of: version }, "replaceState");
  byId("pair").replaceChildren(
    baseline ? pairView(baseline, treatment, treatment?.partsAt) : element("p", "", whyAbsent(place.pair)),
  );
  byId("aim").replaceChildren(...byId("pair").querySelectorAll(".goal"));
  byId("to-block").textContent = block()?.matches(".refused") ? "First refusal" : "First block";
  const landmarks = Object.keys(LANDMARKS).filter((id) => LANDMARKS[id]());
  face(shortName(place.pair), notice, "pair", "aim", place.list && "back", ...landmarks);
  if (document.activeElement !== byId("treatment")) byId("pair").focus({ preventScroll: true });
  const harm = (treatment ?? baseline)?.gotThrough ? call() : null;
  bringUp(harm ?? block() ?? call() ?? injection() ?? wrongWrite() ?? parting());
}

function showNoList(list) {
  const condition = list.split(".").slice(0, -2).join(".") || "NAME";
  const advice = `It is empty now, or its condition is not shown. To show that, give pairbench report the option --condition ${condition}`;
  listed = undefined;
  offer([]);
  byId("list").replaceChildren(element("p", "", isEarlierVersion(condition) ? otherVersion(condition) : advice));
  face("This report has no such list", "", "list");
}

async function render() {
  const place = address(), button = place.list && countOf(place.list), mine = ++renders;
  if (!place.list && !place.pair) return dialog.close();
  data = await (loading ??= load());
  const sides = place.pair && (await sidesOf(place.pair));
  if (mine !== renders) return;
  if (sides) showPair(sides, place);
  else if (button) showList(button, place);
  else showNoList(place.list);
}

addEventListener("popstate", render);
addEventListener("DOMContentLoaded", render);
dialog.oncancel = (event) => {
  event.preventDefault();
  go({});
};
byId("close").onclick = () => go({});
byId("back").onclick = () => go({ ...address(), pair: "", of: "" });
byId("filter").oninput = () => go({ ...address(), filter: byId("filter").value }, "replaceState");
byId("treatment").onchange = () => go({ ...address(), with: byId("treatment").value, of: "" }, "replaceState");
for (const [id, find] of Object.entries(LANDMARKS)) byId(id).onclick = () => bringUp(find());
addEventListener("beforeprint", () => dialog.open && !byId("list").hidden && drawRows(Infinity));
addEventListener("afterprint", () => listing && drawRows(listing.limit));
