#include "extender/http/proxy.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include "model/api/constraints.h"
#include "model/text/letter_case.h"
#include "model/text/text.h"

namespace orslot {
namespace {

std::string Either(const char* upper, const char* lower) {
  for (const char* name : {upper, lower}) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return "";
}

bool IsInNetwork(const std::string& host, const std::string& network, int64_t bits) {
  const int family = host.find(':') != std::string::npos ? AF_INET6 : AF_INET;
  std::array<uint8_t, sizeof(in6_addr)> own{};
  std::array<uint8_t, sizeof(in6_addr)> other{};
  if (inet_pton(family, host.c_str(), own.data()) != 1 ||
      inet_pton(family, network.c_str(), other.data()) != 1)
    return false;
  for (size_t i = 0; i < own.size(); ++i, bits -= 8) {
    if ((own[i] ^ other[i]) >> std::clamp<int64_t>(8 - bits, 0, 8) != 0) return false;
  }
  return true;
}

bool Names(std::string entry, const std::string& host, uint16_t port) {
  constexpr int64_t kAllBits = 128;
  if (const size_t slash = entry.find('/'); slash != std::string::npos) {
    const std::optional<int64_t> bits = ToDecimal(entry.substr(slash + 1));
    return bits >= 0 && IsInNetwork(host, entry.substr(0, slash), *bits);
  }
  if (entry == "*" || IsInNetwork(host, entry, kAllBits)) return true;
  if (const std::string own = ":" + std::to_string(port); entry.ends_with(own))
    entry.resize(entry.size() - own.size());
  if (entry.starts_with("*.")) entry.erase(0, 1);
  if (entry.starts_with('.')) return host.ends_with(entry);
  return !entry.empty() &&
         (entry == host || entry == "[" + host + "]" || host.ends_with("." + entry));
}

}  // namespace

std::string ProxyFromEnvironment(const Address& server) {
  const std::string proxy = Either("HTTPS_PROXY", "https_proxy");
  if (proxy.empty() || IsExemptFromProxy(server, Either("NO_PROXY", "no_proxy"))) return "";
  return proxy.find("://") == std::string::npos ? "http://" + proxy : proxy;
}

bool IsExemptFromProxy(const Address& server, std::string_view list) {
  return server.IsLoopback() || std::ranges::any_of(Split(list, ','), [&](std::string_view entry) {
           return Names(ToLower(entry), ToLower(server.host), server.port);
         });
}

}  // namespace orslot
