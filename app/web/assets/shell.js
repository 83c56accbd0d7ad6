const byId = (id) => document.getElementById(id);
const token = new URLSearchParams(location.search).get("token");
const reviewer = () => byId("reviewer").value.trim();

async function api(path, body) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const options = { headers, method: body ? "POST" : "GET", body: body && JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Start it again, and open the address that it prints.");
  });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.detail), { status: response.status });
  return reply;
}

function trouble(error) {
  byId("trouble").hidden = !error;
  byId("trouble").textContent = error?.message ?? "";
}

function showPage() {
  const page = location.hash === "#review" ? "review" : "inbox";
  for (const name of ["inbox", "review"]) {
    byId(`${name}-page`).hidden = name !== page;
    byId(`to-${name}`).ariaCurrent = String(name === page);
  }
  if (page === "review") loadQueues().catch(trouble);
}

addEventListener("hashchange", showPage);
addEventListener("DOMContentLoaded", showPage);
// A reload must not put the next verdicts under another name.
byId("reviewer").value = sessionStorage.getItem("reviewer") ?? reviewer();
byId("reviewer").onchange = () => {
  sessionStorage.setItem("reviewer", reviewer());
  byId("reviewer").blur();
  showPage();
};
