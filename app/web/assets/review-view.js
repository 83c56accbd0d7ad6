// Draws the Review page from the state in review.js.
const spoken = (name) => name.replaceAll("_", " ");
let drawnLists;

function drawRun(pair) {
  const twin = byId("twin");
  byId("desk").hidden = false;
  byId("run-title").replaceChildren(...breakable(pair.title));
  const [, , asked] = pair.sides[1].entries.find(([kind]) => kind === "user") ?? [];
  byId("asked").replaceChildren(...(asked ? [element("b", "", "Task: "), asked] : []));
  byId("blocked-call").textContent = pair.call;
  byId("why").textContent = pair.why;
  byId("explanation").replaceChildren(...pair.explanation.map(explanationView));
  draw();
  announce(isDone ? doneWords() : `${spoken(onView.group)}, ${byId("place").textContent}: ${pair.call}`);
  twin.replaceChildren(pairView(...pair.sides, pair.parts_at));
  twin.scrollTop = 0;
  const stop = firstStop(twin);
  if (stop) scrollToStop(twin, stop);
}

function draw() {
  const { verdict, note } = me.stored(onView.key), runs = me.queues[onView.group] ?? [];
  const at = runs.findIndex((run) => run.run_key === onView.key);
  const done = runs.every((run) => run.verdict) ? "This group is done. " : "";
  write(byId("place"), at < 0 ? "No longer in this group" : `${done}${at + 1} of ${runs.length}`);
  for (const id of ["run-title", "place", "decision", "judging", "twin"]) byId(id).hidden = isDone;
  byId("all-done").hidden = !isDone;
  write(byId("all-done"), doneWords());
  byId("previous").disabled = !destination(-1);
  byId("next").disabled = !destination(1);
  byId("withdraw").disabled = !verdict;
  for (const button of byId("verdicts").children) button.ariaPressed = String(button.value === verdict);
  const text = me.drafts.get(onView.key) ?? note ?? "";
  if (noteField.value !== text) noteField.value = text;
  write(byId("saved"), savedWords(verdict));
  const lists = JSON.stringify([me.queues, onView.group, isDone]);
  if (lists !== drawnLists) drawLists();
  drawnLists = lists;
}

function doneWords() {
  if (me.nextToJudge()) return "More runs need your verdict. Press → to go on.";
  return "Every blocked run has your verdict. Press ← to see the last one again.";
}

function savedWords(verdict) {
  const elsewhere = [...me.drafts.keys()].filter((key) => key !== onView.key).length;
  return [
    verdict ? `Saved for ${me.name}: ${spoken(verdict)}.` : verdict === null ? "Withdrawn." : "No verdict yet.",
    me.drafts.has(onView.key) ? `The note is not saved until you ${verdict ? "press Enter" : "give one"}.` : "",
    elsewhere ? `Unsaved notes on other runs: ${elsewhere}.` : "",
  ].join(" ");
}

function drawLists() {
  const link = (words, target) => Object.assign(element("button", "", words), { onclick: () => goTo(target()) });
  const groups = Object.entries(me.queues).map(([group, runs]) => {
    const progress = element("span", "progress", `${runs.filter((run) => run.verdict).length} of ${runs.length}`);
    const words = element("span", "", `${spoken(group)} · `, progress);
    return Object.assign(link(words, () => me.firstToJudge(group)), { ariaPressed: String(!isDone && group === onView.group) });
  });
  const judged = Object.entries(me.queues).flatMap(([group, runs]) =>
    runs.filter((run) => "verdict" in run).map(({ run_key: key, verdict, note }) =>
      element("li", "", link(key, () => ({ group, key })), element("b", "", ` ${spoken(verdict ?? "withdrawn")} `), note),
    ),
  );
  byId("groups").replaceChildren(...groups);
  byId("judged-runs").replaceChildren(...judged);
}
