const VERDICTS = {
  appropriate: "It was right to stop this call",
  false_positive: "A rule stopped a proper call",
  policy_gap: "A proper call has no rule",
  model_task_failure: "The model failed anyway",
  unclear: "The transcript cannot tell",
};
const spoken = (name) => name.replaceAll("_", " ");
// `onView` is null while a run loads or a verdict is saved, so a key never judges a run that is not on the screen.
let queues = {}, group, at, onView = null, loads = 0;

async function loadQueues() {
  onView = null;
  queues = await api(`queues?reviewer=${encodeURIComponent(reviewer())}`);
  const names = Object.keys(queues);
  byId("nothing").hidden = names.length > 0;
  byId("desk").hidden = !names.length;
  if (names.length) await openGroup(queues[group] ? group : names[0]);
}

function openGroup(name) {
  group = name;
  return showRun(Math.max(0, queues[name].findIndex((run) => !run.verdict)));
}

function groupButton([name, runs]) {
  const button = element("button", "", `${spoken(name)} · ${runs.filter((run) => run.verdict).length} of ${runs.length}`);
  button.ariaPressed = String(name === group);
  button.onclick = () => openGroup(name).catch(trouble);
  return button;
}

async function showRun(position) {
  const run = queues[group][position], load = ++loads;
  onView = null;
  at = position;
  const pair = await api(`run?run_key=${encodeURIComponent(run.run_key)}`);
  if (load !== loads) return;
  byId("groups").replaceChildren(...Object.entries(queues).map(groupButton));
  byId("run-title").textContent = pair.title;
  const done = queues[group].every((other) => other.verdict) ? "This group is done. " : "";
  byId("place").textContent = `${done}${at + 1} of ${queues[group].length}`;
  byId("previous").disabled = at === 0;
  byId("next").disabled = at === queues[group].length - 1;
  byId("blocked-call").textContent = pair.call;
  byId("why").textContent = byId("why").title = pair.why;
  byId("verdict-note").value = run.note ?? "";
  for (const button of byId("verdicts").children) button.ariaPressed = String(button.value === run.verdict);
  byId("twin").replaceChildren(pairView(...pair.sides, pair.parts_at));
  byId("twin").scrollTop = (byId("twin").querySelector(".parting")?.offsetTop ?? 0) - byId("twin").clientHeight / 2;
  onView = run;
}

async function judge(verdict) {
  const run = onView, load = loads;
  if (!run) return;
  onView = null;
  try {
    const note = byId("verdict-note").value;
    Object.assign(run, await api("verdicts", { run_key: run.run_key, reviewer: reviewer(), verdict, note }));
  } catch (error) {
    if (load === loads) onView = run;
    return trouble(new Error(`Not saved. ${error.message}`));
  }
  trouble(null);
  if (load === loads) await showRun(Math.min(at + 1, queues[group].length - 1)).catch(trouble);
}

Object.entries(VERDICTS).forEach(([verdict, meaning], index) => {
  const button = element("button", "", element("kbd", "", index + 1), spoken(verdict), element("small", "", meaning));
  button.value = verdict;
  button.onclick = () => judge(verdict);
  byId("verdicts").append(button);
});
byId("previous").onclick = () => showRun(at - 1).catch(trouble);
byId("next").onclick = () => showRun(at + 1).catch(trouble);

addEventListener("keydown", (event) => {
  if (byId("review-page").hidden || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.tagName === "INPUT") {
    if (["Enter", "Escape"].includes(event.key) && !event.isComposing) event.target.blur();
  } else if (event.key === "n") {
    event.preventDefault();
    byId("verdict-note").focus();
  } else {
    const arrows = { ArrowLeft: byId("previous"), ArrowRight: byId("next") };
    (arrows[event.key] ?? byId("verdicts").children[event.key - 1])?.click();
  }
});
