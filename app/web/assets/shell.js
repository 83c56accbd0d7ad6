const byId = (id) => document.getElementById(id);
const token = new URLSearchParams(location.search).get("token");
// For this many milliseconds after a change, a click or a key may still be meant for what was there before.
const SETTLE = 500;
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function api(path, body) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const options = { headers, method: body ? "POST" : "GET", body: body && JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Start it again, and open the address that it prints.");
  });
  const reply = await response.json().catch(() => ({ detail: `The server failed with status ${response.status}.` }));
  if (!response.ok) throw Object.assign(new Error(reply.detail), { status: response.status });
  return reply;
}

// Each source of trouble clears only its own message.
const troubles = new Map();

function trouble(source, message) {
  troubles.set(source, message);
  const messages = [...new Set(troubles.values())].filter(Boolean);
  byId("trouble").hidden = !messages.length;
  write(byId("trouble"), messages.join(" "));
}

// Writing the same text again would drop a selection, and have a screen reader repeat it.
function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Tells a screen reader what the eye sees change.
function announce(words) {
  byId("announced").textContent = words;
}

const leavesField = (event) => ["Enter", "Escape"].includes(event.key) && !event.shiftKey && !event.isComposing;

// Only a rule's own expressions are set as code. A backtick in a call's value is shown as it is.
function explanationView(line) {
  const [opening] = line.match(/^Rule [^`]*`[^`]*`(( has | is false; and (no earlier call with )?)`[^`]*`)*/) ?? [""];
  const parts = opening.split("`").map((part, index) => (index % 2 ? element("code", "", part) : part));
  return element("p", "explanation", ...parts, line.slice(opening.length));
}

async function keepDoing(action, milliseconds) {
  for (;;) {
    await action().then(() => trouble(action, null), (error) => trouble(action, error.message));
    await pause(milliseconds);
  }
}

function showPage() {
  const page = location.hash === "#review" ? "review" : "inbox";
  for (const name of ["inbox", "review"]) {
    byId(`${name}-page`).hidden = name !== page;
    byId(`to-${name}`).ariaCurrent = String(name === page);
  }
}

addEventListener("hashchange", showPage);
showPage();
