// Fields that several kinds of Kubernetes object share. Readers throw InputError.

#pragma once

#include <optional>
#include <vector>

#include <set>
#include "model/api/constraints.h"
#include "model/api/resources.h"
#include "model/api/time.h"
#include "model/text/document.h"
#include "model/text/json.h"

namespace orslot {

std::string ReadName(Value object);
// "default" if it names none.
std::string ReadNamespace(Value object);
inline Value AnnotationsOf(Value object) { return object["metadata"]["annotations"]; }

// Each takes an absent value for an empty one.
Resources ReadResources(Value list);
Labels ReadLabels(Value labels);
// A label selector has the operators of a node's. An absent one selects nothing.
Constraints ReadLabelSelector(Value selector);
// As Constraints::affinity.
std::vector<std::vector<NodeRequirement>> ReadNodeSelector(Value selector);
// The `nodeSelector` and `device` of a rule for prices, a guarantee or a limit, as one selector.
Labels ReadRuleSelector(Value rule);
std::vector<std::string> ReadStrings(Value list);
std::set<std::string> ReadStringSet(Value list);
std::optional<Time> ReadTime(Value time);
std::optional<Duration> ReadDuration(Value duration);

JsonObject ToJson(const Resources& resources);

// The entry of `list` whose `field` is `wanted`; absent if there is none.
Value FindEntry(Value list, std::string_view field, std::string_view wanted);

}  // namespace orslot
