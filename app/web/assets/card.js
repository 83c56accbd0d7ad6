// One request for approval, as the Inbox shows it.
const ENDINGS = {
  approved: ({ by }) => `Approved by ${by}, so the call went ahead.`,
  denied: ({ by }) => `Denied by ${by}. The call did not run.`,
  answered: () => "Answered in time. The run has not taken the answer yet.",
  timeout: () => "Timed out. The call did not run.",
  gone: () => "The run is gone. The call did not run.",
};
const WAY_ON = "Press Esc to move on.";

// A screen reader learns the key from `ariaKeyShortcuts`, so it is no part of the button's name.
function keyedButton(className, key, words) {
  const shownKey = Object.assign(element("kbd", "", key), { ariaHidden: "true" });
  return Object.assign(element("button", className, shownKey, words), { ariaKeyShortcuts: key });
}

class Card {
  constructor(asked) {
    Object.assign(this, { asked, settled: false, reachable: true, sent: null, isAnswered: false, holdsFocus: false, endedAt: -Infinity });
    this.state = element("p", "state");
    this.sentNote = element("p", "sent-note");
    this.wayOn = element("p", "way-on");
    this.remark = element("p", "remark");
    this.note = Object.assign(element("input"), { placeholder: "A note that the agent will read", ariaLabel: "Note" });
    this.note.onfocus = () => (this.noteAtFocus = this.note.value);
    this.buttons = [keyedButton("deny", "d", "Deny"), keyedButton("approve", "a", "Approve")];
    this.buttons.forEach((button, approved) => (button.onclick = () => this.settled && this.answer(Boolean(approved))));
    const rows = asked.arguments.map(([name, value]) => element("tr", "", element("th", "", name), element("td", "", value)));
    const time = new Date(asked.asked_at * 1000).toLocaleString();
    const before = asked.conversation.map((entry) => entryView(entry));
    const facts = element(
      "div",
      "",
      element("table", "", ...rows),
      ...(asked.prompt ? [element("p", "", element("b", "", "Task: "), asked.prompt)] : []),
      element("p", "", element("b", "", `Rule ${asked.rule_id}: `), asked.reason),
      ...asked.explanation.map(explanationView),
    );
    facts.id = `facts-${asked.id}`;
    // The note and the buttons come before the conversation, which not every card has, so Tab is the same on each.
    this.node = element(
      "article",
      "card",
      element("h2", "", asked.tool),
      element("p", "where", [asked.task, time].filter(Boolean).join(" · ")),
      this.state,
      this.sentNote,
      facts,
      ...(this.waits ? [element("div", "row", this.note, ...this.buttons)] : []),
      this.remark,
      this.wayOn,
      ...(before.length ? [element("details", "", element("summary", "", "What led up to it"), ...before)] : []),
    );
    Object.assign(this.node, { tabIndex: -1, ariaLabel: asked.tool });
    this.node.setAttribute("aria-describedby", `${facts.id} inbox-keys`);
    // In any other role, a screen reader keeps single letters for its own commands.
    if (this.waits) Object.assign(this.node, { role: "application", ariaRoleDescription: "request" });
    this.settle();
  }

  // The buttons are off for a moment after the card appears or moves, when a click may be meant for another.
  settle() {
    clearTimeout(this.settling);
    this.update({ settled: false });
    this.settling = setTimeout(() => this.update({ settled: true }), SETTLE);
  }

  get waits() {
    return this.asked.status === "waiting";
  }

  get needsAnswer() {
    return this.waits && !this.isAnswered;
  }

  get isOpen() {
    return this.waits && this.reachable && !this.sent;
  }

  update(change) {
    const waited = this.waits;
    Object.assign(this, change);
    if (waited && !this.waits) this.end();
    if (this.sent && ["gone", "timeout"].includes(this.asked.status)) write(this.remark, "Your answer was not used.");
    // A button that is settling keeps its place among the stops of Tab.
    for (const button of this.buttons) Object.assign(button, { disabled: !this.isOpen, ariaDisabled: String(!this.isOpen || !this.settled) });
    this.note.readOnly = !this.isOpen;
    this.node.classList.toggle("finished", !this.waits);
    write(this.state, this.words());
    write(this.wayOn, this.holdsFocus && !this.sent ? WAY_ON : "");
    write(this.sentNote, this.asked.note ? `Note: ${this.asked.note}` : "");
  }

  words() {
    if (!this.waits) return ENDINGS[this.asked.status](this.asked);
    if (!this.reachable) return "The server is out of reach, so this cannot be answered here.";
    return this.sent ? "Sending" : `${Math.ceil(this.asked.seconds_left)} s left`;
  }

  end() {
    // The card keeps its height without its buttons, so that the cards below stay put.
    this.node.style.minHeight = `${this.node.getBoundingClientRect().height}px`;
    this.endedAt = performance.now();
    if (this.node.contains(document.activeElement) && !this.isAnswered) this.holdFocus();
    if (this.sent || !this.note.value) return;
    write(this.remark, `${this.remark.textContent} Your note was not sent: “${this.note.value}”`.trim());
  }

  // Keys that were meant for this request must not reach the next one, so the focus waits here for the person.
  holdFocus() {
    this.node.focus({ preventScroll: true });
    this.update({ holdsFocus: true });
    if (!this.sent) announce(`${this.asked.tool}: ${this.words()} ${WAY_ON}`);
  }

  async answer(approved) {
    if (!this.isOpen || !hasName()) return;
    this.node.focus({ preventScroll: true });
    settleMoved(() => write(this.remark, ""));
    this.update({ sent: { approved, note: this.note.value, by: reviewer() } });
    try {
      await api(`approvals/${this.asked.id}`, this.sent);
    } catch (error) {
      settleMoved(() => write(this.remark, error.status === 409 ? error.message : `Not sent. ${error.message}`));
      this.update({ sent: null });
      announce(this.remark.textContent);
      return;
    }
    this.update({ isAnswered: true, holdsFocus: false });
    announce(`${approved ? "Approved" : "Denied"} ${this.asked.tool}.`);
    if (this.node.contains(document.activeElement)) moveOn(this);
  }
}
