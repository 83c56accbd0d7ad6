// The Inbox: keeps a card for each request.
const pageTitle = document.title;
// A finished card stays where it is, so that no other request slides under the pointer.
const cards = new Map();
let latest = 50;

// Makes a change to the page, and lets each waiting card that it moved settle again.
function settleMoved(change) {
  const tops = [...cards.values()].filter((card) => card.waits).map((card) => [card, card.node.offsetTop]);
  change();
  for (const [card, top] of tops) if (card.node.offsetTop !== top) card.settle();
}

function fileAway(finished) {
  const all = [...cards.values()].filter((card) => finished.includes(card) || card.node.parentNode === byId("past-cards"));
  all.sort((a, b) => b.asked.asked_at - a.asked.asked_at);
  for (const card of finished) card.node.style.minHeight = "";
  byId("past-cards").replaceChildren(...all.map((card) => card.node));
  byId("past").hidden = false;
}

function showUnreachable() {
  for (const card of cards.values()) card.update({ reachable: false });
  write(byId("waiting"), "?");
  write(byId("inbox-hint"), "");
  document.title = pageTitle;
}

function showCards(requests) {
  for (const asked of requests) {
    if (!cards.has(asked.id)) cards.set(asked.id, new Card(asked));
    const card = cards.get(asked.id);
    card.update({ asked, reachable: true });
    if (card.waits && !card.node.isConnected) byId("cards").append(card.node);
  }
  const unplaced = [...cards.values()].filter((card) => !card.node.isConnected);
  if (unplaced.length) fileAway(unplaced);
}

function showCounts(waiting, earlier) {
  write(byId("waiting"), String(waiting));
  write(byId("inbox-hint"), waiting ? "" : "No call is waiting. Requests of a condition with approver: web appear here.");
  write(byId("more"), `Show more (${earlier} older)`);
  byId("more").hidden = !earlier;
  byId("tidy").hidden = !byId("cards").querySelector(".finished");
  document.title = (waiting ? `(${waiting}) ` : "") + pageTitle;
}

async function pollInbox() {
  const { requests, earlier } = await api(`requests?latest=${latest}`).catch((error) => {
    settleMoved(showUnreachable);
    throw error;
  });
  const waiting = requests.filter((asked) => asked.status === "waiting").length;
  const wasEmpty = !firstWaiting();
  settleMoved(() => showCards(requests));
  showCounts(waiting, earlier);
  if (wasEmpty) offerFocus();
  // So many ended while this tab slept that the ending of one of its cards is further back.
  if (earlier && [...cards.values()].filter((card) => card.waits).length > waiting) latest *= 2;
}

byId("more").onclick = () => (latest *= 2);
byId("tidy").onclick = () => {
  settleMoved(() => fileAway([...cards.values()].filter((card) => !card.waits)));
  byId("tidy").hidden = true;
  focusOn(firstWaiting());
};
