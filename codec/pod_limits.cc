#include "codec/pod_limits.h"

#include <fmt/format.h>
#include <algorithm>
#include "codec/pod_rules_reader.h"
#include "model/text/error.h"

namespace orslot {
namespace {

constexpr size_t kMostValues = 10'000;
constexpr std::string_view kValues = "values in its required node affinity";

void Check(size_t count, size_t limit, std::string_view what) {
  if (count <= limit) return;
  throw InputError(fmt::format("the pod has {} {}, past orslot's limit of {}", count, what, limit));
}

void CheckPodTerms(Value spec) {
  size_t terms = 0;
  size_t values = 0;
  const auto count = [&](Value term) {
    ++terms;
    values += term["namespaces"].size() + term["matchLabelKeys"].size() +
              term["mismatchLabelKeys"].size();
    for (const Value selector : {term["labelSelector"], term["namespaceSelector"]}) {
      values += selector["matchLabels"].size();
      for (const Value expression : selector["matchExpressions"])
        values += std::max<size_t>(expression["values"].size(), 1);
    }
  };
  for (const char* kind : {"podAffinity", "podAntiAffinity"}) {
    for (const Value term :
         spec["affinity"][kind]["requiredDuringSchedulingIgnoredDuringExecution"])
      count(term);
  }
  for (const Value term : spec["topologySpreadConstraints"]) count(term);
  Check(terms, kMostPodTerms, "required terms of pod affinity, anti-affinity and spread");
  Check(values, 1000, "values in its pod affinity, anti-affinity and spread");
}

}  // namespace

void CheckLimits(const Constraints& own) {
  size_t expressions = 0;
  size_t values = 0;
  for (const std::vector<NodeRequirement>& term : own.affinity) {
    expressions += std::max<size_t>(term.size(), 1);
    for (const NodeRequirement& requirement : term) values += requirement.values.size();
  }
  Check(own.selector.size(), 256, "entries in its nodeSelector");
  Check(own.tolerations.size(), 256, "tolerations");
  Check(expressions, 256, "expressions in its required node affinity");
  Check(values, kMostValues, kValues);
}

void CheckLimitsUnread(Value spec) {
  size_t values = 0;
  const Value required =
      spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
  for (const Value term : required["nodeSelectorTerms"]) {
    for (const Value expression : term["matchExpressions"]) values += expression["values"].size();
  }
  Check(values, kMostValues, kValues);

  CheckPodTerms(spec);
  Check(spec["volumes"].size(), 1000, "volumes");

  size_t variables = 0;
  size_t resources = 0;
  for (const Value containers : {spec["initContainers"], spec["containers"]}) {
    for (const Value container : containers) {
      variables += container["env"].size();
      for (const Value amounts : container["resources"]) resources += amounts.size();
    }
  }
  Check(variables, 10'000, "env entries");
  Check(resources, 1000, "requests and limits");
}

}  // namespace orslot
