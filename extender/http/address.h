#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace orslot {

struct Address {
  // "127.0.0.1:8888", "[::1]:0", "localhost:80", or ":9090" for every interface. Throws InputError.
  static Address Parse(std::string_view text);

  // True for localhost and for the literal loopback addresses. No name is looked up.
  bool IsLoopback() const;
  std::string ToString() const;

  std::string host;  // Without brackets; empty for every interface.
  uint16_t port = 0;
};

}  // namespace orslot
