// What the server and the clients exchange.

#pragma once

#include <string>

namespace orslot {

inline constexpr const char* kJsonType = "application/json";
inline constexpr const char* kTextType = "text/plain; charset=utf-8";

struct HttpRequest {
  std::string method = "GET";
  std::string path;  // With its query, if any.
  std::string content_type;
  std::string body;
};

struct HttpResponse {
  // From a client, 0 means that no whole answer came: the request may or may not have taken
  // effect, and `body` says what went wrong.
  int status = 200;
  std::string content_type = kJsonType;
  std::string body;

  bool ok() const { return status >= 200 && status < 300; }
};

}  // namespace orslot
