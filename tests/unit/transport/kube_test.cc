#include <fmt/core.h>

#include <atomic>
#include <deque>
#include <future>

#include "extender/http/base64.h"
#include "extender/kube/account.h"
#include "extender/kube/api.h"
#include "extender/kube/elector.h"
#include "extender/kube/reflector.h"
#include "tests/unit/transport/fakes.h"
#include "tests/unit/transport/support.h"

namespace orslot {
namespace {

std::string Kubeconfig(const std::string& cluster, const std::string& user) {
  return fmt::format(
      "current-context: c\ncontexts: [{{name: c, context: {{cluster: k, user: u}}}}]\n"
      "clusters: [{{name: k, cluster: {{{}}}}}]\nusers: [{{name: u, user: {{{}}}}}]\n",
      cluster, user);
}

TEST(Account, ReadsInlineDataAndPathsRelativeToTheKubeconfig) {
  const Folder folder;
  folder.Write("ca.pem", "CA");
  folder.Write("token", "secret\r\n");
  const std::string text = Kubeconfig(
      "server: 'https://[::1]/k8s', certificate-authority: ca.pem",
      "tokenFile: ./token, client-certificate-data: " + ToBase64("CERT") + ", client-key: ca.pem");
  const KubeAccount account = ReadKubeconfig(folder.Write("config", text), "");
  EXPECT_EQ(account.token, "secret");
  EXPECT_EQ(account.endpoint.url, "https://[::1]/k8s");
  EXPECT_EQ(account.endpoint.tls,
            (ClientTlsSettings{
                .authorities = "CA", .server_name = "::1", .certificate = "CERT", .key = "CA"}));
}

TEST(Account, NamesWhatIsWrong) {
  const Folder folder;
  const std::string server = "server: 'https://127.0.0.1:1', insecure-skip-tls-verify: true";
  const auto plugin = [&](const std::string& fields) {
    return Kubeconfig(server, "exec: {apiVersion: v1, " + fields + "}");
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "not a kubeconfig"},
      {"current-context: d\ncontexts: [{name: c}]", "no context called \"d\""},
      {Kubeconfig("", ""), "server"},
      {Kubeconfig("server: 'ftp://127.0.0.1'", ""), "is not a URL"},
      {Kubeconfig("server: 'http://cluster.invalid'", ""), "only for loopback"},
      {Kubeconfig(server + ", certificate-authority-data: '*'", ""), "expected base64"},
      {Kubeconfig(server, "tokenFile: gone"), "gone: No such file"},
      {Kubeconfig(server, R"(token: "a\nb")"), "line break"},
      {Kubeconfig(server, "token: a, as: admin"), "user.as: orslot does not support"},
      {plugin("command: ./gone, installHint: Install it"), "No such file or directory\nInstall it"},
      {plugin("command: sh, args: [-c, exit 3]"), "exited with status 3"},
      {plugin("command: echo, args: ['{}']"), "printed neither"},
      {plugin("command: yes"), "more than 1 MiB"}};
  for (const auto& [text, cause] : cases) {
    const ApiOptions options{folder.Write("config", text)};
    EXPECT_THAT(ErrorOf([&] { ConnectToKubeApi(options); }), HasSubstr(cause));
  }
  EXPECT_THAT(ErrorOf([] {
                RunExecPlugin({.arguments = {"sleep", "60"}, .timeout = 20ms});
              }),
              HasSubstr("did not end in time"));
}

TEST(Account, InAPodFollowsTheRotatingAuthority) {
  const Folder folder;
  const auto rotate = [&](const std::string& name) {
    const Identity authority(name);
    const Identity identity("server", &authority);
    folder.Write("ca.crt", authority.certificate());
    return TlsFiles{folder.Write("tls.crt", identity.certificate()),
                    folder.Write("tls.key", identity.key())};
  };
  std::optional<HttpServer> server;
  const auto serve = [&](uint16_t port, const TlsFiles& files) {
    server.emplace(HttpServer::Options{{"127.0.0.1", port}, files});
    server->Start();
  };
  serve(0, rotate("old"));
  folder.Write("token", "secret");
  setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1", 1);
  setenv("KUBERNETES_SERVICE_PORT", std::to_string(server->port()).c_str(), 1);
  const auto api = ConnectToKubeApi({.account_directory = folder / "."});
  EXPECT_EQ(api->Call({.path = "/"}).status, 404);
  serve(server->port(), rotate("new"));
  EXPECT_TRUE(Eventually([&] { return api->Call({.path = "/"}).status == 404; }));
}

class ApiTest : public testing::Test {
 protected:
  void Connect(const std::string& user, ApiOptions options = {}) {
    options.kubeconfig = folder_.Write("config", Kubeconfig(cluster_, user));
    api_ = ConnectToKubeApi(options);
  }

