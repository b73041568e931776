#include "extender/status/page.h"

#include "extender/http/query.h"
#include "extender/status/files.h"
#include "model/api/names.h"
#include "model/text/error.h"

namespace orslot {
namespace {

constexpr size_t kMostRecent = 50;
constexpr size_t kLongestSearch = 300;

QueueQuery ReadQuery(std::string_view path) {
  QueueQuery query{QueryParameter(path, "namespace"), QueryParameter(path, "search")};
  if (!query.ns.empty() && !IsNamespaceName(query.ns))
    throw InputError(Quote(query.ns) + " is not a namespace's name");
  if (query.search.size() > kLongestSearch) throw InputError("the search is too long");
  if (const std::string offset = QueryParameter(path, "offset"); !offset.empty()) {
    const int64_t number = ToDecimal(offset).value_or(-1);
    if (number < 0) throw InputError(Quote(offset) + " is not an offset");
    query.offset = number;
  }
  return query;
}

template <typename Kind>
void Remember(const Action& action, Time now, std::deque<StatusSnapshot::Recent<Kind>>& recent) {
  if (const auto* its = std::get_if<Kind>(&action)) recent.push_front({now, *its});
  if (recent.size() > kMostRecent) recent.pop_back();
}

}  // namespace

StatusPage::StatusPage(HttpServer& port, Engine& engine, const Leadership& leadership,
                       Listings& listings)
    : engine_(engine), leadership_(leadership), listings_(listings) {
  for (const StatusFile& file : StatusFiles()) {
    port.Route(
        "GET", std::string(file.path), [file](const HttpRequest& /*request*/, const Reply& reply) {
          reply({200, std::string(file.type) + "; charset=utf-8", std::string(file.content)});
        });
  }
  port.Route("GET", "/status.json", [this](const HttpRequest& request, const Reply& reply) {
    Answer(reply, [this, query = ReadQuery(request.path)] {
      return HttpResponse{.body = Serialize(TakeSnapshot(), query)};
    });
  });
  port.Route("GET", "/node.json", [this](const HttpRequest& request, const Reply& reply) {
    Answer(reply, [this, name = QueryParameter(request.path, "name")] {
      const auto node =
          engine_.Ask([&](Scheduler& scheduler) { return scheduler.NodeNamed(name); });
      return node ? HttpResponse{.body = Serialize(*node)}
                  : HttpResponse{404, kTextType, "there is no such node\n"};
    });
  });
}

void StatusPage::Note(const Action& action, Time now) {
  Remember(action, now, history_.grants);
  Remember(action, now, history_.evictions);
}

void StatusPage::Answer(const Reply& reply, std::function<HttpResponse()> write) {
  writer_->Submit("", [reply, write = std::move(write)](int /*attempt*/) {
    reply(write());
    return WorkPool::Then::kDone;
  });
}

StatusSnapshot StatusPage::TakeSnapshot() {
  StatusSnapshot snapshot{
      .role = "loading", .lag = leadership_.FindLag(), .queue = listings_.Current()};
  engine_.Ask([&](Scheduler& scheduler) {
    snapshot.now = scheduler.now();
    snapshot.gpu_resource = scheduler.config().gpu_resource;
    snapshot.history = history_;
    if (!scheduler.started()) return;
    snapshot.role = snapshot.queue ? "leader" : "follower";
    snapshot.nodes = scheduler.Nodes();
    if (snapshot.queue) snapshot.teams = scheduler.Balances();
  });
  return snapshot;
}

}  // namespace orslot
