#include "extender/http/server.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_set>
#include <utility>  // Asio 1.74 needs it first.

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "extender/http/router.h"
#include "extender/http/tls.h"
#include "model/text/error.h"

namespace orslot {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using Clock = std::chrono::steady_clock;
using Error = boost::system::error_code;

constexpr size_t kReadBytes = size_t{64} << 10;
constexpr size_t kRefusedConnections = 128;  // Past the limit, so many are told why at a time.
constexpr Duration kLinger = std::chrono::seconds(2);
constexpr Duration kAcceptPause = std::chrono::milliseconds(50);

class Connection;

// The one whose handler this thread is running.
thread_local const Connection* dispatching = nullptr;

// What connections have in common. Replies keep it alive after the server has gone.
struct Shared {
  HttpLimits limits;
  Router router;
  std::atomic<size_t> buffered_bytes = 0;
  std::atomic<bool> draining = false;

  std::mutex mutex;
  std::condition_variable all_closed;
  std::unordered_set<std::shared_ptr<Connection>> connections;
  bool stopped = false;
};

// Takes one request at a time. All of its work runs on its socket's thread.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // Takes over the reference to `tls`, which is null for plain HTTP.
  Connection(std::shared_ptr<Shared> shared, tcp::socket socket, SSL_CTX* tls)
      : shared_(std::move(shared)),
        socket_(std::move(socket)),
        timer_(socket_.get_executor(), Clock::time_point::max()) {
    if (tls == nullptr) return;
    asio::ssl::context context(tls);
    tls_.emplace(socket_, context);
  }

  // Thread-safe.
  void Post(std::function<void(Connection&)> work) {
    asio::post(timer_.get_executor(),
               [self = shared_from_this(), work = std::move(work)] { work(*self); });
  }

  void Start(bool over_limit) {
    Error ignored;
    socket_.set_option(tcp::no_delay(true), ignored);
    CloseAfter(over_limit ? kLinger : limits().transfer);
    auto begin = Then([this, over_limit](size_t) {
      if (!over_limit) return AwaitRequest(limits().transfer);
      Refuse(503, fmt::format("the limit of {} connections is reached", limits().connections));
    });
    if (!tls_) return begin(Error(), 0);
    tls_->async_handshake(asio::ssl::stream_base::server,
                          [begin](Error error) { begin(error, 0); });
  }

  void Close() {
    Error ignored;
    socket_.close(ignored);
    timer_.cancel();
    DropRequest();
    const std::lock_guard lock(shared_->mutex);
    shared_->connections.erase(shared_from_this());
    if (shared_->connections.empty()) shared_->all_closed.notify_all();
  }

  void CloseIfIdle() {
    if (!idle_) return;
    CloseAfter(std::chrono::ceil<Duration>(idle_since_ + limits().quiet - Clock::now()));
  }

