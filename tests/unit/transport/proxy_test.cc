#include "extender/http/proxy.h"

#include <gtest/gtest.h>

namespace orslot {
namespace {

TEST(NoProxy, ExemptsWhatKubectlDoes) {
  const auto exempts = [](const char* server, const char* list) {
    return IsExemptFromProxy(Address::Parse(server), list);
  };
  for (const char* list : {"*", "example.com", ".example.com", "*.example.com",
                           "a, API.example.com", "api.example.com:6443"})
    EXPECT_TRUE(exempts("api.example.com:6443", list)) << list;
  for (const char* list :
       {"", ",", "ample.com", ".api.example.com", "example.com:443", "10.0.0.0/0"})
    EXPECT_FALSE(exempts("api.example.com:6443", list)) << list;
  for (const char* list : {"10.1.2.3", "10.0.0.0/8", "10.0.0.0/15"})
    EXPECT_TRUE(exempts("10.1.2.3:443", list)) << list;
  for (const char* list : {"10.1.2.4", "10.0.0.0/16", "10.0.0.0/x", "fd00::/8"})
    EXPECT_FALSE(exempts("10.1.2.3:443", list)) << list;
  EXPECT_TRUE(exempts("[fd00::1]:443", "fd00::/8"));
  EXPECT_TRUE(exempts("127.0.0.1:443", ""));
}

}  // namespace
}  // namespace orslot
