// An HTTP/1.1 server whose handlers may answer later.
//
//   HttpServer server({.address = Address::Parse("127.0.0.1:0")});
//   server.Route("POST", "/bind", [&](HttpRequest request, Reply reply) { ... });
//   server.Start();
//
// It is built on Boost.Beast. cpprestsdk's http_listener (2.10.18) aborts on a negative chunk size,
// buffers requests without limit, and has no timeouts on Linux. That project was archived in June
// 2026, so these faults will stay.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "extender/http/address.h"
#include "extender/http/message.h"
#include "model/api/time.h"

namespace orslot {

// Answers one request. Any thread may call any copy at any time, even after the server has gone;
// only the first call counts. If every copy is dropped uncalled, the client gets a 500.
using Reply = std::function<void(HttpResponse)>;

// Runs on one of the server's threads, which other connections share: keep it short. An InputError
// becomes a 400 with its message, and any other exception a 500.
using Handler = std::function<void(HttpRequest, Reply)>;

struct HttpLimits {
  size_t body_bytes = size_t{256} << 20;      // 413. Holds 5,000 whole nodes of 50 KB.
  size_t buffered_bytes = size_t{512} << 20;  // 503. All the bodies that are still arriving.
  size_t header_bytes = size_t{32} << 10;     // 431.
  size_t connections = 10'000;                // 503. Each parked bind holds one.
  // Longer than the 90 s for which Go keeps a connection, so that the client is the one to close.
  Duration idle = std::chrono::seconds(120);
  // For a handshake, for a request from its first byte to its last, and for writing a response.
  Duration transfer = std::chrono::seconds(30);
  // How long a connection must have been silent for Stop to close it. A client that uses it sooner
  // is answered and told to close it, and so loses no request that was on its way.
  Duration quiet{0};
};

// PEM files. Each handshake uses what they hold then; while that is broken, the last good content.
struct TlsFiles {
  std::string certificate;  // Empty for plain HTTP.
  std::string key;
  std::string client_ca;  // If set, a client must present a certificate from one of these CAs.
};

class HttpServer {
 public:
  struct Options {
    Address address;
    TlsFiles tls;
    HttpLimits limits;
    int threads = 2;
  };

  // Binds the port. Throws InputError if that fails or the TLS files are unusable.
  explicit HttpServer(Options options);
  ~HttpServer();  // Stops with no grace.

  // Only before Start. A query is ignored in matching. Other paths get 404, other methods 405.
  void Route(std::string method, std::string path, Handler handler);
  void Start();

  // Refuses new connections, closes those that have been silent for HttpLimits::quiet, and waits up
  // to `grace` for the requests in hand to be answered. No handler runs once it has returned. Not
  // to be called from a handler.
  void Stop(Duration grace);

  uint16_t port() const;

 private:
  class Listener;

  std::unique_ptr<Listener> listener_;
};

}  // namespace orslot