  // Makes a call that meets these answers in turn, and gives its status and each request's header.
  std::pair<int, std::vector<std::string>> Call(const std::string& method,
                                                const std::vector<std::string>& answers,
                                                const CallOptions& options = {}) {
    auto call = std::async(std::launch::async, [&] { return api_->Call({method, "/"}, options); });
    std::vector<std::string> requests;
    for (const std::string& answer : answers) {
      const Socket socket = listener_.Accept();
      requests.push_back(socket.Read("\r\n\r\n"));
      socket.Send("HTTP/1.1 " + answer + "\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
    }
    return {call.get().status, requests};
  }

  const Folder folder_;
  const Socket listener_;
  const std::string cluster_ = fmt::format("server: 'http://127.0.0.1:{}'", listener_.Listen());
  std::unique_ptr<KubeApi> api_;
};

TEST_F(ApiTest, RereadsTheTokenOnceAfterA401) {
  folder_.Write("token", "old");
  Connect("tokenFile: token");
  folder_.Write("token", "new");
  const auto [status, requests] = Call("POST", {"401 No", "201 Made"});
  EXPECT_EQ(status, 201);
  EXPECT_THAT(requests.at(1), HasSubstr("Bearer new\r\n"));
  EXPECT_EQ(Call("POST", {"401 No", "401 No"}).first, 401);

  const Socket other;
  const std::string elsewhere = fmt::format("server: 'http://127.0.0.1:{}'", other.Listen());
  folder_.Write("config", Kubeconfig(elsewhere, "token: elsewhere"));
  EXPECT_THAT(Call("GET", {"401 No", "200 OK"}).second.at(1), HasSubstr("Bearer new\r\n"));
}

TEST_F(ApiTest, IsRecoveringOnlyAfterItCouldNotConnect) {
  Connect("token: t");
  Call("GET", {"500 Broken"});
  EXPECT_FALSE(api_->recovering());

  const int closed = Socket().Listen();
  const std::string nobody = fmt::format("server: 'http://127.0.0.1:{}'", closed);
  api_ = ConnectToKubeApi({folder_.Write("other", Kubeconfig(nobody, "token: t"))});
  EXPECT_EQ(api_->Call({"GET", "/"}).status, 0);
  EXPECT_TRUE(api_->recovering());
}

TEST_F(ApiTest, RunsAPluginAgainOnlyWhenItsTokenIsRefused) {
  folder_.Write("plugin", R"(echo >> "$RUNS"
      case $KUBERNETES_EXEC_INFO in *'"server":"http://127.0.0.1'*) ;; *) exit 1;; esac
      echo "{\"status\": {\"token\": \"run-$(wc -l < "$RUNS")\"}}")");
  Connect(
      fmt::format("exec: {{apiVersion: v1, command: sh, args: [{}], provideClusterInfo: true, "
                  "env: [{{name: RUNS, value: {}}}]}}",
                  folder_ / "plugin", folder_ / "runs"));
  EXPECT_THAT(Call("GET", {"200 OK"}).second, ElementsAre(HasSubstr("run-1")));
  EXPECT_THAT(Call("GET", {"401 No", "200 OK"}).second,
              ElementsAre(HasSubstr("run-1"), HasSubstr("run-2")));
}

TEST_F(ApiTest, RepeatsOnlyWhatTheServerDidNotActOn) {
  Connect("");
  EXPECT_EQ(Call("POST", {"429 Busy\r\nRetry-After: 0", "201 Made"}).first, 201);
  EXPECT_EQ(Call("POST", {"429 Busy\r\nRetry-After: 31"}).first, 429);  // Past the timeout.
  EXPECT_EQ(Call("GET", {"503 Down\r\nRetry-After: 0", "200 OK"}).first, 200);
  EXPECT_EQ(Call("POST", {"504 Slow\r\nRetry-After: 0"}).first, 504);
}

TEST_F(ApiTest, BoundsItsRateButLetsUrgentCallsPass) {
  Connect("", {.qps = 0.001, .burst = 2});
  EXPECT_EQ(Call("GET", {"200 OK"}).first, 200);
  EXPECT_EQ(Call("GET", {"200 OK"}).first, 200);
  EXPECT_EQ(Call("GET", {}).first, 429);
  EXPECT_EQ(Call("GET", {"200 OK"}, {.urgent = true}).first, 200);
}

