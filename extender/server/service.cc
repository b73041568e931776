#include "extender/server/service.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "extender/history/historian.h"
#include "extender/reports/publisher.h"
#include "extender/server/forecaster.h"
#include "extender/server/journal.h"
#include "extender/server/metrics.h"
#include "extender/server/verbs.h"
#include "extender/server/webhook.h"
#include "extender/status/page.h"
#include "extender/writes/actuator.h"
#include "model/text/error.h"

namespace orslot {
namespace {

constexpr int kWriters = 16;
constexpr int kRequestThreads = 4;
constexpr Duration kGrace = std::chrono::seconds(5);
// Anyone may reach these two ports. A review holds two objects, of at most 3 MiB each.
// The API server keeps its connections to a replica that is going, and tries no call twice.
constexpr HttpLimits kWebhookLimits{
    .body_bytes = 8 << 20, .buffered_bytes = 64 << 20, .quiet = std::chrono::seconds(2)};
constexpr HttpLimits kMetricsLimits{.body_bytes = 1 << 10};

std::unique_ptr<KubeApi> Connect(const ServiceOptions& options) {
  if (options.cluster) return nullptr;
  return ConnectToKubeApi({options.kubeconfig, options.config.api.qps, options.config.api.burst});
}

HttpServer::Options Listening(const std::string& flag, const std::string& address, TlsFiles tls,
                              const HttpLimits& limits = {}) {
  return {.address = WithContext(flag, [&] { return Address::Parse(address); }),
          .tls = std::move(tls),
          .limits = limits,
          .threads = kRequestThreads};
}

HttpServer::Options VerbsPort(const ServiceOptions& options) {
  TlsFiles tls;
  if (!options.client_ca.empty())
    tls = {options.tls_certificate, options.tls_key, options.client_ca};
  HttpServer::Options port = Listening("--listen", options.listen, tls);
  if (!port.address.IsLoopback() && options.client_ca.empty()) {
    throw InputError("--listen " + options.listen +
                     " is not loopback, and whoever reaches it can bind pods: it needs "
                     "--client-ca, --tls-cert and --tls-key");
  }
  return port;
}

HttpResponse Text(int status, std::string text) { return {status, kTextType, std::move(text)}; }

}  // namespace

class Service::Parts {
 public:
  explicit Parts(ServiceOptions options)
      : options_(std::move(options)),
        verbs_port_(VerbsPort(options_)),
        metrics_port_(Listening("--metrics-listen", options_.metrics_listen, {}, kMetricsLimits)),
        api_(Connect(options_)),
        engine_(config().scheduler),
        leadership_(api_.get(), engine_, config()),
        actuator_(api_.get(), engine_, leadership_, *writers_, pod_options(), config().election.ns),
        binder_(api_.get(), engine_, leadership_, *binders_, pod_options()),
        verbs_(engine_, leadership_, binder_, pod_options()) {
    RouteVerbs();
    RouteMetrics();
    if (!options_.webhook_listen.empty()) RouteWebhooks();
  }

  ~Parts() {
    ready_ = false;
    stopping_ = true;
    verbs_port_.Stop(kGrace);
    status_page_.Stop();
    historian_.Stop();
    publisher_.reset();
    forecaster_.reset();
    leadership_.Stop();
    if (webhook_port_) webhook_port_->Stop(kGrace);
    metrics_port_.Stop({});
    webhook_.reset();
    engine_.Stop();
    binders_.reset();
    writers_.reset();
  }

  void Start() {
    engine_.Start([this](const Action& action, Time now) {
      LogAction(action);
      metrics_.Count(action);
      historian_.Note(action, now);
      actuator_.Perform(action, now);
      if (const auto* resume = std::get_if<action::ResumeBinds>(&action))
        binder_.Resume(resume->uids);
    });
    leadership_.Start(Election(), [this] {
      binders_->Drain(kGrace);
      writers_->Drain(kGrace);
    });
    if (options_.cluster) {
      engine_.Ask([&](Scheduler& scheduler) { Load(*options_.cluster, scheduler); });
      spdlog::info("loaded {} nodes from a file; binds are kept in memory",
                   options_.cluster->nodes.size());
    }
    if (config().expected_starts) forecaster_.emplace(engine_, config().scheduler);
    if (api_) publisher_.emplace(*api_, engine_, leadership_, listings_);
    historian_.Start();
    verbs_port_.Start();
    if (webhook_port_) webhook_port_->Start();
    metrics_port_.Start();
    spdlog::info("serving the verbs on port {}, and metrics on port {}", verbs_port_.port(),
                 metrics_port_.port());
    if (webhook_port_) {
      spdlog::info("serving the webhooks on port {}", webhook_port_->port());
    } else {
      spdlog::warn(
          "advisory mode: without --webhook-listen pods are not changed, so a shape is only booked "
          "and the container does not get what it did not request");
    }
  }

 private:
  const Config& config() const { return options_.config; }
  PodOptions pod_options() const { return PodOptionsOf(config()); }

