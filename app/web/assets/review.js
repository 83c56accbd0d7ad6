// The Review page's state and actions. An action is about the run that was on the screen when it was asked for.
const noteField = byId("verdict-note");
// Whose name is in the field, and whose was there before it was last edited.
let me = reviewerNamed(reviewer()), before = me;
// The run on the screen: its `group`, its `key`, and the `digest` of its conversation.
let onView = null;
// Whether that run is put away because none was left to judge, so that one key too many changes no verdict.
let isDone = false;
// The change of run that is under way: `{ to }` if the reviewer asked for it, `{ verdict }` if it follows one,
// and `{ isForNewName }` if it follows a change of name.
let move = null;
// Whether a note is being typed, and what Esc goes back to.
let isInNote = false, noteAtFocus = "";
let lastTurn = Promise.resolve();

// One request at a time, so that a slow reply cannot undo a later one.
function inTurn(action) {
  const turn = lastTurn.then(action);
  lastTurn = turn.catch(() => {});
  return turn;
}

function act(action) {
  return inTurn(action).then(() => trouble(act, null), (error) => trouble(act, error.message));
}

// The run on the screen stays, whatever the sweep has added.
async function refreshReview() {
  if (byId("review-page").hidden) return;
  await me.load();
  byId("nothing").hidden = Boolean(me.start || onView);
  if (onView) draw();
  else if (me.start) await showRun(me.start);
}

async function showRun(place, isStillWanted = () => true) {
  const { group, key } = place;
  const pair = await api(`run?run_key=${encodeURIComponent(key)}`);
  if (!isStillWanted()) return;
  onView = { group, key, digest: pair.run_digest };
  isDone = Boolean(place.isDone);
  me.remember(key, isDone);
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

// Two quick arrows go two runs.
function destination(by) {
  if (!isDone || move?.to) return me.beside(move?.to ?? onView, by);
  return by < 0 ? onView : me.nextToJudge();
}

// An arrow after a verdict replaces the move that the verdict began.
function step(by) {
  const target = destination(by);
  if (target) goTo(target);
  else if (by < 0 && !move?.to) stay();
}

// The other's verdicts and notes leave the screen with the first letter of a new name.
function changeReviewer() {
  me = reviewerNamed(reviewer(), me.queues);
  stay();
  if (onView) draw();
  act(refreshReview);
}

// Someone who gives their name for the first time keeps their notes, and the run that they were about to judge.
async function startAfresh() {
  const wasNameless = !before.name, isSame = before === me;
  if (wasNameless && !isSame) {
    for (const [key, note] of before.drafts) me.drafts.set(key, note);
    before.drafts.clear();
  }
  before = me;
  if (isSame || !onView) return;
  const mine = (move = { isForNewName: true });
  draw();
  await act(() => me.load());
  const staysHere = wasNameless && !isDone && !me.stored(onView.key).verdict;
  if (staysHere) me.remember(onView.key, false);
  // The click that took the focus from the name is meant for the run that is still on the screen.
  else await pause(SETTLE);
  await finishMove(mine, staysHere ? null : me.start);
}

// `choose` gives the new verdict from the stored one: null withdraws it, and undefined saves nothing.
async function store({ key, digest }, who, draft, choose) {
  if (!who.isLoaded) await who.load();
  const verdict = choose(who.stored(key).verdict), note = draft ?? who.stored(key).note ?? "";
  if (verdict === undefined) return;
  const saved = await api("verdicts", { run_key: key, reviewer: who.name, verdict, note, run_digest: digest });
  Object.assign(who.stored(key), { verdict: saved.verdict, note: saved.note });
  if (who.drafts.get(key) === note) who.drafts.delete(key);
  trouble(store, null);
  draw();
}

// Takes the run, the name and the note as they are now, and resolves to whether all went well.
async function save(choose) {
  const view = onView, who = me, draft = me.drafts.get(view.key);
  try {
    await inTurn(() => store(view, who, draft, choose));
    return true;
  } catch (error) {
    trouble(store, `Not saved for ${view.key}. ${error.message}`);
    if (error.status === 409) goTo(view);
    return false;
  }
}

async function judge(verdict) {
  if (isDone || !hasName()) return;
  if (move?.isForNewName && !me.stored(onView.key).verdict) stay();
  if (move) {
    if (move.verdict !== verdict) refuseTooSoon();
    return;
  }
  trouble(judge, null);
  if (!verdict) return save((given) => (given ? null : undefined));
  const view = onView, mine = { verdict };
  move = mine;
  const isSaved = await save(() => verdict);
  if (isSaved) await pause(SETTLE);
  const next = me.nextToJudge(view) ?? { ...view, isDone: true };
  await finishMove(mine, isSaved ? next : null);
}

function refuseTooSoon() {
  trouble(judge, "That came too soon after the last change, and was not saved.");
}

function beginNote() {
  stay();
  // The field also gets the focus back when its window does, in the middle of a note.
  if (!isInNote) noteAtFocus = noteField.value;
  isInNote = true;
}

function editNote() {
  stay();
  if (noteField.value === (me.stored(onView.key).note ?? "")) me.drafts.delete(onView.key);
  else me.drafts.set(onView.key, noteField.value);
  draw();
}

function cancelNote() {
  noteField.value = noteAtFocus;
  editNote();
}

function endNote() {
  const onlyWindowWasLeft = document.activeElement === noteField;
  if (onlyWindowWasLeft) return;
  isInNote = false;
  if (me.drafts.has(onView.key)) save((verdict) => verdict ?? undefined);
}