TEST_F(ApiTest, SplitsAWatchIntoEventsAndDropsHalfOfOne) {
  Connect("");
  Journal<std::string> events;
  auto watch = std::async(std::launch::async, [&] {
    return api_->Watch("/", {}, [&](const std::string& event) { return events.Add(event), true; });
  });
  {
    const Socket socket = listener_.Accept();
    socket.Read("\r\n\r\n");
    socket.Send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\na\nb\nc\r\n");
    events.Await(2);
    socket.Send("3\r\nd\ne\r\n");
  }
  EXPECT_EQ(watch.get().status, 0);
  EXPECT_THAT(events.items(), ElementsAre("a", "b", "cd"));
}

TEST(DescribeFailure, GivesOneLine) {
  EXPECT_EQ(DescribeFailure({.status = 403, .body = R"({"message":"no\nway"})"}), "403: no way");
  EXPECT_EQ(DescribeFailure({.status = 502, .body = "bad\xffproxy\n"}), "502: bad proxy");
}

std::string Object(const std::string& name, const std::string& more = "") {
  return fmt::format(R"({{"metadata":{{"name":"{0}","resourceVersion":"v{0}"}}{1}}})", name, more);
}

HttpResponse Page(const std::string& items, const std::string& next = "") {
  return {.body = fmt::format(
              R"({{"metadata":{{"resourceVersion":"list","continue":"{}"}},"items":[{}]}})", next,
              items)};
}

std::string Event(const std::string& type, const std::string& object) {
  return fmt::format("{{\"type\":\"{}\",\"object\":{}}}\n", type, object);
}

class ReflectorTest : public testing::Test {
 protected:
  void Start(std::deque<HttpResponse> script, const std::string& path = "/api/v1/pods") {
    api_.Expect(std::move(script));
    reflector_.emplace(
        api_, Reflector::Options{.path = path, .min_backoff = 1ms, .max_backoff = 4ms},
        Reflector::Callbacks{.list_begins = [this] { seen_.Add("begin"); },
                             .object =
                                 [this](Change change, Value object) {
                                   const std::string name = object["metadata"]["name"].str();
                                   if (name == "bad") throw InputError("unreadable");
                                   if (name == "slow") api_.paths().Await(2);
                                   seen_.Add("+~-"[static_cast<int>(change)] + name);
                                   if (name == "slow")
                                     seen_.Add(std::to_string(api_.paths().items().size()));
                                 },
                             .list_ends = [this] { seen_.Add("end"); }});
  }

  ScriptedApi api_;
  Journal<std::string> seen_;
  std::optional<Reflector> reflector_;
};

TEST_F(ReflectorTest, FetchesOnePageAheadThenResumesWatchesFromTheLastVersion) {
  Start({Page(Object("slow"), "a/b="),
         Page(Object("bad") + ',' + Object("b")),
         {.status = 0, .body = Event("MODIFIED", Object("b")) + Event("BOOKMARK", Object("7"))},
         {.status = 503},
         {.body = Event("DELETED", Object("b"))}});
  EXPECT_THAT(seen_.Await(7), ElementsAre("begin", "+slow", "2", "+b", "end", "~b", "-b"));
  EXPECT_THAT(api_.paths().Await(6),
              ElementsAre("/api/v1/pods?limit=500", HasSubstr("&continue=a%2Fb%3D"),
                          HasSubstr("Version=list"), HasSubstr("Version=v7"),
                          HasSubstr("Version=v7"), HasSubstr("Version=vb")));
}

TEST_F(ReflectorTest, ListsAgainAfterEachKindOf410AndAfterNonsense) {
  Start({Page(""),
         {.body = Event("ERROR", R"({"code":410})")},
         {.status = 500},
         Page(Object("a"), "next"),
         {.status = 410},
         Page(Object("b")),
         {.status = 410},
         {.body = "<html>"},
         Page(""),
         {.body = "{\n"},
         Page(""),
         {.body = Event("ERROR", R"({"code":500})")},
         Page(Object("c"))});
  EXPECT_THAT(seen_.Await(16),
              ElementsAre("begin", "end", "begin", "begin", "+a", "begin", "+b", "end", "begin",
                          "begin", "end", "begin", "end", "begin", "+c", "end"));
}

