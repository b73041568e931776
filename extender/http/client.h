#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "extender/http/message.h"
#include "extender/http/tls.h"
#include "model/api/time.h"

namespace orslot {

// Calls one server over a pool of connections. Blocking and thread-safe. It follows no redirect,
// and never sends twice a request that the server may have acted on, unless that is a GET.
class HttpClient {
 public:
  struct Endpoint {
    bool operator==(const Endpoint&) const = default;

    std::string url;  // May end in a path, which goes before each request's.
    ClientTlsSettings tls;
    std::string proxy;  // An http:// URL, through which an https:// one is reached. Or empty.
  };

  struct Options {
    std::string authorization;
    Duration timeout;  // For the whole exchange; with a sink, for each silence.
    std::stop_token stop;
    // If set, takes a successful response's body piece by piece, on the calling thread, and returns
    // whether to go on. While it works, the server is held back.
    std::function<bool(std::string_view)> sink;
  };

  struct Result {
    HttpResponse response;
    std::optional<Duration> retry_after;
  };

  // Throws InputError for a malformed URL or certificate.
  explicit HttpClient(Endpoint endpoint);
  ~HttpClient();

  Result Send(const HttpRequest& request, const Options& options);

  const Endpoint& endpoint() const { return endpoint_; }

 private:
  class Pool;

  const Endpoint endpoint_;
  const std::unique_ptr<Pool> pool_;
};

}  // namespace orslot
