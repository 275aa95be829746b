// Keeps the setup screens up to date in place. Each also works without this.

const load = async (options) => {
  const reply = await fetch(location.href, options);
  return new DOMParser().parseFromString(await reply.text(), "text/html");
};

const replaceRegions = (page) => {
  for (const region of document.querySelectorAll("[data-region]")) {
    const fresh = page.getElementById(region.id);
    if (!fresh || fresh.isEqualNode(region)) continue;
    const scrolled = region.querySelector(".cards")?.scrollLeft;
    region.replaceWith(fresh);
    fresh.querySelector(".cards")?.scrollTo(scrolled, 0);
  }
};

// A guess or a poll is under way.
const watch = async () => {
  const waiting = document.querySelector("[data-waiting]");
  if (!waiting) return;
  const page = document.hidden ? null : await load().catch(() => null);
  if (page && waiting.dataset.waiting === "reload" && !page.querySelector("[data-waiting]")) return location.reload();
  if (page) replaceRegions(page);
  setTimeout(watch, waiting.dataset.waiting ? 300 : 2000);
};
watch();

// The cards follow the form. Only the latest answer counts.
let latest;
document.querySelector("form[data-preview]")?.addEventListener("change", async (event) => {
  if (event.target.name === "name") return;
  const main = document.querySelector("main");
  main.setAttribute("aria-busy", "true");
  const request = (latest = load({ method: "POST", body: new URLSearchParams(new FormData(event.currentTarget)) }));
  const page = await request.catch(() => null);
  if (request !== latest) return;
  main.removeAttribute("aria-busy");
  document.getElementById("toast").textContent = page ? "" : "Collector did not answer, so the cards are out of date.";
  if (page) replaceRegions(page);
});
