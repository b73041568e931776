// A value that most of its owners leave at its default, and that then takes only a pointer. It is
// for what every waiting pod has room for and few use.

#pragma once

#include <memory>
#include <utility>

namespace orslot {

template <typename T>
class Sparse {
 public:
  Sparse() = default;
  Sparse(T value) : value_(value == T() ? nullptr : std::make_unique<T>(std::move(value))) {}
  Sparse(const Sparse& other) : value_(other.value_ ? std::make_unique<T>(*other) : nullptr) {}
  Sparse(Sparse&&) noexcept = default;
  Sparse& operator=(Sparse other) noexcept {
    value_.swap(other.value_);
    return *this;
  }

  // Good until it is next assigned or edited.
  const T& operator*() const { return value_ ? *value_ : Default(); }
  const T* operator->() const { return &**this; }
  // False only if it has the default.
  bool is_set() const { return value_ != nullptr; }
  T& Edit() {
    if (!value_) value_ = std::make_unique<T>();
    return *value_;
  }

  bool operator==(const Sparse& other) const { return value_ == other.value_ || **this == *other; }
  auto operator<=>(const Sparse& other) const { return **this <=> *other; }

 private:
  // Never destroyed, since other threads may outlast main.
  static const T& Default() {
    static const T* const kDefault = new T();
    return *kDefault;
  }

  std::unique_ptr<T> value_;
};

}  // namespace orslot
