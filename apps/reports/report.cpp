#include "apps/reports/report.h"

#include <algorithm>

namespace onnxslim {

Totals totals_of(const Reports& reports) {
  Totals totals;
  for (const ModelReport& report : reports) {
    if (report.failed() || report.skipped) {
      ++(report.failed() ? totals.failed : totals.skipped);
      continue;
    }
    ++totals.ok;
    if (!report.after) continue;
    totals.nodes_before += report.before->nodes;
    totals.nodes_after += report.after->nodes;
    totals.bytes_before += report.before->bytes;
    totals.bytes_after += report.after->bytes;
  }
  return totals;
}

bool any_was_read(const Reports& reports) {
  return std::ranges::any_of(reports, [](const ModelReport& report) { return report.before.has_value(); });
}

}  // namespace onnxslim
