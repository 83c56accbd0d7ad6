// A finished card stays where it is, so that no other request slides under the pointer.
const cards = new Map();
const pageTitle = document.title;
let unreachable = false;

function finish(card, words) {
  card.classList.add("finished");
  card.querySelector(".state").textContent = words;
  for (const control of card.querySelectorAll("button, input")) control.disabled = true;
  byId("tidy").hidden = false;
}

function cardView(asked) {
  const note = Object.assign(element("input"), { placeholder: "A note that the agent will read", maxLength: 4000 });
  const rows = asked.arguments.map(([name, value]) => element("tr", "", element("th", "", name), element("td", "", value)));
  const buttons = [element("button", "deny", "Deny"), element("button", "approve", "Approve")];
  const card = element(
    "article",
    "card",
    element("div", "row", element("h2", "", asked.tool), element("span", "state")),
    element("p", "where", asked.task),
    element("table", "", ...rows),
    ...(asked.prompt ? [element("p", "", element("b", "", "Task: "), asked.prompt)] : []),
    element("p", "", element("b", "", `Rule ${asked.rule_id}: `), asked.reason),
    element("details", "", element("summary", "", "What led up to it"), ...asked.conversation.map(entryView)),
    element("div", "row", note, ...buttons),
  );
  buttons.forEach((button, approved) => {
    button.onclick = async () => {
      finish(card, "Sending");
      try {
        await api(`approvals/${asked.id}`, { approved: Boolean(approved), note: note.value, by: reviewer() });
        finish(card, approved ? "Approved" : "Denied");
      } catch (error) {
        finish(card, error.message);
        if (error.status !== 409) cards.delete(asked.id);
      }
    };
  });
  return card;
}

async function pollInbox() {
  try {
    const waiting = new Map((await api("approvals")).map((asked) => [asked.id, asked]));
    for (const [id, asked] of waiting) {
      if (!cards.has(id)) cards.set(id, byId("cards").appendChild(cardView(asked)));
    }
    for (const [id, card] of cards) {
      if (card.classList.contains("finished")) continue;
      if (waiting.has(id)) card.querySelector(".state").textContent = `${Math.ceil(waiting.get(id).seconds_left)} s left`;
      else {
        finish(card, "Timed out, or answered elsewhere");
        cards.delete(id);
      }
    }
    byId("waiting").textContent = waiting.size;
    byId("inbox-hint").textContent = waiting.size
      ? "An approval covers one call with exactly these arguments. With no answer, the call does not run."
      : "No call is waiting. Requests of a condition with approver: web appear here.";
    document.title = (waiting.size ? `(${waiting.size}) ` : "") + pageTitle;
    if (unreachable) trouble(null);
    unreachable = false;
  } catch (error) {
    unreachable = true;
    trouble(error);
  }
  setTimeout(pollInbox, 500);
}

byId("tidy").onclick = () => {
  for (const card of document.querySelectorAll(".card.finished")) card.remove();
  byId("tidy").hidden = true;
};
pollInbox();
