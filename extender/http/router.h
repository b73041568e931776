#pragma once

#include <map>
#include <string>

#include "extender/http/server.h"

namespace orslot {

// A response whose body is one line of plain text.
HttpResponse PlainResponse(int status, std::string_view line);

// Finds a request's handler, and turns what that throws into a response.
class Router {
 public:
  void Add(std::string method, std::string path, Handler handler);

  // Thread-safe once the last route has been added.
  void Dispatch(HttpRequest request, const Reply& reply) const;

 private:
  std::map<std::string, std::map<std::string, Handler>> handlers_;  // By path, then method.
};

}  // namespace orslot
