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

for (const form of document.querySelectorAll("form[data-keep-place]")) {
  form.addEventListener("submit", () => sessionStorage.setItem("place", scrollY));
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
