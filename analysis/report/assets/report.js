const PAGE = 200;
const byId = (id) => document.getElementById(id);
const dialog = document.querySelector("dialog");
let data, chosen, title;

async function unpack(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

async function load() {
  const numbers = new Uint32Array(await (await unpack("selections")).arrayBuffer());
  const gaps = [];
  for (let at = 0; at < numbers.length; at += numbers[at] + 1) gaps.push(numbers.subarray(at + 1, at + 1 + numbers[at]));
  return { gaps, runs: await (await unpack("runs")).json() };
}

function positions(set) {
  let position = 0;
  return Array.from(data.gaps[set], (gap) => (position += gap));
}

const field = (name, run) => data.runs[name].values[data.runs[name].codes[run]];
const firstBlock = (run) =>
  ["block_tool", "block_rule", "block_cause"].map((name) => field(name, run)).filter(Boolean).join(" · ");
const cells = (run) => [field("pair_key", run), field("base_outcome", run), field("outcome", run), firstBlock(run)];

function face(isList, heading) {
  for (const id of ["list", "filter"]) byId(id).hidden = !isList;
  for (const id of ["pair", "back"]) byId(id).hidden = isList;
  byId("picked").textContent = heading;
}

function showList(limit = PAGE) {
  const word = byId("filter").value.toLowerCase();
  const runs = word ? chosen.filter((run) => cells(run).join(" ").toLowerCase().includes(word)) : chosen;
  const headers = ["pair", data.runs.baseline, field("condition", chosen[0]), "first block"];
  const rows = runs.slice(0, limit).map((run) => {
    const [key, ...rest] = cells(run);
    const opener = element("button", "", key);
    opener.onclick = () => showPair(run);
    return element("tr", "", ...[opener, ...rest].map((content) => element("td", "", content)));
  });
  const head = element("thead", "", element("tr", "", ...headers.map((text) => element("th", "", text))));
  byId("list").replaceChildren(element("table", "", head, element("tbody", "", ...rows)));
  if (runs.length > limit) {
    const more = element("button", "", `Show more of ${runs.length.toLocaleString("en")}`);
    more.id = "more";
    more.onclick = () => showList(limit + 5 * PAGE);
    byId("list").append(more);
  }
  face(true, title);
}

async function showPair(run) {
  const place = data.runs.stored[run];
  const chunk = place < 0 ? null : await (await unpack(`chunk-${Math.floor(place / data.runs.perChunk)}`)).json();
  const stored = chunk ? chunk.pairs[place % data.runs.perChunk] : [];
  const sides = stored.map((side) => ({ ...side, entries: side.entries.map((entry) => chunk.entries[entry]) }));
  const treatment = sides.slice(1).find((side) => side.condition === field("condition", run)) ?? sides[1] ?? sides[0];
  const absent = "This page has no transcript of the pair. Imported rows have none; for others, use pairbench show.";
  byId("pair").replaceChildren(treatment ? pairView(sides[0], treatment, treatment.partsAt) : element("p", "", absent));
  face(false, field("pair_key", run));
  byId("pair").querySelector(".parting")?.scrollIntoView({ block: "center" });
}

function describe(cell) {
  if (cell.dataset.title) return cell.dataset.title;
  const labels = [...cell.parentNode.querySelectorAll(".label")]
    .filter((label) => label.cellIndex < cell.cellIndex)
    .map((label) => label.textContent);
  const header = cell.closest("table").tHead.rows[0].cells[cell.cellIndex].textContent;
  return `${labels.filter((label) => label !== "all").join(", ")}: ${header}`;
}

document.querySelector("main").addEventListener("click", async ({ target }) => {
  if (!target.dataset.runs) return;
  data ??= await load();
  const [members, mask] = target.dataset.runs.split(" ").map(positions);
  const wanted = mask && new Set(mask);
  chosen = wanted ? members.filter((run) => wanted.has(run)) : members;
  title = `${describe(target.parentNode)} (${chosen.length.toLocaleString("en")})`;
  byId("filter").value = "";
  showList();
  dialog.showModal();
  byId("list").scrollTop = 0;
});
byId("filter").oninput = () => showList();
byId("back").onclick = () => face(true, title);
byId("close").onclick = () => dialog.close();
