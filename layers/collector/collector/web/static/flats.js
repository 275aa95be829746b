// Conveniences for the screens that show flats.

// An empty field stays out of the URL.
const filters = document.getElementById("filters");
filters?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});
document.querySelector(".sort")?.addEventListener("change", () => filters.requestSubmit());

// On a phone, the chip of the present view may be beyond the edge.
const view = document.querySelector(".chips [aria-current]:not(.all-view)");
if (view) view.parentElement.scrollLeft = view.offsetLeft - innerWidth / 2;

// Going back, unlike following the link, keeps the filters and the place in the list.
document.querySelector(".back")?.addEventListener("click", (event) => {
  const from = document.referrer && new URL(document.referrer);
  if (from && from.origin === location.origin && ["/", "/map"].includes(from.pathname) && history.length > 1) {
    event.preventDefault();
    history.back();
  }
});

// While the first poll is awaited.
if (document.querySelector("[data-reload]")) {
  setInterval(() => filters.matches(":focus-within") || location.reload(), 4000);
}

const SAID = {
  saved: ["No longer saved.", "Saved."],
  hidden: ["No longer hidden.", "Hidden. It sends no more alerts."],
};
let toastTimer;

function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), 4000);
}

// Saves or hides with no new page. A hidden card stays where it is, so that a second press undoes it.
document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (!form.matches(".toggles")) return;
  event.preventDefault();
  const isOn = button.value === "1";
  const body = new URLSearchParams({ [button.name]: button.value });
  const reply = await fetch(form.action, { method: "POST", body, redirect: "manual" }).catch(() => null);
  if (reply?.type !== "opaqueredirect") return toast("That did not work. Reload the page and try again.");
  button.setAttribute("aria-pressed", isOn);
  button.value = isOn ? "0" : "1";
  toast(SAID[button.name][+isOn]);
}, true);
