// Shortcuts only: every page also works without this script.
for (const select of document.querySelectorAll("form[data-live] select")) {
  select.addEventListener("change", () => select.form.requestSubmit());
}

for (const panel of document.querySelectorAll("details.decide")) {
  panel.addEventListener("toggle", () => panel.open && panel.querySelector("textarea").focus());
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    document.querySelector("details.decide[open]")?.removeAttribute("open");
    document.activeElement.blur();
  }
  // A held key must not label items that nobody has read.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest(event.key === "Enter" ? "input, textarea, select, a, button, summary" : "input, textarea, select")) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const target = [...document.querySelectorAll("[data-key]")].find((one) => one.dataset.key.split(" ").includes(key));
  if (target) {
    event.preventDefault();
    target.click();
  }
});
