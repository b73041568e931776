#include "policies/queue/directives.h"

#include <algorithm>

namespace orslot {

void Directives::Set(const Directive& directive) {
  const auto& [kind, ns, name, top_owner, given] = directive;
  Remove(kind, ns, name);
  const Marks marks = kind == Directive::Kind::kHold ? Marks{.held = true} : Marks{.bumped = given};
  by_name_[{kind, ns, name}] = by_top_owner_.emplace(std::pair(ns, top_owner), marks);
  ++version_;
}

void Directives::Remove(Directive::Kind kind, const std::string& ns, const std::string& name) {
  const auto known = by_name_.extract({kind, ns, name});
  if (!known) return;
  by_top_owner_.erase(known.mapped());
  ++version_;
}

Marks Directives::MarksOf(const std::string& ns, const Pending& pending) const {
  Marks marks;
  for (const TopOwner* top_owner : {&pending.top_owner, &*pending.group_name}) {
    if (by_top_owner_.empty() || top_owner->kind.empty()) continue;
    for (auto [each, end] = by_top_owner_.equal_range({ns, *top_owner}); each != end; ++each) {
      marks = {marks.held || each->second.held, std::max(marks.bumped, each->second.bumped)};
    }
  }
  return marks;
}

}  // namespace orslot
