#pragma once

#include <string>
#include <string_view>

#include "extender/http/address.h"

namespace orslot {

// What HTTPS_PROXY and NO_PROXY say of this server, as kubectl reads them. Empty for no proxy.
std::string ProxyFromEnvironment(const Address& server);

// `list` is the value of NO_PROXY.
bool IsExemptFromProxy(const Address& server, std::string_view list);

}  // namespace orslot
