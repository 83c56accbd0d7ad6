// The Inbox's focus and keys. A key answers only the card in focus, and only once the person has had time to see it.
// For this many milliseconds after a request ends without them, the person may still take it for the next one.
const JUST_ENDED = 3000;
const TOO_SOON = "That came too soon, and nothing was sent. Read the request in focus, and answer again.";
// The card that last had the focus, and when the wait before a key counts began.
let current = null, lookingSince = Infinity;
// The page scrolls to follow the focus, but not under someone who is pointing.
let usesPointer = false;

const cardOf = (node) => [...cards.values()].find((card) => card.node.contains(node));
const openCards = () => [...cards.values()].filter((card) => card.node.parentNode === byId("cards"));
const firstWaiting = () => openCards().find((card) => card.needsAnswer);

// Of a card that does not fit, the top must show: it has the tool and the arguments.
function bringIntoSight({ node }) {
  node.scrollIntoView({ block: "nearest" });
  const covered = byId("inbox-keys").getBoundingClientRect().bottom + 14 - node.getBoundingClientRect().top;
  if (covered > 0) scrollBy(0, -covered);
}

function focusOn(card) {
  if (!card) return;
  card.node.focus({ preventScroll: true });
  if (!usesPointer) bringIntoSight(card);
  lookingSince = performance.now();
  if (!card.waits) card.holdFocus();
}

// Skipping a card that has only just ended would give its answer to the one behind it.
function isWorthAStop(card) {
  const endedUnseen = !card.sent && performance.now() - card.endedAt < JUST_ENDED;
  return card.needsAnswer || endedUnseen;
}

function moveOn(from, by = 1) {
  const all = by > 0 ? openCards() : openCards().reverse();
  const at = all.indexOf(from);
  const others = [...all.slice(at + 1), ...all.slice(0, Math.max(at, 0))];
  const next = others.find(isWorthAStop);
  from.update({ holdsFocus: false, endedAt: -Infinity });
  focusOn(next);
}

// A new request takes the focus only if the person has nothing else in hand.
function offerFocus() {
  const card = cardOf(document.activeElement);
  const isIdle = card ? !card.needsAnswer && !card.holdsFocus : !document.activeElement.matches("input, textarea");
  if (isIdle && !byId("inbox-page").hidden && firstWaiting()) backToInbox();
}

function backToInbox() {
  const isInHand = current && (current.holdsFocus || isWorthAStop(current));
  focusOn(isInHand ? current : firstWaiting());
}

function isInSight({ node }) {
  const { top, bottom, height } = node.getBoundingClientRect();
  const shown = Math.min(bottom, innerHeight) - Math.max(top, 0);
  return shown >= Math.min(height, innerHeight) / 2;
}

// A refused key starts the wait again, so a key that keeps coming answers nothing.
function mayAnswer(card, event) {
  if (event.repeat) {
    lookingSince = performance.now();
    return false;
  }
  if (!card.needsAnswer) {
    lookingSince = performance.now();
    trouble(mayAnswer, `The request in focus has ended, so that key sent nothing. ${firstWaiting() ? WAY_ON : ""}`);
    return false;
  }
  const isSeen = isInSight(card) && event.timeStamp - lookingSince >= SETTLE;
  if (!isSeen) focusOn(card);
  trouble(mayAnswer, isSeen ? null : TOO_SOON);
  return isSeen;
}

function pressInNote(card, event) {
  if (!leavesField(event)) return;
  event.preventDefault();
  if (event.key === "Escape") card.note.value = card.noteAtFocus;
  card.node.focus({ preventScroll: true });
}

function pressOnCard(card, event) {
  const key = event.key.toLowerCase();
  const pressesButton = event.target.matches("button") && ["enter", " "].includes(key);
  if (key === "a" || key === "d") {
    event.preventDefault();
    if (mayAnswer(card, event)) card.answer(key === "a");
  } else if (pressesButton) {
    if (!mayAnswer(card, event)) event.preventDefault();
  } else if (key === "n" && card.needsAnswer) {
    event.preventDefault();
    card.note.focus();
  } else if (["arrowdown", "arrowup"].includes(key) && !event.target.matches("pre")) {
    event.preventDefault();
    moveOn(card, key === "arrowdown" ? 1 : -1);
  } else if (key === "escape" && !card.waits && !event.repeat) {
    trouble(mayAnswer, null);
    moveOn(card);
  } else if (key === "tab" && card.holdsFocus) {
    event.preventDefault();
  } else if (key.length === 1) {
    // Words that are typed outside the note have an a or a d in them too.
    lookingSince = performance.now();
  }
}

function pressInboxKey(event) {
  if (byId("inbox-page").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  usesPointer = false;
  const card = cardOf(event.target);
  if (event.target === nameField) {
    if (!leavesField(event)) return;
    nameField.blur();
    backToInbox();
  } else if (card && event.target === card.note) {
    pressInNote(card, event);
  } else if (card) {
    pressOnCard(card, event);
  } else if (/^[adn]$|^Arrow(Down|Up)$/i.test(event.key) && firstWaiting()) {
    event.preventDefault();
    backToInbox();
    if (/^[ad]$/i.test(event.key)) trouble(mayAnswer, "No request was in focus, so nothing was sent.");
  }
}

function noteFocus(event) {
  const card = cardOf(event.target);
  if (!card || card.node.contains(event.relatedTarget)) return;
  if (card !== current) {
    current?.update({ holdsFocus: false });
    trouble(mayAnswer, null);
  }
  current = card;
  lookingSince = performance.now();
}

addEventListener("keydown", pressInboxKey);
addEventListener("focusin", noteFocus);
addEventListener("pointerdown", () => (usesPointer = true));
addEventListener("hashchange", () => byId("inbox-page").hidden || backToInbox());
keepDoing(pollInbox, 500);