TEST_F(ReflectorTest, ResumesAWatchThatABusyServerEnds) {
  Start({Page(""),
         {.body = Event("ADDED", Object("a")) + Event("ERROR", R"({"code":429})")},
         {.status = 429}});
  EXPECT_THAT(api_.paths().Await(4),
              ElementsAre("/api/v1/pods?limit=500", HasSubstr("Version=list"),
                          HasSubstr("Version=va"), HasSubstr("Version=va")));
}

TEST_F(ReflectorTest, AnAbsentCollectionIsEmptyUntilItAppears) {
  const HttpResponse absent{.status = 404};
  const std::string sorted =
      R"({"apiVersion":"v1","items":[)" + Object("a") + R"(],"metadata":{"resourceVersion":"1"}})";
  Start({absent, absent, absent, {.body = sorted}, absent, absent}, "/apis/orslot.io/v1/things");
  EXPECT_THAT(seen_.Await(7), ElementsAre("begin", "end", "begin", "+a", "end", "begin", "end"));
}

TEST_F(ReflectorTest, PodsAreNeverAbsent) {
  Start({{.status = 404}, Page(Object("a"))});
  EXPECT_THAT(seen_.Await(4), ElementsAre("begin", "begin", "+a", "end"));
}

TEST_F(ReflectorTest, OneDeepObjectHidesNothing) {
  const std::string deep =
      R"(,"x":)" + std::string(500, '[') + R"("]\"\\")" + std::string(500, ']');
  Start({Page(Object("a", deep) + ',' + Object("b")), {.body = Event("ADDED", Object("c", deep))}});
  EXPECT_THAT(seen_.Await(5), ElementsAre("begin", "+a", "+b", "end", "~c"));
}

class ElectorTest : public testing::Test {
 protected:
  std::unique_ptr<Elector> Join(const std::string& name, KubeApi& api, Duration lease = 60s) {
    const auto note = [this, name](const char* what) {
      return [=, this] { seen_.Add(name + what); };
    };
    return std::make_unique<Elector>(
        api, Elector::Options{"ns", "orslot", name, name + ":1", lease, lease / 2, 20ms},
        Elector::Callbacks{note(" gains"), note(" loses"), note(" saves")});
  }

  LeaseStore store_;
  Journal<std::string> seen_;
};

TEST_F(ElectorTest, TheLeaseIsHandedOverOnRequestAndReleasedOnStop) {
  const auto a = Join("a", store_);
  seen_.Await(1);
  const auto b = Join("b", store_);
  EXPECT_TRUE(Eventually([&] { return b->leader_address() == "a:1"; }));
  EXPECT_TRUE(a->leading() && !b->leading() && a->leader_address().empty());

  EXPECT_TRUE(Eventually([&] { return b->RequestHandover(), b->leading(); }));
  EXPECT_TRUE(Eventually([&] { return a->leader_address() == "b:1"; }));
  b->Stop();
  EXPECT_THAT(seen_.Await(7), ElementsAre("a gains", "a saves", "a loses", "b gains", "b saves",
                                          "b loses", "a gains"));
}

TEST_F(ElectorTest, AStuckLeaderStopsLeadingBeforeAnotherStarts) {
  FreezableApi link(store_);
  const auto a = Join("a", link, 1s);
  seen_.Await(1);
  link.Freeze(true);
  const auto b = Join("b", store_);
  EXPECT_TRUE(Eventually([&] { return b->leading(); }));
  EXPECT_FALSE(a->leading());
  seen_.Await(2);
  link.Freeze(false);
  EXPECT_THAT(seen_.Await(3), ElementsAre("a gains", "b gains", "a loses"));
}

TEST_F(ElectorTest, ARenewalThatComesTooLateStartsANewTerm) {
  FreezableApi link(store_);
  const auto a = Join("a", link, 1s);
  seen_.Await(1);
  link.Freeze(true);
  EXPECT_TRUE(Eventually([&] { return !a->leading(); }));
  link.Freeze(false);
  EXPECT_THAT(seen_.Await(3), ElementsAre("a gains", "a loses", "a gains"));
}

TEST_F(ElectorTest, DeletingTheLeaseMakesNoSecondLeader) {
  FreezableApi link(store_);
  const auto a = Join("a", link);
  seen_.Await(1);
  const auto b = Join("b", store_);
  EXPECT_TRUE(Eventually([&] { return b->leader_address() == "a:1"; }));
  link.Freeze(true);
  store_.Delete();
  EXPECT_TRUE(Eventually([&] { return store_.misses() > 5; }));
  EXPECT_FALSE(b->leading());
  link.Freeze(false);
}

}  // namespace
}  // namespace orslot
