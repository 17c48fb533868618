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