  // Routes POST /verb, and times it to its answer.
  void Route(HttpServer& port, const std::string& verb, Handler handler) {
    port.Route("POST", "/" + verb,
               [this, verb, handler = std::move(handler)](HttpRequest request, Reply reply) {
                 const auto began = std::chrono::steady_clock::now();
                 handler(std::move(request),
                         [this, verb, began, reply = std::move(reply)](HttpResponse response) {
                           reply(std::move(response));
                           metrics_.ObserveRequest(verb, std::chrono::steady_clock::now() - began);
                         });
               });
  }

  void RouteVerbs() {
    const auto route = [&](const std::string& verb, std::string (Verbs::*answer)(std::string)) {
      Route(verbs_port_, verb, [this, answer](HttpRequest request, const Reply& reply) {
        reply({.body = (verbs_.*answer)(std::move(request.body))});
      });
    };
    route("filter", &Verbs::Filter);
    route("prioritize", &Verbs::Prioritize);
    route("preempt", &Verbs::Preempt);
    Route(verbs_port_, "bind", [this](HttpRequest request, const Reply& reply) {
      verbs_.Bind(std::move(request.body), reply);
    });
  }

  void RouteWebhooks() {
    webhook_port_.emplace(Listening("--webhook-listen", options_.webhook_listen,
                                    {options_.tls_certificate, options_.tls_key}, kWebhookLimits));
    webhook_.emplace(api_.get(), engine_, leadership_, config(), options_.tls_certificate);
    Route(*webhook_port_, "mutate", [this](HttpRequest request, const Reply& reply) {
      webhook_->Mutate(std::move(request), reply);
    });
    Route(*webhook_port_, "validate", [this](HttpRequest request, const Reply& reply) {
      webhook_->Validate(std::move(request), reply);
    });
  }

  void RouteMetrics() {
    const auto route = [&](const std::string& path, auto answer) {
      metrics_port_.Route(
          "GET", path,
          [answer](const HttpRequest& /*request*/, const Reply& reply) { reply(answer()); });
    };
    // Through the engine, so that a stuck one fails the probe.
    route("/healthz", [this] { return engine_.Ask([](Scheduler&) { return Text(200, "ok\n"); }); });
    route("/readyz", [this] {
      // It stays ready through later terms: the webhook can gate pods while the cluster reloads.
      if (!stopping_ && engine_.WaitUntilStarted({})) ready_ = true;
      return ready_ ? Text(200, "ok\n") : Text(503, "loading the cluster, or stopping\n");
    });
    route("/metrics", [this] {
      return HttpResponse{200, "text/plain; version=0.0.4; charset=utf-8", Scrape()};
    });
  }

  std::string Scrape() {
    bool granting = false;
    std::vector<Reading> readings = engine_.Ask([&](Scheduler& scheduler) {
      granting = scheduler.granting() && leadership_.leading();
      return TakeReadings(scheduler);
    });
    readings.push_back({"leader", "1 on the replica that grants.", {{{}, granting ? 1.0 : 0.0}}});
    Reading& ages = readings.emplace_back(
        Reading{"watch_age_seconds", "The time since a watch last showed that it is current."});
    for (const auto& [kind, age] : leadership_.WatchAges()) {
      ages.samples.emplace_back(Labels{{"kind", kind}}, Seconds(age));
    }
    return metrics_.Render(readings);
  }

  std::optional<Elector::Options> Election() const {
    if (!options_.leader_elect) return std::nullopt;
    std::string address;
    if (webhook_port_ && !options_.advertise.empty()) {
      const std::string& given = options_.advertise;
      const bool has_port =
          std::ranges::count(given, ':') == 1 || given.find("]:") != std::string::npos;
      address = has_port
                    ? WithContext("--advertise", [&] { return Address::Parse(given); }).ToString()
                    : Address{given, webhook_port_->port()}.ToString();
    }
    const auto& election = config().election;
    return Elector::Options{election.ns,          election.lease,          "",
                            std::move(address),   election.lease_duration, election.renew_deadline,
                            election.retry_period};
  }

  const ServiceOptions options_;
  Metrics metrics_;
  HttpServer verbs_port_;
  HttpServer metrics_port_;
  std::optional<HttpServer> webhook_port_;
  std::unique_ptr<KubeApi> api_;
  Engine engine_;
  Leadership leadership_;
  std::unique_ptr<WorkPool> writers_ = std::make_unique<WorkPool>(kWriters);
  // Apart, since a bind that waits behind a large group's ungating outlasts kube-scheduler's
  // patience.
  std::unique_ptr<WorkPool> binders_ = std::make_unique<WorkPool>(kWriters);
  Actuator actuator_;
  Binder binder_;
  Verbs verbs_;
  Listings listings_{engine_};
  Historian historian_{api_.get(), engine_, leadership_, config().election.ns};
  StatusPage status_page_{verbs_port_, api_.get(), engine_,
                          leadership_, listings_,  historian_.recents()};
  std::optional<Forecaster> forecaster_;
  std::optional<Publisher> publisher_;
  std::optional<Webhook> webhook_;
  std::atomic<bool> ready_ = false;
  std::atomic<bool> stopping_ = false;
};

Service::Service(ServiceOptions options) {
  if (options.config.expected_starts)
    options.config.scheduler.forecast_patience = kForecastPatience;
  parts_ = std::make_unique<Parts>(std::move(options));
  parts_->Start();
}

Service::~Service() = default;

}  // namespace orslot
