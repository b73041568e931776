#include "extender/http/client.h"

#include <poll.h>

#include <condition_variable>
#include <mutex>
#include <utility>  // Asio 1.74 needs it first.

#define _TURN_OFF_PLATFORM_STRING  // NOLINT: the name is cpprestsdk's.
#include <cpprest/http_client.h>
#include <cpprest/producerconsumerstream.h>
#include <fmt/core.h>
#include <pplx/threadpool.h>

#include "model/text/error.h"

// cpprestsdk calls this for each new connection, and OpenSSL 3.0 then parses the system's whole CA
// bundle, which takes over 100 ms. ClientTls never consults that store, so we replace the function.
extern "C" [[gnu::visibility("default")]] int SSL_CTX_set_default_verify_paths(SSL_CTX* /*ctx*/) {
  return 1;
}

namespace orslot {
namespace {

namespace rest = web::http;
using Clock = std::chrono::steady_clock;
using Socket = boost::asio::ip::tcp::socket;

constexpr size_t kMaxBacklogBytes = size_t{1} << 20;
constexpr size_t kMaxResponseBytes = size_t{1} << 30;
constexpr uint64_t kMaxReservedBytes = uint64_t{16} << 20;
constexpr Duration kMaxRetryAfter = std::chrono::hours(1);

// Fails an exchange before anything is sent.
constexpr const char* kStaleConnection = "the server has closed the pooled connection";

void RequireFresh(Socket::lowest_layer_type& socket) {
  if (!socket.is_open()) return;  // It has yet to connect.
  pollfd idle{.fd = socket.native_handle(), .events = POLLIN | POLLRDHUP};
  if (poll(&idle, 1, 0) > 0) throw std::runtime_error(kStaleConnection);
}

// Carries a response from cpprestsdk's thread to the caller's. cpprestsdk reads no further until a
// write to this buffer has completed, which gives the back-pressure that its own buffers lack.
class Inbox : public concurrency::streams::details::basic_producer_consumer_buffer<uint8_t> {
 public:
  struct Delivery {
    int status = 0;  // 0 until the header has come.
    std::string content_type;
    std::optional<Duration> retry_after;
    std::string bytes;
    bool ended = false;
    std::string error;  // Text, so that the two threads share no exception object.
  };

  Inbox() : basic_producer_consumer_buffer(0) {}

  void Begin(const rest::http_response& response) {
    const std::lock_guard lock(mutex_);
    next_.status = response.status_code();
    next_.content_type = response.headers().content_type();
    if (int seconds = 0; response.headers().match("Retry-After", seconds) && seconds >= 0) {
      next_.retry_after = std::min<Duration>(std::chrono::seconds(seconds), kMaxRetryAfter);
    }
    // Growing by doubling would copy a page of a list once more.
    if (wanted_ > 1)
      next_.bytes.reserve(std::min(response.headers().content_length(), kMaxReservedBytes));
    changed_.notify_one();
  }

  void End(std::string error) {
    const std::lock_guard lock(mutex_);
    next_.ended = true;
    next_.error = std::move(error);
    changed_.notify_one();
  }

  // What has come since the last call, once that is `wanted` bytes or the end. Nothing if the
  // deadline or the stop came first.
  std::optional<Delivery> Take(size_t wanted, Clock::time_point deadline,
                               const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    wanted_ = wanted;
    if (next_.bytes.size() < wanted_) Resume();
    const auto ready = [this] {
      return next_.ended || (next_.status != 0 && next_.bytes.size() >= wanted_);
    };
    if (!changed_.wait_until(lock, stop, deadline, ready) || stop.stop_requested()) return {};
    std::string bytes = std::exchange(next_.bytes, {});
    Delivery delivery = next_;
    delivery.bytes = std::move(bytes);
    Resume();
    return delivery;
  }

  void Abandon() {
    const std::lock_guard lock(mutex_);
    abandoned_ = true;
    Resume();
  }

 private:
  pplx::task<size_t> _putn(const uint8_t* data, size_t size) override {
    const std::lock_guard lock(mutex_);
    if (abandoned_) return pplx::task_from_result(size);
    next_.bytes.append(reinterpret_cast<const char*>(data), size);
    if (next_.bytes.size() >= wanted_) changed_.notify_one();
    if (next_.bytes.size() < std::max(wanted_, kMaxBacklogBytes))
      return pplx::task_from_result(size);
    return pplx::create_task(held_write_.emplace()).then([size] { return size; });
  }

