// The kinds by which people name a workload, in all the spellings that kubectl takes.
#pragma once

#include <string>
#include <string_view>

namespace orslot {

struct WorkloadKind {
  std::string_view name;
  std::string_view api_version;  // Empty if it has no object.
  std::string_view short_name;
};

// For "Job", "job", "jobs.batch" and so on. Null for a kind that orslot does not know.
const WorkloadKind* KindNamed(std::string_view typed);
// As an owner reference has it, if the kind is known. Otherwise as typed, without its API group.
std::string SpellKind(std::string_view typed);

}  // namespace orslot
