#include <fmt/core.h>

#include <atomic>
#include <future>

#include "extender/http/base64.h"
#include "extender/http/client.h"
#include "extender/http/peer.h"
#include "extender/http/server.h"
#include "tests/unit/transport/support.h"

namespace orslot {
namespace {

constexpr const char* kEndOfHeader = "\r\n\r\n";

std::string Post(const std::string& path, const std::string& body) {
  return fmt::format("POST {} HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}", path, body.size(), body);
}

TEST(Address, ParsesEachFormAndKnowsLoopback) {
  for (const char* text : {"127.0.0.1:8888", "127.7.0.1:1", "[::1]:0", "localhost:80"}) {
    EXPECT_EQ(Address::Parse(text).ToString(), text);
    EXPECT_TRUE(Address::Parse(text).IsLoopback()) << text;
  }
  for (const char* text : {":9090", "0.0.0.0:1", "[::]:1", "128.0.0.1:1", "127.0.0.1.test:1"}) {
    EXPECT_FALSE(Address::Parse(text).IsLoopback()) << text;
  }
  for (const char* text : {"", "8888", "a:", "a:65536", "a:-1", "::1:80", "http://a:1", "a/b:1"}) {
    EXPECT_THAT(ErrorOf([&] { Address::Parse(text); }), HasSubstr("is not an address")) << text;
  }
}

TEST(Base64, RoundTripsAndRefusesOtherText) {
  EXPECT_EQ(ToBase64("any?>"), "YW55Pz4=");
  EXPECT_EQ(FromBase64("YW55\r\nPz4=\n"), "any?>");
  for (const std::string& text : {std::string(), std::string("\0\xff", 2), std::string(999, 'x')}) {
    EXPECT_EQ(FromBase64(ToBase64(text)), text);
  }
  EXPECT_THROW(FromBase64("-----BEGIN CERTIFICATE-----"), InputError);
  EXPECT_THROW(FromBase64("a*b!"), InputError);
}

class ServerTest : public testing::Test {
 protected:
  void Start(const HttpLimits& limits = {}, const TlsFiles& tls = {}) {
    server_.emplace(HttpServer::Options{Address::Parse("127.0.0.1:0"), tls, limits});
    server_->Route("POST", "/echo", [](HttpRequest request, const Reply& reply) {
      reply({.body = std::move(request.body)});
      reply({.body = "only the first call counts"});
    });
    server_->Route("GET", "/page", [](auto, const Reply& reply) { reply({.body = "page"}); });
    server_->Route("POST", "/park", [this](auto, const Reply& reply) { parked_.Add(reply); });
    server_->Route("POST", "/drop", [](auto, auto) {});
    server_->Route("POST", "/bad", [](auto, auto) { throw InputError("no such field"); });
    server_->Route("POST", "/bug", [](auto, auto) { throw std::logic_error("secret"); });
    server_->Start();
  }

  Socket Open(const std::string& text = "") {
    Socket socket = Socket::To(server_->port());
    socket.Send(text);
    return socket;
  }

  HttpResponse Call(const HttpRequest& request, const std::optional<ClientTlsSettings>& tls = {}) {
    const auto url = fmt::format("{}://127.0.0.1:{}", tls ? "https" : "http", server_->port());
    return HttpClient({url, tls.value_or(ClientTlsSettings())})
        .Send(request, {.timeout = 20s})
        .response;
  }