  void Resume() {
    if (held_write_) held_write_->set();
    held_write_.reset();
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  Delivery next_;
  size_t wanted_ = 1;
  bool abandoned_ = false;
  std::optional<pplx::task_completion_event<void>> held_write_;
};

// One request in flight. Destroying it before the response has ended closes the connection.
class Exchange {
 public:
  Exchange(rest::client::http_client client, const HttpRequest& request, const std::string& host,
           const std::string& authorization) {
    rest::http_request message(request.method);
    message.set_request_uri(request.path);
    message.headers().add("Host", host);
    message.headers().add("User-Agent", "orslot");
    message.headers().add("Accept", kJsonType);
    if (!authorization.empty()) message.headers().add("Authorization", authorization);
    if (request.method != "GET") {
      // When a pooled connection breaks, cpprestsdk sends the request again unless it has a body
      // that cannot be rewound. The server may already have acted on it.
      concurrency::streams::producer_consumer_buffer<uint8_t> body;
      body.putn_nocopy(reinterpret_cast<const uint8_t*>(request.body.data()), request.body.size());
      body.close(std::ios_base::out);
      message.set_body(body.create_istream(), request.body.size(),
                       request.content_type.empty() ? kJsonType : request.content_type);
    }
    message.set_response_stream(concurrency::streams::streambuf<uint8_t>(inbox_).create_ostream());
    client.request(message, cancel_.get_token())
        .then([inbox = inbox_](const rest::http_response& response) {
          inbox->Begin(response);
          return response.content_ready();
        })
        .then([inbox = inbox_](const pplx::task<rest::http_response>& outcome) {
          try {
            outcome.get();  // An exception that nobody looks at would end the process.
            inbox->End("");
          } catch (const std::exception& error) {
            inbox->End(*error.what() != '\0' ? error.what() : "the request failed");
          }
        });
  }

  ~Exchange() {
    if (ended_) return;
    inbox_->Abandon();
    pplx::create_task([cancel = cancel_] { cancel.cancel(); });  // On the sockets' own thread.
  }

  // Throws whatever kept the response from arriving whole.
  HttpClient::Result Receive(const HttpClient::Options& options, Clock::time_point deadline) {
    HttpClient::Result result;
    HttpResponse& response = result.response;
    while (!ended_) {
      auto delivery =
          inbox_->Take(options.sink ? 1 : kMaxResponseBytes + 1, deadline, options.stop);
      if (!delivery) {
        throw std::runtime_error(options.stop.stop_requested() ? "cancelled" : "timed out");
      }
      ended_ = delivery->ended;
      response.status = delivery->status;
      response.content_type = std::move(delivery->content_type);
      result.retry_after = delivery->retry_after;
      if (options.sink && response.ok()) {
        if (!options.sink(delivery->bytes)) break;
        deadline = Clock::now() + options.timeout;
      } else {
        response.body = std::move(response.body) + std::move(delivery->bytes);  // Seldom copies.
        if (response.body.size() > kMaxResponseBytes) {
          throw std::runtime_error("the response is over 1 GiB");
        }
      }
      if (!delivery->error.empty()) throw std::runtime_error(delivery->error);
    }
    return result;
  }

