#include "policies/queue/directives.h"

#include <algorithm>

namespace orslot {

void Directives::Set(const Directive& directive) {
  const auto& [kind, ns, name, subject, given] = directive;
  Remove(kind, ns, name);
  const Marks marks = kind == Directive::Kind::kHold ? Marks{.held = true} : Marks{.bumped = given};
  by_name_[{kind, ns, name}] = by_subject_.emplace(std::pair(ns, subject), marks);
  ++version_;
}

void Directives::Remove(Directive::Kind kind, const std::string& ns, const std::string& name) {
  const auto known = by_name_.extract({kind, ns, name});
  if (!known) return;
  by_subject_.erase(known.mapped());
  ++version_;
}

Marks Directives::MarksOf(const std::string& ns, const Pending& pending) const {
  Marks marks;
  for (const Subject* subject : {&pending.subject, &*pending.group_name}) {
    if (by_subject_.empty() || subject->kind.empty()) continue;
    for (auto [each, end] = by_subject_.equal_range({ns, *subject}); each != end; ++each) {
      marks = {marks.held || each->second.held, std::max(marks.bumped, each->second.bumped)};
    }
  }
  return marks;
}

}  // namespace orslot
