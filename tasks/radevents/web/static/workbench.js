// Shortcuts only: every page also works without this script.
for (const select of document.querySelectorAll("form[data-live] select")) {
  select.addEventListener("change", () => select.form.requestSubmit());
}

for (const panel of document.querySelectorAll("details.decide")) {
  panel.addEventListener("toggle", () => panel.open && panel.querySelector("[name=reason]").focus({ preventScroll: true }));
}

document.querySelector("[data-tick-all]")?.addEventListener("change", (event) => {
  for (const box of document.querySelectorAll("[form=ticked]")) box.checked = event.target.checked;
});

// After Back a browser may restore the filters as they were left, and not as this page's list has them.
addEventListener("pageshow", () => document.querySelector("form[data-live]")?.reset());

// What the server would refuse is caught in the form, where nothing that was typed is lost.
function missingField(form, action) {
  const { who, until } = form.elements;
  if (form.id === "ticked" && !document.querySelector("[form=ticked]:checked")) {
    return [document.querySelector("[data-tick-all]"), "Tick the rows first."];
  }
  if (who && !who.value.trim()) return [who, "Give your name, so that others know who did this."];
  const hasDay = until && (until.value ? until.validity.valid : "mayBeEmpty" in until.dataset);
  if (action === "snoozed" && !hasDay) return [until, "Choose the booked day, after today."];
  return [];
}

for (const form of document.querySelectorAll("form[data-keep-place]")) {
  form.addEventListener("submit", (event) => {
    const [field, message] = missingField(form, event.submitter?.value);
    if (!field) return sessionStorage.setItem("place", scrollY);
    event.preventDefault();
    field.setCustomValidity(message);
    field.reportValidity();
    for (const mending of ["input", "blur"]) field.addEventListener(mending, () => field.setCustomValidity(""), { once: true });
  });
}
if (document.querySelector(".toast")) scrollTo(0, sessionStorage.getItem("place") ?? 0);
sessionStorage.removeItem("place");

// A second key or click must not replace an answer that is on its way.
let isAnswering = false;
for (const form of document.querySelectorAll("form[data-answer]")) {
  form.addEventListener("submit", (event) => {
    if (isAnswering) event.preventDefault();
    isAnswering = true;
  });
  // A page that Back restores from memory would not show the answer.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
}

// Enter in a field saves that field, and not the form's first answer.
for (const button of document.querySelectorAll("[data-saves-field]")) {
  button.closest("fieldset").querySelector("input")?.addEventListener("keydown", (event) => {
    if (event.key === "Enter") button.click();
  });
}

// On a phone the question stands above the report, and quotes the item.
if (matchMedia("(min-width: 901px)").matches) {
  const asked = document.getElementById("asked");
  if (asked?.getBoundingClientRect().top > innerHeight * 0.8) asked.scrollIntoView();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    document.querySelector("details.decide[open]")?.removeAttribute("open");
    document.activeElement.blur();
  }
  // A held key must not label items that nobody has read.
  if (isAnswering || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest(event.key === "Enter" ? "input, textarea, select, a, button, summary" : "input, textarea, select")) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const target = [...document.querySelectorAll("[data-key]")].find((one) => one.dataset.key.split(" ").includes(key));
  if (target) {
    event.preventDefault();
    target.click();
  }
});
