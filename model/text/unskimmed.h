#pragma once

#include "model/text/document.h"

namespace orslot {

// A list or mapping that Document::SkimJson may have passed over, read after all. For what is
// needed of only a few objects in a large list.
class Unskimmed {
 public:
  explicit Unskimmed(Value skimmed) : value_(skimmed) {
    const std::string_view text = skimmed.text();
    if (skimmed || !(text.starts_with('[') || text.starts_with('{'))) return;
    document_ = Document::SkimJson(skimmed.str(), {});
    value_ = document_.root();
  }

  Value value() const& { return value_; }
  Value value() && = delete;

  // False if reading it could not find this key, which is far quicker to tell.
  static bool MayHave(Value skimmed, std::string_view key) {
    return skimmed || skimmed.text().find(key) != std::string_view::npos;
  }

 private:
  Document document_;
  Value value_;
};

}  // namespace orslot
