#pragma once

// The fixed parts of the HTML report.
namespace onnxslim {

inline constexpr const char* kPageStart = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>onnxslim-cpp report</title>
<style>
:root { color-scheme: light dark; --line: #8884; --accent: light-dark(#0b62c4, #6cb0ff); }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1100px; margin: 24px auto; padding: 0 16px; }
h1 { font-size: 22px; margin: 0; }
small, .note { color: light-dark(#59636e, #a0a8b0); font-weight: normal; }
a { color: var(--accent); text-decoration: none; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 8px; border-bottom: 1px solid var(--line); }
.l { text-align: left; }
.r { text-align: right; }
td.l, summary, p, .chart span { overflow-wrap: anywhere; }
.strong, summary, figcaption { font-weight: bold; }
.good { color: light-dark(#17753a, #5fd08a); }
.bad { color: light-dark(#c22626, #ff8585); }
#overview { margin-bottom: 20px; }
#overview .r { white-space: nowrap; }
#overview td:first-child { min-width: 14em; }
th button { font: inherit; color: inherit; background: none; border: 0; padding: 0; cursor: pointer; }
th[aria-sort=ascending] button::after { content: " \2191"; }
th[aria-sort=descending] button::after { content: " \2193"; }
details { border: 1px solid var(--line); border-radius: 6px; padding: 8px 14px; margin: 8px 0; }
summary { cursor: pointer; }
details p { margin: 4px 0; }
.panels { display: grid; gap: 20px 32px; align-items: start; margin-top: 10px;
          grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); }
.panels > :nth-child(n + 3) { grid-column: 1 / -1; }
figure { margin: 0; }
figcaption { padding: 3px 0 8px; }
figcaption i { width: 10px; margin-left: 10px; }
.chart { display: grid; grid-template-columns: fit-content(40%) 1fr; gap: 4px 10px; align-items: center; }
.chart div { font-size: 11px; line-height: 11px; }
i { display: inline-block; height: 9px; margin-right: 4px; }
.before { background: #a9b1ba; }
.after { background: var(--accent); }
</style></head><body>
)";

inline constexpr const char* kPageEnd = R"(<script>
const overview = document.getElementById("overview");
const headers = [...overview.tHead.rows[0].cells];
const rows = [...overview.tBodies[0].rows];
headers.forEach((header, column) => header.addEventListener("click", () => {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  headers.forEach(other => other.removeAttribute("aria-sort"));
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const order = (a, b) => "number" in a.dataset ? a.dataset.number - b.dataset.number
                                                : a.textContent.localeCompare(b.textContent, "en", {numeric: true});
  overview.tBodies[0].append(...rows.sort((a, b) => sign * order(a.cells[column], b.cells[column])));
}));
for (const link of overview.querySelectorAll("a")) {
  link.addEventListener("click", () => { document.querySelector(link.hash).open = true; });
}
</script></body></html>
)";

}  // namespace onnxslim
