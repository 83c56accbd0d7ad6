// The Review page's state and actions. An action is about the run that was on the screen when it was asked for.
const noteField = byId("verdict-note");
// Notes that are typed and not yet stored, by run key.
const drafts = new Map();
// The runs of each group, with the verdicts of `owner`.
let queues = {}, owner;
// The run on the screen: its `group`, its `key`, and the `digest` of its conversation.
let onView = null;
// The change of run that is under way: `{ to }` if the reviewer asked for it, `{ verdict }` if it follows one.
let move = null;
let lastTurn = Promise.resolve();

const stored = (key) => Object.values(queues).flat().find((run) => run.run_key === key) ?? {};
const neighbours = ({ group }) => queues[group] ?? [];
const position = (view) => neighbours(view).findIndex((run) => run.run_key === view.key);

function beside(view, by) {
  const run = neighbours(view)[position(view) + by];
  return run && { group: view.group, key: run.run_key };
}

function firstToJudge(group) {
  return { group, key: (queues[group].find((run) => !run.verdict) ?? queues[group][0]).run_key };
}

// One request at a time, so that a slow reply cannot undo a later one.
function inTurn(action) {
  const turn = lastTurn.then(action);
  lastTurn = turn.catch(() => {});
  return turn;
}

function act(action) {
  return inTurn(action).then(() => trouble(act, null), (error) => trouble(act, error.message));
}

// The run on the screen stays, whatever the sweep has added and whoever is reviewing.
async function loadQueues(name) {
  queues = await api(`queues?reviewer=${encodeURIComponent(name)}`);
  owner = name;
  const [first] = Object.keys(queues);
  byId("nothing").hidden = Boolean(first || onView);
  if (onView) draw();
  else if (first) await showRun(firstToJudge(first));
}

async function refreshReview() {
  if (!byId("review-page").hidden) await loadQueues(reviewer());
}

async function showRun({ group, key }, isStillWanted = () => true) {
  const pair = await api(`run?run_key=${encodeURIComponent(key)}`);
  if (!isStillWanted()) return;
  onView = { group, key, digest: pair.run_digest };
  drawRun(pair);
}

// Shows `target`, if there is one, unless `mine` is called off or replaced by a later move before it arrives.
function finishMove(mine, target) {
  return act(async () => {
    try {
      if (target && move === mine) await showRun(target, () => move === mine);
    } finally {
      if (move === mine) stay();
    }
  });
}

function stay() {
  move = null;
}

function goTo(target) {
  move = { to: target };
  finishMove(move, target);
}

// Two quick arrows go two runs. An arrow after a verdict replaces the move that the verdict began.
function step(by) {
  const target = beside(move?.to ?? onView, by);
  if (target) goTo(target);
  else if (!move?.to) stay();
}

// `choose` gives the new verdict from the stored one: null withdraws it, and undefined saves nothing.
async function store({ key, digest }, name, draft, choose) {
  if (name !== owner) await loadQueues(name);
  const verdict = choose(stored(key).verdict), note = draft ?? stored(key).note ?? "";
  if (verdict === undefined) return;
  const saved = await api("verdicts", { run_key: key, reviewer: name, verdict, note, run_digest: digest });
  Object.assign(stored(key), { verdict: saved.verdict, note: saved.note });
  if (drafts.get(key) === note) drafts.delete(key);
  trouble(store, null);
  draw();
}

// Takes the run, the name and the note as they are now, and resolves to whether all went well.
async function save(choose) {
  const view = onView, name = reviewer(), draft = drafts.get(view.key);
  try {
    await inTurn(() => store(view, name, draft, choose));
    return true;
  } catch (error) {
    trouble(store, `Not saved for ${view.key}. ${error.message}`);
    if (error.status === 409) goTo(view);
    return false;
  }
}

async function judge(verdict) {
  if (!hasName()) return;
  if (move) {
    if (move.verdict !== verdict) refuseTooSoon();
    return;
  }
  trouble(judge, null);
  if (!verdict) return save((before) => (before ? null : undefined));
  const view = onView, mine = { verdict };
  move = mine;
  const next = (await save(() => verdict)) ? beside(view, 1) : null;
  if (next) await pause(SETTLE);
  await finishMove(mine, next);
}

function refuseTooSoon() {
  trouble(judge, "That came too soon after the last one, and was not saved.");
}

function editNote() {
  stay();
  if (noteField.value === (stored(onView.key).note ?? "")) drafts.delete(onView.key);
  else drafts.set(onView.key, noteField.value);
  draw();
}

function saveNote() {
  if (drafts.has(onView.key)) save((verdict) => verdict ?? undefined);
}
