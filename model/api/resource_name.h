// A resource's name in one word of memory. A large cluster has millions of amounts, and nearly all
// are of the same few resources.

#pragma once

#include <atomic>
#include <compare>
#include <string>
#include <string_view>
#include <utility>

namespace orslot {

// Copies share the text. Tenants can invent names, so only the common ones are kept for good.
class ResourceName {
 public:
  explicit ResourceName(std::string_view text);
  ResourceName(const ResourceName& other) noexcept : shared_(other.shared_) {
    if (!shared_->is_common) ++shared_->owners;
  }
  ResourceName& operator=(ResourceName other) noexcept {
    std::swap(shared_, other.shared_);
    return *this;
  }
  ~ResourceName() {
    if (!shared_->is_common) Release();
  }

  const std::string& text() const { return shared_->text; }
  bool Is(std::string_view name) const {
    return text().size() == name.size() && (text().data() == name.data() || text() == name);
  }
  bool operator==(const ResourceName& other) const { return Is(other.text()); }
  std::strong_ordering operator<=>(const ResourceName& other) const {
    return shared_ == other.shared_ ? std::strong_ordering::equal : text() <=> other.text();
  }

 private:
  struct Shared {
    const std::string text;
    const bool is_common = false;
    std::atomic<int> owners = 1;
  };

  void Release();

  Shared* shared_ = nullptr;
};

}  // namespace orslot
