const links = [...document.querySelectorAll("nav a")];
let current = -1;

function select(position) {
  if (!links.length) return;
  current = Math.max(0, Math.min(position, links.length - 1));
  for (const link of links) link.removeAttribute("aria-current");
  links[current].setAttribute("aria-current", "true");
  const panel = document.querySelector(links[current].hash);
  panel.focus({ preventScroll: true });
  panel.scrollIntoView();
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
}

links.forEach((link, position) => link.addEventListener("click", () => select(position)));
document.getElementById("theme").addEventListener("click", switchTheme);
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((one) => (one.open = true)));
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "j") select(current + 1);
  if (event.key === "k") select(current - 1);
  if (event.key === "t") switchTheme();
});
