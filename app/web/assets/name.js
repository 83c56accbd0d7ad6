// The name that is kept with each answer and verdict.
const nameField = byId("reviewer");
const reviewer = () => nameField.value.trim();
const NAME_NEEDED = "Nothing was sent. Type your name, and then answer again.";

function hasName() {
  if (reviewer()) return true;
  trouble(nameField, NAME_NEEDED);
  nameField.focus();
  nameField.onkeydown = ignoreAnswerKey;
  return false;
}

// The page moved the focus here, so a key that is still held, or a first digit, is meant as an answer.
function ignoreAnswerKey(event) {
  if (event.repeat && !reviewer()) event.preventDefault();
  if (reviewer() || !/^[0-5]$/.test(event.key)) return;
  event.preventDefault();
  trouble(nameField, `${NAME_NEEDED} If it starts with a digit, click the field first.`);
}

// A reload keeps the tab's name, and a new tab takes the last one typed. Another --reviewer starts afresh.
const nameKey = `reviewer:${nameField.defaultValue}`;
nameField.value = sessionStorage.getItem(nameKey) ?? localStorage.getItem(nameKey) ?? nameField.defaultValue;
sessionStorage.setItem(nameKey, reviewer());
nameField.onblur = nameField.onpointerdown = () => (nameField.onkeydown = null);
nameField.oninput = () => {
  for (const storage of [sessionStorage, localStorage]) storage.setItem(nameKey, reviewer());
  trouble(nameField, null);
};
