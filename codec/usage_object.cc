#include "codec/usage_object.h"

#include "codec/allocation_object.h"
#include "codec/fields.h"

namespace orslot {

std::string NameOfUsageRecord(const std::string& ns, Month month) {
  return ns + '.' + FormatMonth(month);
}

JsonObject ToJson(const UsageRecord& record) {
  JsonArray lines;
  Usage total;
  for (const auto& [key, usage] : record.lines) {
    total += usage;
    lines.Add(JsonObject{{"model", key.model},
                         {"labels", JsonObject::Of(key.labels)},
                         {"gpuHours", AsNumber(usage.gpu_hours)},
                         {"credits", AsNumber(usage.credits)}});
  }
  return {{"namespace", record.ns},
          {"month", FormatMonth(record.month)},
          {"gpuHours", AsNumber(total.gpu_hours)},
          {"credits", AsNumber(total.credits)},
          {"lines", lines}};
}

UsageRecord ReadUsageRecord(Value usage, Time as_of) {
  UsageRecord record{usage.Require("namespace").AsString(), usage.Require("month").As(ParseMonth),
                     as_of};
  for (const Value line : usage["lines"]) {
    record.lines[{line["model"].str(), ReadLabels(line["labels"])}] +=
        {ReadTotal(line["gpuHours"]), ReadTotal(line["credits"])};
  }
  return record;
}

UsageRecord ReadUsageRecord(Value object) {
  return ReadUsageRecord(object["usage"], object.Require("asOf").As(ParseTime));
}

}  // namespace orslot