 private:
  const std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  const pplx::cancellation_token_source cancel_;
  bool ended_ = false;
};

web::uri ParseUrl(const std::string& url) {
  if (web::uri::validate(url)) {
    web::uri uri(url);
    if ((uri.scheme() == "http" || uri.scheme() == "https") && !uri.host().empty()) return uri;
  }
  throw InputError(Quote(url) + " is not a URL such as https://127.0.0.1:6443");
}

// The error does not repeat the URL, which may hold a password.
web::web_proxy ParseProxy(const std::string& url) {
  if (!web::uri::validate(url) || web::uri(url).scheme() != "http" || web::uri(url).host().empty())
    throw InputError("a proxy must be a URL such as http://proxy.example.com:3128");
  const web::uri uri(url);
  web::web_proxy proxy(
      web::uri(fmt::format("http://{}:{}", uri.host(), uri.is_port_default() ? 80 : uri.port())));
  if (const std::string& user = uri.user_info(); !user.empty()) {
    const size_t colon = std::min(user.find(':'), user.size());
    proxy.set_credentials({web::uri::decode(user.substr(0, colon)),
                           web::uri::decode(user.substr(std::min(colon + 1, user.size())))});
  }
  return proxy;
}

std::string HostHeader(const web::uri& url) {
  return url.is_port_default() ? url.host() : fmt::format("{}:{}", url.host(), url.port());
}

// cpprestsdk looks the host up as it is written, so an IPv6 address must lose its brackets. It then
// takes what follows the last colon for the port.
web::uri Dialable(const web::uri& url) {
  const std::string& host = url.host();
  if (!host.starts_with('[')) return url;
  const int usual_port = url.scheme() == "https" ? 443 : 80;
  return {fmt::format("{}://{}:{}{}", url.scheme(), host.substr(1, host.size() - 2),
                      url.is_port_default() ? usual_port : url.port(), url.path())};
}

}  // namespace

class HttpClient::Pool {
 public:
  explicit Pool(const Endpoint& endpoint) : url_(ParseUrl(endpoint.url)) {
    static std::once_flag once;
    std::call_once(once, [] {
      // At exit they end in the reverse order, and the thread must not outlive OpenSSL.
      OPENSSL_init_ssl(0, nullptr);
      // cpprestsdk guards no socket against its timers or a cancellation; with one thread it need
      // not.
      crossplat::threadpool::initialize_with_threads(1);
    });

    config_.set_max_redirects(0);
    config_.set_timeout(std::chrono::hours(24));  // Exchange keeps the real deadlines.
    if (url_.scheme() == "https") {
      tls_ = std::make_shared<ClientTls>(endpoint.tls);
      config_.set_ssl_context_callback([tls = tls_](boost::asio::ssl::context& context) {
        tls->Configure(context.native_handle());
      });
      config_.set_tlsext_sni_enabled(false);  // It would send the Host header, port and all.
      if (!endpoint.proxy.empty()) {
        // No check for freshness: a new tunnel's handle has another type, and nothing tells which.
        config_.set_proxy(ParseProxy(endpoint.proxy));
        return;
      }
      config_.set_nativehandle_options([](void* stream) {
        RequireFresh(static_cast<boost::asio::ssl::stream<Socket&>*>(stream)->lowest_layer());
      });
    } else {
      config_.set_nativehandle_options(
          [](void* socket) { RequireFresh(*static_cast<Socket*>(socket)); });
    }
  }

  Result Send(const HttpRequest& request, const Options& options) {
    const Clock::time_point deadline = Clock::now() + options.timeout;
    for (;;) {
      try {
        return Exchange(Client(), request, HostHeader(url_), options.authorization)
            .Receive(options, deadline);
      } catch (const std::exception& error) {
        // Each turn takes one connection out of the pool.
        if (std::string_view(error.what()) == kStaleConnection) continue;
        // What silenced one connection has probably silenced the idle ones too.
        if (!options.stop.stop_requested()) Flush();
        return {.response = {.status = 0, .body = Explain(error.what())}};
      }
    }
  }

 private:
  rest::client::http_client Client() {
    const std::lock_guard lock(mutex_);
    if (!client_) client_.emplace(config_.proxy().is_specified() ? url_ : Dialable(url_), config_);
    return *client_;
  }

  void Flush() {
    const std::lock_guard lock(mutex_);
    client_.reset();
  }

  std::string Explain(std::string_view error) const {
    if (error.starts_with("cannot rewind")) error = "the connection closed before an answer came";
    std::string text = fmt::format("{}: {}", url_.authority().to_string(), error);
    if (tls_ && tls_->last_refusal() != nullptr && text.ends_with("handshake")) {
      text += fmt::format(": the server's certificate is not trusted: {}", tls_->last_refusal());
    }
    return text;
  }

  const web::uri url_;
  std::shared_ptr<ClientTls> tls_;
  rest::client::http_client_config config_;
  std::mutex mutex_;
  std::optional<rest::client::http_client> client_;
};

HttpClient::HttpClient(Endpoint endpoint)
    : endpoint_(std::move(endpoint)), pool_(std::make_unique<Pool>(endpoint_)) {}

HttpClient::~HttpClient() = default;

HttpClient::Result HttpClient::Send(const HttpRequest& request, const Options& options) {
  return pool_->Send(request, options);
}

}  // namespace orslot