  void Respond(HttpResponse response) {
    keep_alive_ = keep_alive_ && !shared_->draining;
    const auto reason = http::obsolete_reason(http::int_to_status(response.status));
    out_head_ = fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n"
        "X-Content-Type-Options: nosniff\r\nConnection: {}\r\n\r\n",
        response.status, std::string(reason), response.content_type, response.body.size(),
        keep_alive_ ? "keep-alive" : "close");
    if (!head_only_) out_body_ = std::move(response.body);
    CloseAfter(limits().transfer);
    Write(Then([this](size_t) {
      std::string().swap(out_body_);
      keep_alive_ ? AwaitRequest(limits().idle) : Linger();
    }));
  }

 private:
  using Step = std::function<void(Error, size_t)>;

  const HttpLimits& limits() const { return shared_->limits; }

  // Goes on with `next` unless the operation failed.
  Step Then(std::function<void(size_t)> next) {
    return [self = shared_from_this(), next = std::move(next)](Error error, size_t bytes) {
      error || !self->socket_.is_open() ? self->Close() : next(bytes);
    };
  }

  void AwaitRequest(Duration patience) {
    parser_.emplace();
    parser_->header_limit(static_cast<uint32_t>(limits().header_bytes));
    parser_->body_limit(limits().body_bytes);
    header_bytes_ = 0;
    head_only_ = false;
    idle_ = in_.size() == 0;
    idle_since_ = Clock::now();
    CloseAfter(idle_ ? patience : limits().transfer);
    if (shared_->draining) CloseIfIdle();
    Parse();
  }

  void Read() {
    // Thousands of connections may be idle, and most requests are small.
    const auto space = in_.prepare(idle_ ? kReadBytes / 8 : kReadBytes);
    Step next = Then([this](size_t bytes) {
      if (std::exchange(idle_, false)) CloseAfter(limits().transfer);
      in_.commit(bytes);
      Parse();
    });
    tls_ ? tls_->async_read_some(space, std::move(next))
         : socket_.async_read_some(space, std::move(next));
  }

  void Write(Step next) {
    const std::array<asio::const_buffer, 2> parts{asio::buffer(out_head_), asio::buffer(out_body_)};
    tls_ ? asio::async_write(*tls_, parts, std::move(next))
         : asio::async_write(socket_, parts, std::move(next));
  }

  void Parse() {
    const bool had_header = parser_->is_header_done();
    Error error;
    while (!error && in_.size() > 0 && !parser_->is_done()) {
      const bool in_header = !parser_->is_header_done();
      const size_t used = parser_->put(in_.data(), error);
      in_.consume(used);
      if (in_header) header_bytes_ += used;
    }
    const size_t held = parser_->get().body().size();
    const size_t growth = held - std::exchange(held_bytes_, held);
    const size_t held_by_all = shared_->buffered_bytes += growth;

    // What the parser leaves is an unfinished header, chunk line or trailer.
    const size_t unfinished = error == http::error::need_more ? in_.size() : 0;
    if (error == http::error::header_limit || header_bytes_ + unfinished > limits().header_bytes) {
      return Refuse(431, fmt::format("the header is over {} bytes", limits().header_bytes));
    }
    if (error == http::error::body_limit) {
      return Refuse(413, fmt::format("the body is over {} bytes", limits().body_bytes));
    }
    if (error && error != http::error::need_more) {
      return Refuse(400, "malformed HTTP: " + error.message());
    }
    if (parser_->is_done()) return Dispatch();
    if (growth > 0 && held_by_all > limits().buffered_bytes) {
      return Refuse(503, "too many large requests are arriving at once");
    }
    if (!had_header && parser_->is_header_done() &&
        boost::beast::iequals(parser_->get()[http::field::expect], "100-continue")) {
      out_head_ = "HTTP/1.1 100 Continue\r\n\r\n";
      return Write(Then([this](size_t) { Read(); }));
    }
    Read();
  }

  void Dispatch() {
    auto& message = parser_->get();
    keep_alive_ = message.keep_alive();
    head_only_ = message.method() == http::verb::head;
    HttpRequest request{.method = std::string(message.method_string()),
                        .path = std::string(message.target()),
                        .content_type = std::string(message[http::field::content_type]),
                        .body = std::move(message.body())};
    DropRequest();
    deadline_ = Clock::time_point::max();
    dispatching = this;
    shared_->router.Dispatch(std::move(request), MakeReply());
    dispatching = nullptr;
  }

  Reply MakeReply();

  void Refuse(int status, const std::string& cause) {
    DropRequest();
    keep_alive_ = false;
    Respond(PlainResponse(status, cause));
  }

  void DropRequest() {
    parser_.reset();
    shared_->buffered_bytes -= std::exchange(held_bytes_, 0);
  }

  // Closing with unread input would reset the connection, and the client might miss the response.
  void Linger() {
    Error ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
    CloseAfter(kLinger);
    Discard();
  }

  void Discard() {
    socket_.async_read_some(in_.prepare(kReadBytes), Then([this](size_t) { Discard(); }));
  }

  // Each request moves the deadline several times, nearly always later, so the timer is set again
  // only when it fires.
  void CloseAfter(Duration time) {
    deadline_ = Clock::now() + time;
    if (deadline_ < timer_.expiry()) AwaitDeadline();
  }

  void AwaitDeadline() {
    timer_.expires_at(deadline_);
    timer_.async_wait([self = shared_from_this()](Error error) {
      if (error || !self->socket_.is_open()) return;
      self->deadline_ <= Clock::now() ? self->Close() : self->AwaitDeadline();
    });
  }

  const std::shared_ptr<Shared> shared_;
  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  asio::steady_timer timer_;
  Clock::time_point deadline_;

  boost::beast::flat_buffer in_;
  std::optional<http::request_parser<http::string_body>> parser_;
  size_t header_bytes_ = 0;
  size_t held_bytes_ = 0;  // Our part of Shared::buffered_bytes.
  bool idle_ = true;
  Clock::time_point idle_since_ = Clock::now();
  bool keep_alive_ = false;
  bool head_only_ = false;
  std::string out_head_;
  std::string out_body_;
};

// The state behind every copy of one Reply.
class PendingReply {
 public:
  PendingReply(std::shared_ptr<Shared> shared, std::weak_ptr<Connection> connection)
      : shared_(std::move(shared)), connection_(std::move(connection)) {}
  ~PendingReply() {
    if (!sent_) Send(PlainResponse(500, "the request was dropped"));
  }

  void Send(HttpResponse response) {
    if (sent_.exchange(true)) return;
    std::unique_lock lock(shared_->mutex);
    if (shared_->stopped) return;
    const auto connection = connection_.lock();
    if (!connection) return;
    if (connection.get() == dispatching) {
      lock.unlock();
      return connection->Respond(std::move(response));
    }
    connection->Post([response = std::move(response)](Connection& self) mutable {
      self.Respond(std::move(response));
    });
  }

 private:
  const std::shared_ptr<Shared> shared_;
  const std::weak_ptr<Connection> connection_;
  std::atomic<bool> sent_ = false;
};

Reply Connection::MakeReply() {
  return [pending = std::make_shared<PendingReply>(shared_, weak_from_this())](
             HttpResponse response) { pending->Send(std::move(response)); };
}

