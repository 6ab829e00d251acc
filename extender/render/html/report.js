const form = document.getElementById("filter");
const findings = [...document.querySelectorAll("#findings details")];

function filter() {
  const words = form.words.value.toLowerCase().split(/\s+/);
  for (const finding of findings) {
    const text = finding.textContent.toLowerCase();
    const chosen = (name) => [finding.dataset[name], ""].includes(form[name].value);
    finding.hidden = !(chosen("check") && chosen("severity") && words.every((word) => text.includes(word)));
  }
  form.querySelector("output").textContent = `${findings.filter((each) => !each.hidden).length} of ${findings.length} shown`;
}

function reveal(hash) {
  const finding = findings.find((each) => `#${each.id}` === hash);
  if (!finding) return;
  if (finding.hidden) {
    form.reset();
    filter();
  }
  finding.open = true;
  finding.firstElementChild.focus();
}

if (form) {
  form.hidden = false;
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("click", (event) => event.target.closest("a") && setTimeout(reveal, 0, event.target.closest("a").hash));
  addEventListener("beforeprint", () => findings.forEach((each) => (each.open = true)));
  filter();
  reveal(location.hash);
}
