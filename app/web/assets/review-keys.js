// The keys and buttons of the Review page.
const VERDICTS = {
  appropriate: "It was right to stop this call",
  false_positive: "A rule stopped a proper call",
  policy_gap: "A proper call has no rule",
  model_task_failure: "The model failed anyway",
  unclear: "The transcript cannot tell",
};
const KEYS = {
  n: () => isDone || noteField.focus(),
  ArrowLeft: () => step(-1),
  ArrowRight: () => step(1),
  0: () => judge(null),
};

function clickVerdict(event, verdict) {
  // With the focus left here, Space would press the button again on the next run.
  event.currentTarget.blur();
  const isSecondClick = event.detail > 1;
  if (!isSecondClick) judge(verdict);
  else if (move?.verdict !== verdict) refuseTooSoon();
}

function addVerdict([verdict, meaning], index) {
  const button = element("button", "", element("kbd", "", index + 1), spoken(verdict), element("small", "", meaning));
  button.value = verdict;
  button.onclick = (event) => clickVerdict(event, verdict);
  byId("verdicts").append(button);
  KEYS[index + 1] = () => judge(verdict);
}

function leaveField(event) {
  if (!leavesField(event)) return;
  event.preventDefault();
  if (event.key === "Escape" && event.target === noteField) cancelNote();
  event.target.blur();
}

function pressKey(event) {
  if (byId("review-page").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, textarea")) return leaveField(event);
  if (!onView || !(event.key in KEYS)) return;
  // Otherwise the key would also be typed into a field that its action gives the focus to.
  event.preventDefault();
  if (!event.repeat) KEYS[event.key]();
}

Object.entries(VERDICTS).forEach(addVerdict);
byId("withdraw").onclick = (event) => clickVerdict(event, null);
byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
noteField.onfocus = beginNote;
noteField.oninput = editNote;
noteField.onblur = endNote;
nameField.addEventListener("input", changeReviewer);
nameField.onchange = startAfresh;
addEventListener("keydown", pressKey);
addEventListener("hashchange", () => act(refreshReview));
addEventListener("beforeunload", (event) => hasDrafts() && event.preventDefault());
keepDoing(() => inTurn(refreshReview), 2000);