// A thread with connections of its own. Sharing them among threads would wake a second thread
// several times for each request.
struct Loop {
  void Start() {
    thread = std::jthread([this] { io.run(); });
  }
  void Stop() {
    io.stop();
    thread = {};
  }

  asio::io_context io{1};
  // Parked requests have no operation pending, and the thread must stay for their replies.
  asio::executor_work_guard<asio::io_context::executor_type> work{io.get_executor()};
  std::jthread thread;
};

// The usual soft limit of 1,024 descriptors is far below the limit on connections.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void Listen(tcp::acceptor& acceptor, const Address& address) {
  Error error;
  tcp::endpoint endpoint(tcp::v6(), address.port);
  if (address.host == "localhost") {
    endpoint.address(asio::ip::address_v4::loopback());
  } else if (!address.host.empty()) {
    endpoint.address(asio::ip::make_address(address.host, error));
    if (error) throw InputError(Quote(address.host) + " is not an IP address to listen on");
  }
  acceptor.open(endpoint.protocol(), error);
  if (address.host.empty()) {
    if (!error) acceptor.set_option(asio::ip::v6_only(false), error);
    if (error) {  // This machine has no IPv6.
      acceptor.close(error);
      endpoint.address(asio::ip::address_v4::any());
      acceptor.open(endpoint.protocol(), error);
    }
  }
  if (!error) acceptor.set_option(tcp::acceptor::reuse_address(true), error);
  if (!error) acceptor.bind(endpoint, error);
  if (!error) acceptor.listen(tcp::acceptor::max_listen_connections, error);
  if (error) {
    throw InputError(fmt::format("cannot listen on {}: {}", address.ToString(), error.message()));
  }
}

}  // namespace

class HttpServer::Listener {
 public:
  explicit Listener(Options options) : loops_(options.threads) {
    shared_->limits = options.limits;
    if (!options.tls.certificate.empty()) {
      tls_.emplace(std::move(options.tls));
    } else if (!options.tls.client_ca.empty()) {
      throw InputError("client certificates need a serving certificate and key");
    }
    RaiseDescriptorLimit();
    Listen(acceptor_, options.address);
    port_ = acceptor_.local_endpoint().port();
  }

  Router& router() { return shared_->router; }
  uint16_t port() const { return port_; }

  void Start() {
    Accept();
    accepting_.Start();
    for (Loop& loop : loops_) loop.Start();
  }

  void Stop(Duration grace) {
    shared_->draining = true;
    asio::post(pause_.get_executor(), [this] { acceptor_.close(); });
    std::unique_lock lock(shared_->mutex);
    for (const auto& connection : shared_->connections) connection->Post(&Connection::CloseIfIdle);
    shared_->all_closed.wait_for(lock, grace, [this] { return shared_->connections.empty(); });
    shared_->stopped = true;
    lock.unlock();

    accepting_.Stop();
    for (Loop& loop : loops_) loop.Stop();
    acceptor_.close();
    for (const auto& connection : std::exchange(shared_->connections, {})) connection->Close();
    shared_->router = {};
  }

 private:
  void Accept() {
    const asio::any_io_executor next = loops_[accepted_++ % loops_.size()].io.get_executor();
    acceptor_.async_accept(next, [this](Error error, tcp::socket socket) {
      if (shared_->draining) return;
      if (!error) {
        Admit(std::move(socket));
        return Accept();
      }
      spdlog::warn("cannot accept a connection on port {}: {}", port_, error.message());
      pause_.expires_after(kAcceptPause);
      pause_.async_wait([this](Error) { Accept(); });
    });
  }

  void Admit(tcp::socket socket) {
    const auto connection =
        std::make_shared<Connection>(shared_, std::move(socket), tls_ ? tls_->Acquire() : nullptr);
    const std::lock_guard lock(shared_->mutex);
    const size_t open = shared_->connections.size();
    if (shared_->draining || open >= shared_->limits.connections + kRefusedConnections) return;
    shared_->connections.insert(connection);
    connection->Post(
        [over = open >= shared_->limits.connections](Connection& self) { self.Start(over); });
  }

  const std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::optional<ServerTls> tls_;
  std::deque<Loop> loops_;
  Loop accepting_;
  size_t accepted_ = 0;
  tcp::acceptor acceptor_{accepting_.io};
  asio::steady_timer pause_{acceptor_.get_executor()};
  uint16_t port_ = 0;
};

HttpServer::HttpServer(Options options)
    : listener_(std::make_unique<Listener>(std::move(options))) {}

HttpServer::~HttpServer() { Stop(Duration::zero()); }

void HttpServer::Route(std::string method, std::string path, Handler handler) {
  listener_->router().Add(std::move(method), std::move(path), std::move(handler));
}

void HttpServer::Start() { listener_->Start(); }
void HttpServer::Stop(Duration grace) { listener_->Stop(grace); }
uint16_t HttpServer::port() const { return listener_->port(); }

}  // namespace orslot
