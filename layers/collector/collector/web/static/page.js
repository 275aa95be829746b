// Conveniences for every screen. Each form and link also works without them.

document.querySelector("form[data-submit-now]")?.submit();

// A photo that its host refuses gives way to the placeholder behind it.
const dropIfBroken = (image) => image.matches?.(".photo img") && image.complete && !image.naturalWidth && image.remove();
document.addEventListener("error", (event) => dropIfBroken(event.target), true);
document.querySelectorAll(".photo img").forEach(dropIfBroken);

document.addEventListener("focusin", (event) => event.target.matches("[data-select]") && event.target.select());

// A button shows that its form is on its way, and a second press does nothing.
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post" || event.defaultPrevented) return;
  if (event.target.querySelector("[aria-busy]")) event.preventDefault();
  else event.submitter?.setAttribute("aria-busy", "true");
});
addEventListener("pageshow", () => {
  document.querySelectorAll("button[aria-busy]").forEach((button) => button.removeAttribute("aria-busy"));
});