  Journal<Reply> parked_;
  std::optional<HttpServer> server_;
};

TEST_F(ServerTest, TurnsEachOutcomeIntoAStatus) {
  Start();
  EXPECT_EQ(Call({"POST", "/echo?timeout=10s", "", "hello"}).body, "hello");
  EXPECT_EQ(Call({"POST", "/other"}).status, 404);
  EXPECT_EQ(Call({"GET", "/echo"}).status, 405);
  EXPECT_EQ(Call({"POST", "/drop"}).status, 500);
  EXPECT_EQ(Call({"POST", "/bad"}).status, 400);
  EXPECT_EQ(Call({"POST", "/bad"}).body, "no such field\n");
  EXPECT_EQ(Call({"POST", "/bug"}).status, 500);
  EXPECT_THAT(Call({"POST", "/bug"}).body, Not(HasSubstr("secret")));
  EXPECT_THAT(Open("HEAD /page HTTP/1.0\r\n\r\n").Read(), testing::EndsWith(kEndOfHeader));
}

TEST_F(ServerTest, TakesLargeChunkedAndPipelinedRequests) {
  Start();
  const std::string large(20 << 20, 'x');
  EXPECT_TRUE(Call({"POST", "/echo", "", large}).body == large);

  const Socket socket = Open(Post("/echo", "one") + Post("/echo", "two") +
                             "POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n"
                             "Expect: 100-continue\r\n\r\n");
  EXPECT_THAT(socket.Read("two"), HasSubstr("\r\n\r\noneHTTP/1.1 200"));
  EXPECT_THAT(socket.Read(kEndOfHeader), StartsWith("HTTP/1.1 100"));
  socket.Send("2\r\nth\r\n3\r\nree\r\n0\r\n\r\n");
  EXPECT_THAT(socket.Read("three"), StartsWith("HTTP/1.1 200"));
}

TEST_F(ServerTest, RefusesWhatIsMalformedOrPastALimit) {
  Start({.body_bytes = 1000, .buffered_bytes = 500, .header_bytes = 200});
  const std::string chunked = "POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  std::string fields = "GET /page HTTP/1.1\r\n";
  for (int i = 0; i < 40; ++i) fields += "A: b\r\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"400", "not HTTP at all\r\n\r\n"},
      {"400", "POST /echo HTTP/1.1\r\nContent-Length: -1\r\n\r\n"},
      {"400", chunked + "-5\r\nhello\r\n0\r\n\r\n"},
      {"413", "POST /echo HTTP/1.1\r\nContent-Length: 1001\r\n\r\n"},
      {"413", Post("/echo", std::string(200'000, 'x'))},
      {"413", chunked + "3e9\r\n"},
      {"431", fields},
      {"431", "GET /" + std::string(300, 'x')},
      {"431", chunked + "1;" + std::string(300, 'x')},
      {"503", Post("/echo", std::string(1000, 'x')).substr(0, 900)}};
  for (const auto& [status, request] : cases) {
    EXPECT_THAT(Open(request).Read(), StartsWith("HTTP/1.1 " + status)) << request.substr(0, 80);
  }
  // The refused requests hold no part of the buffers any more.
  const Socket socket =
      Open("POST /echo HTTP/1.1\r\nContent-Length: 401\r\nExpect: 100-continue\r\n\r\n" +
           std::string(400, 'x'));
  EXPECT_THAT(socket.Read(kEndOfHeader), StartsWith("HTTP/1.1 100"));
}

TEST_F(ServerTest, RefusesConnectionsPastTheLimitUntilOneCloses) {
  Start({.connections = 1});
  {
    const Socket first = Open(Post("/echo", "first"));
    first.Read("first");
    EXPECT_THAT(Open().Read(), HasSubstr("limit of 1 connections"));
  }
  EXPECT_TRUE(Eventually([&] { return Call({"GET", "/page"}).ok(); }));
}

TEST_F(ServerTest, ClosesIdleAndStalledConnectionsButNotParkedOnes) {
  Start({.idle = 200ms, .transfer = 200ms});
  const Socket parked = Open(Post("/park", ""));
  const Socket silent = Open();
  const Socket stalled = Open("POST /echo HTT");
  EXPECT_THAT(Open(Post("/echo", "then idle")).Read(), HasSubstr("keep-alive"));
  EXPECT_EQ(silent.Read() + stalled.Read(), "");
  parked_.Await(1).at(0)({.body = "late"});
  EXPECT_THAT(parked.Read("late"), StartsWith("HTTP/1.1 200"));
}

TEST_F(ServerTest, DrainsParkedRequestsWhenItStops) {
  Start();
  constexpr size_t kParked = 1500;
  std::vector<Socket> sockets;
  while (sockets.size() < kParked) sockets.push_back(Open(Post("/park", "")));
  const Socket idle = Open(Post("/echo", "idle"));
  idle.Read("idle");
  const std::vector<Reply> replies = parked_.Await(kParked);

  const std::jthread stopping([this] { server_->Stop(20s); });
  EXPECT_EQ(idle.Read(), "");
  for (const Reply& reply : replies) reply({.body = "bound"});
  for (; !sockets.empty(); sockets.pop_back()) {
    ASSERT_THAT(sockets.back().Read(), testing::EndsWith("close\r\n\r\nbound"));
  }
}

TEST_F(ServerTest, AnswersOnceMoreOnAConnectionThatIsInUseWhenItStops) {
  Start({.quiet = 20s});
  std::jthread stopping;
  const Socket busy = Open(Post("/echo", "first"));
  const Socket probe = Open(Post("/echo", "first"));
  busy.Read("first");

  stopping = std::jthread([this] { server_->Stop(20s); });
  // The probe is told to close once the server has begun to stop.
  while (probe.Read("first").find("keep-alive") != std::string::npos) {
    probe.Send(Post("/echo", "first"));
  }
  busy.Send(Post("/echo", "last"));

  EXPECT_THAT(busy.Read(), testing::EndsWith("close\r\n\r\nlast"));
}

TEST_F(ServerTest, AReplyOutlivesTheServerAndThePortIsFreeAtOnce) {
  Start();
  const Address address{"127.0.0.1", server_->port()};
  EXPECT_THAT(ErrorOf([&] { HttpServer({address}); }), HasSubstr("already in use"));
  const Socket socket = Open(Post("/park", ""));
  const Reply reply = parked_.Await(1).at(0);
  server_.reset();
  reply({});
  EXPECT_EQ(socket.Read(), "");
  EXPECT_EQ(HttpServer({address}).port(), address.port);
}

class TlsTest : public ServerTest {
 protected:
  TlsFiles Install(const Identity& identity) {
    return {folder_.Write("tls.crt", identity.certificate()),
            folder_.Write("tls.key", identity.key())};
  }
  HttpResponse Get(const ClientTlsSettings& tls) { return Call({"GET", "/page"}, tls); }

  const Folder folder_;
  const Identity authority_{"ca"};
  const Identity other_authority_{"other ca"};
  const Identity ours_{"ours", &authority_};
  const Identity foreign_{"foreign", &other_authority_};
};

TEST_F(TlsTest, AClientChecksTheAuthorityAndTheName) {
  Start({}, Install(ours_));
  EXPECT_TRUE(Get({.authorities = authority_.certificate(), .server_name = "127.0.0.1"}).ok());
  EXPECT_THAT(Get({.authorities = authority_.certificate(), .server_name = "127.0.0.2"}).body,
              HasSubstr("IP address mismatch"));
  EXPECT_THAT(Get({.authorities = authority_.certificate(), .server_name = "a.test"}).body,
              HasSubstr("hostname mismatch"));
  EXPECT_THAT(Get({.authorities = other_authority_.certificate()}).body, HasSubstr("not trusted"));
  EXPECT_EQ(Get({}).status, 0);
  EXPECT_TRUE(Get({.insecure = true}).ok());
}

TEST_F(TlsTest, ThePairReloadsAndABrokenOneLeavesTheOld) {
  Start({}, Install(ours_));
  folder_.Write("tls.crt", foreign_.certificate());
  EXPECT_TRUE(Get({.pinned = ours_.certificate()}).ok());
  std::filesystem::remove(folder_ / "tls.key");
  EXPECT_TRUE(Get({.pinned = ours_.certificate()}).ok());
  Install(foreign_);
  EXPECT_TRUE(Get({.pinned = foreign_.certificate()}).ok());
  EXPECT_EQ(Get({.pinned = ours_.certificate()}).status, 0);
}

TEST_F(TlsTest, UnusableFilesAreNamedAtTheStart) {
  const TlsFiles files = Install(ours_);
  const auto error = [&] { return ErrorOf([&] { Start({}, files); }); };
  folder_.Write("tls.key", foreign_.key());
  EXPECT_THAT(error(), HasSubstr("tls.key does not belong"));
  folder_.Write("tls.crt", ours_.certificate() + authority_.certificate().substr(0, 200));
  EXPECT_THAT(error(), HasSubstr("tls.crt holds a damaged certificate"));
}

TEST_F(TlsTest, ClientCertificatesCanBeRequired) {
  TlsFiles files = Install(ours_);
  files.client_ca = folder_.Write("clients.crt", authority_.certificate());
  Start({}, files);
  const auto as = [&](const Identity& client) {
    return Get({.insecure = true, .certificate = client.certificate(), .key = client.key()}).status;
  };
  EXPECT_EQ(as(Identity("scheduler", &authority_)), 200);
  EXPECT_EQ(as(foreign_), 0);
  EXPECT_EQ(Get({.insecure = true}).status, 0);
  EXPECT_EQ(Call({"GET", "/page"}).status, 0);
}

TEST_F(TlsTest, APeerNeedsOurCertificateOrOurAuthority) {
  Start({}, Install(ours_));
  const Folder mine;
  PeerClient client(mine.Write("tls.crt", ours_.certificate()));
  const Address peer{"127.0.0.1", server_->port()};
  EXPECT_EQ(client.Post(peer, "/echo", "hello", 20s).body, "hello");
  EXPECT_THAT(client.Post(peer, "/park", "", 50ms).body, HasSubstr("timed out"));
  mine.Write("tls.crt", Identity("renewed", &authority_).certificate());
  EXPECT_EQ(client.Post(peer, "/echo", "hello", 20s).status, 0);
  mine.Write("ca.crt", authority_.certificate());
  EXPECT_EQ(client.Post(peer, "/echo", "hello", 20s).status, 200);
}

// The test plays the server, byte by byte.
class ClientTest : public testing::Test {
 protected:
  std::future<HttpResponse> Begin(const HttpRequest& request,
                                  const HttpClient::Options& options = {.timeout = 20s}) {
    return std::async(std::launch::async,
                      [=, this] { return client_.Send(request, options).response; });
  }

  Socket Answer(const std::string& response) {
    Socket socket = listener_.Accept();
    socket.Read(kEndOfHeader);
    socket.Send(response);
    return socket;
  }

  Socket PoolAConnection() {
    auto call = Begin({"GET", "/"});
    Socket socket = Answer(ok_);
    EXPECT_EQ(call.get().body, "ok");
    Settle();
    return socket;
  }

  // The client's thread returns a connection to the pool just after it has delivered the response.
  // A whole exchange of another client, on that same thread, comes later.
  void Settle() {
    const Socket other;
    auto call = std::async(std::launch::async, [port = other.Listen()] {
      HttpClient({fmt::format("http://127.0.0.1:{}", port)}).Send({.path = "/"}, {.timeout = 20s});
    });
    other.Accept();
  }

  const std::string ok_ = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
  const std::string stream_ = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
  const Socket listener_;
  HttpClient client_{{fmt::format("http://127.0.0.1:{}/prefix", listener_.Listen())}};
};

TEST_F(ClientTest, AWriteAvoidsAPooledConnectionThatTheServerClosed) {
  PoolAConnection();
  auto call = Begin({"POST", "/bind?a=%2F%3D", "", "{}"});
  const Socket socket = listener_.Accept();
  EXPECT_THAT(socket.Read("{}"), StartsWith("POST /prefix/bind?a=%2F%3D "));
  socket.Send(ok_);
  EXPECT_EQ(call.get().status, 200);
}

TEST_F(ClientTest, AWriteThatLosesItsAnswerIsNotRepeated) {
  for (const HttpRequest& request : {HttpRequest{"POST", "/", "", "{}"}, {"DELETE", "/"}}) {
    std::optional<Socket> pooled = PoolAConnection();
    auto call = Begin(request, {.timeout = 5s});
    pooled->Read(kEndOfHeader + request.body);
    pooled.reset();
    const HttpResponse response = call.get();
    EXPECT_EQ(response.status, 0);
    ASSERT_THAT(response.body, Not(HasSubstr("timed out"))) << request.method << " was sent again";
  }
}

TEST_F(ClientTest, HalfAnAnswerIsNoneAndARedirectIsNotFollowed) {
  auto call = Begin({"GET", "/"});
  Answer(ok_.substr(0, ok_.size() - 1));
  EXPECT_EQ(call.get().status, 0);
  call = Begin({"GET", "/"});
  Answer("HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n");
  EXPECT_EQ(call.get().status, 302);
}

TEST_F(ClientTest, AStreamEndsAtAStopOrASilence) {
  Journal<std::string> pieces;
  const auto sink = [&](std::string_view piece) { return pieces.Add(std::string(piece)), true; };
  const std::stop_source stop;
  auto call = Begin({"GET", "/"}, {.timeout = 20s, .stop = stop.get_token(), .sink = sink});
  const Socket stopped = Answer(stream_ + "1\r\na\r\n");
  EXPECT_THAT(pieces.Await(1), ElementsAre("a"));
  stop.request_stop();
  EXPECT_THAT(call.get().body, HasSubstr("cancelled"));
  EXPECT_EQ(stopped.Read(), "");

  call = Begin({"GET", "/"}, {.timeout = 200ms, .sink = sink});
  EXPECT_EQ(Answer(stream_).Read(), "");
  EXPECT_THAT(call.get().body, HasSubstr("timed out"));
}

TEST_F(ClientTest, ASlowSinkHoldsTheServerBackAndLosesNothing) {
  constexpr size_t kChunks = 1000;
  const std::string chunk = "10000\r\n" + std::string(0x10000, 'x') + "\r\n";
  std::atomic<size_t> sent = 0;
  size_t received = 0;
  const auto sink = [&](std::string_view piece) {
    if (received == 0) {
      std::this_thread::sleep_for(500ms);  // Time in which nothing must happen.
      EXPECT_LT(sent, kChunks / 2);
    }
    received += piece.size();
    return true;
  };
  auto call = Begin({"GET", "/"}, {.timeout = 20s, .sink = sink});
  const Socket socket = Answer(stream_);
  while (sent < kChunks && socket.Send(chunk)) ++sent;
  socket.Send("0\r\n\r\n");
  EXPECT_EQ(call.get().status, 200);
  EXPECT_EQ(received, kChunks * 0x10000);
}

TEST(Client, ReachesAnIpv6Address) {
  HttpServer server({Address::Parse("[::1]:0")});
  server.Route("GET", "/base/page", [](auto, const Reply& reply) { reply({.body = "page"}); });
  server.Start();
  HttpClient client({fmt::format("http://[::1]:{}/base", server.port())});
  EXPECT_EQ(client.Send({.path = "/page"}, {.timeout = 20s}).response.body, "page");
}

TEST(Client, SendsTheServersNameInItsHello) {
  Socket listener;
  const std::string url = fmt::format("https://127.0.0.1:{}", listener.Listen());
  const std::jthread caller([&] {
    HttpClient({url, {.server_name = "api.example.com", .insecure = true}})
        .Send({.path = "/"}, {.timeout = 20s});
  });
  EXPECT_THAT(listener.Accept().Read("api.example.com"), testing::EndsWith("api.example.com"));
}

}  // namespace
}  // namespace orslot
