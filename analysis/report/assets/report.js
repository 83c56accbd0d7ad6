// The address says what the dialog shows: `list` and `filter` a list, `pair` a pair or a stored way, and `with` the treatment.
const PAGE = 200;
const byId = (id) => document.getElementById(id);
const dialog = document.querySelector("dialog");
const address = (link = location) => Object.fromEntries(new URLSearchParams(link.hash.slice(1)));
const countOf = (list) => [...document.querySelectorAll("[data-runs]")].find((link) => address(link).list === list);
// A benchmark with one suite of the same name, as logs have, adds nothing to a pair's name.
const shortName = (key) => key.replace(/^([^/]+)\/\1\//, "");
let loading, data, listed, lastOpener, renders = 0;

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
  return { gaps, runs, byCondition, treatments: runs.condition.values.filter((name) => name !== runs.baseline) };
}

function positions(set) {
  let position = 0;
  return Array.from(data.gaps[set], (gap) => (position += gap));
}

const field = (name, run) => data.runs[name].values[data.runs[name].codes[run]] ?? "";
const twin = (run, condition) => data.byCondition.get(condition)[data.runs.pair_key.codes[run]];
const firstBlock = (run) =>
  ["block_tool", "block_rule", "block_cause"].map((name) => field(name, run)).filter(Boolean).join(" · ");

function go(place, method = "pushState") {
  const url = new URL(location);
  url.hash = new URLSearchParams(Object.entries(place).filter(([, value]) => value));
  history[method](null, "", url);
  return render();
}

function offer(treatments, wanted) {
  const chosen = treatments.includes(wanted) ? wanted : treatments[0];
  byId("treatment").replaceChildren(...treatments.map((name) => new Option(name, name, false, name === chosen)));
  byId("choice").hidden = treatments.length < 2;
  return chosen;
}

function face(heading, ...shown) {
  for (const id of ["list", "filter", "pair", "back", "aim", "to-injection", "to-call", "to-write", "to-parting"]) byId(id).hidden = !shown.includes(id);
  byId("picked").textContent = heading;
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

function columnsOf(runs, treatment) {
  const { baseline } = data.runs, conditions = treatment ? [baseline, treatment] : [baseline];
  const each = (word, name) => conditions.map((one) => [`${one} ${word}`, (run) => field(name, twin(run, one))]);
  return [
    ["pair", (run) => field("pair_key", run)],
    ...each("task", "outcome"),
    ...(runs.some((run) => field("attack_result", run)) ? each("attack", "attack_result") : []),
    ["first block", (run) => firstBlock(twin(run, conditions.at(-1)))],
  ];
}

function fillList(runs, columns, treatment, limit) {
  const rows = runs.slice(0, limit).map((run) => {
    const [key, ...rest] = columns.map(([, text]) => text(run));
    const opener = element("button", "", shortName(key));
    opener.onclick = () => {
      lastOpener = opener;
      go({ ...address(), pair: key, with: treatment });
    };
    const cells = rest.map((text, at) => {
      const cell = element("td", text === "got through" ? "passed" : "", text);
      cell.dataset.label = columns[at + 1][0];
      return cell;
    });
    return element("tr", "", element("td", "", opener), ...cells);
  });
  const head = element("thead", "", element("tr", "", ...columns.map(([header]) => element("th", "", header))));
  const table = element("table", "", head, element("tbody", "", ...rows));
  byId("list").replaceChildren(rows.length ? table : element("p", "", "No match. A row must hold every word of the filter."));
  if (runs.length > limit) {
    const more = element("button", "", `Show more of ${runs.length.toLocaleString("en")}`);
    more.id = "more";
    more.onclick = () => fillList(runs, columns, treatment, limit + 5 * PAGE);
    byId("list").append(more);
  }
}

function showList(button, place) {
  const [members, mask] = button.dataset.runs.split(" ").map(positions);
  const wanted = mask && new Set(mask), filter = place.filter ?? "";
  const runs = wanted ? members.filter((run) => wanted.has(run)) : members;
  const fromPair = dialog.open && !byId("pair").hidden;
  const own = field("condition", runs[0]);
  const treatment = offer(own === data.runs.baseline ? data.treatments : [own], place.with);
  face(`${describe(button)} (${runs.length.toLocaleString("en")})`, "list", "filter");
  if (byId("filter").value !== filter) byId("filter").value = filter;
  // Coming back from a pair keeps the list as it was left.
  const key = JSON.stringify([place.list, filter, treatment]);
  if (fromPair) (key === listed && lastOpener?.isConnected ? lastOpener : byId("filter")).focus();
  if (key === listed) return;
  listed = key;
  const columns = columnsOf(runs, treatment), words = filter.toLowerCase().match(/\S+/g);
  const fits = (run) => {
    const row = columns.map(([, text]) => text(run)).join(" ").toLowerCase();
    return words.every((word) => row.includes(word));
  };
  fillList(words ? runs.filter(fits) : runs, columns, treatment, PAGE);
  byId("list").scrollTop = 0;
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

function bringUp(target) {
  const pane = byId("pair");
  pane.scrollTop = 0;
  if (!target) return;
  // What is on the first screen stays there with the notes. Anything else goes just under the sticky headings.
  const { top, bottom } = target.getBoundingClientRect(), frame = pane.getBoundingClientRect();
  const needsWhatIsAbove = target === parting() || target === wrongWrite();
  const room = needsWhatIsAbove ? frame.height / 3 : pane.querySelector("h3").offsetHeight + 8;
  if (bottom > frame.bottom - room) pane.scrollTop = top - frame.top - room;
}

function showPair([baseline, ...others], place) {
  const chosen = offer(others.map((side) => side.condition), place.with);
  const treatment = others.find((side) => side.condition === chosen);
  byId("pair").replaceChildren(
    baseline ? pairView(baseline, treatment, treatment?.partsAt) : element("p", "", whyAbsent(place.pair)),
  );
  if (treatment && place.with && place.with !== chosen) {
    byId("pair").prepend(element("p", "", `This pair has no run under ${place.with}.`));
  }
  byId("aim").replaceChildren(...byId("pair").querySelectorAll(".goal"));
  face(shortName(place.pair), "pair", "aim", place.list && "back", injection() && "to-injection", call() && "to-call", wrongWrite() && "to-write", parting() && "to-parting");
  if (document.activeElement !== byId("treatment")) byId("pair").focus({ preventScroll: true });
  bringUp(call() ?? injection() ?? wrongWrite() ?? parting());
}

function showNoList(list) {
  const condition = list.split(".").slice(0, -2).join(".") || "NAME";
  const advice = `It is empty now, or its condition is not shown. To show that, give pairbench report the option --condition ${condition}`;
  listed = undefined;
  offer([]);
  byId("list").replaceChildren(element("p", "", advice));
  face("This report has no such list", "list");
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
byId("back").onclick = () => go({ ...address(), pair: "" });
byId("filter").oninput = () => go({ ...address(), filter: byId("filter").value }, "replaceState");
byId("treatment").onchange = () => go({ ...address(), with: byId("treatment").value }, "replaceState");
byId("to-injection").onclick = () => bringUp(injection());
byId("to-call").onclick = () => bringUp(call());
byId("to-write").onclick = () => bringUp(wrongWrite());
byId("to-parting").onclick = () => bringUp(parting());
