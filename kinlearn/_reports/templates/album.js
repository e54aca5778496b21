const nameOf = face => moved.get(face) ?? names[persons[face]] ?? "";
const dialog = document.querySelector("dialog"), owner = document.getElementById("owner");
let chosen, unsaved = false;

document.addEventListener("input", ({ target }) => {
  const person = target.dataset.person;
  if (person === undefined) return;
  names[person] = target.value.trim();
  unsaved = true;
  for (const label of document.querySelectorAll(`[data-name="${person}"]`)) {
    label.textContent = names[person] || target.defaultValue;
  }
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-face]");
  if (!button) return;
  chosen = button;
  document.getElementById("face-name").textContent = faces[button.dataset.face];
  document.getElementById("known").replaceChildren(...[...new Set(names)].map(n => new Option(n)));
  owner.value = nameOf(Number(button.dataset.face));
  dialog.showModal();
  owner.select();
});

dialog.addEventListener("submit", ({ submitter }) => {
  if (submitter.value !== "set") return;
  const face = Number(chosen.dataset.face), name = owner.value.trim();
  if (name === names[persons[face]]) moved.delete(face);
  else moved.set(face, name);
  chosen.classList.toggle("moved", moved.has(face));
  unsaved = true;
});

// A leading apostrophe keeps a spreadsheet from running a name as a formula.
const cell = text => `"${text.replace(/^(\s*[=+\-@])/, "'$1").replaceAll('"', '""')}"`;

document.getElementById("save").addEventListener("click", () => {
  const rows = faces.map((name, face) => `${cell(name)},${cell(nameOf(face))}\n`);
  const file = new Blob(["\ufeffface,name\n", ...rows], { type: "text/csv" });
  const link = document.createElement("a");
  Object.assign(link, { href: URL.createObjectURL(file), download: "people.csv" }).click();
  unsaved = false;
});

addEventListener("beforeunload", event => unsaved && event.preventDefault());
