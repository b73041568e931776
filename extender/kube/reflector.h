#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <mutex>
#include "extender/kube/api.h"
#include "model/api/time.h"
#include "model/text/document.h"

namespace orslot {

enum class Change : uint8_t { kListed, kUpdated, kDeleted };

// Follows one collection on a thread of its own: lists it, watches it, and recovers from whatever
// goes wrong. It stores no objects, and holds two pages of a list at most.
//
// A collection outside the core group may be absent, as a CRD's is until it is installed. It then
// counts as loaded and empty, and is looked for again, less and less often.
class Reflector {
 public:
  struct Options {
    std::string path;  // Such as "/api/v1/pods"; it may have a query with selectors.
    Duration watch_timeout = std::chrono::seconds(90);  // A watch that is silent so long is dead.
    int page_size = 500;
    Duration min_backoff = std::chrono::milliseconds(100);
    Duration max_backoff = std::chrono::seconds(5);
    Duration max_absence_pause = std::chrono::minutes(1);  // The first is twice `max_backoff`.
    std::vector<std::string> other_versions;  // Paths to try where `path` is not served.
  };

  // Called on the reflector's thread; one that blocks holds the stream back and loses nothing.
  // Between `list_begins` and `list_ends` each object of the collection comes as kListed, so what
  // did not come has gone. A list that fails has no end: another begins. Unless the collection was
  // absent, `list_begins` comes before the request, so the list shows whatever the consumer had
  // learnt by other ways until then.
  struct Callbacks {
    std::function<void()> list_begins;
    // The Value lives for the call, and lacks what ParseApiJson leaves out; listed objects also
    // lack `kind`. An InputError is logged, and only that object is skipped.
    std::function<void(Change, Value)> object;
    std::function<void()> list_ends;
  };

  // Starts at once. `api` must outlive the reflector, whose destructor stops and joins the thread.
  Reflector(KubeApi& api, Options options, Callbacks callbacks);

  // How long ago the API server last showed that our view is current. Thread-safe.
  Duration age() const;
  // Why our view is known to be behind; empty if it is not. Thread-safe.
  std::string trouble() const;

 private:
  enum class Step : uint8_t { kDone, kFailed };

  void Run(const std::stop_token& stop);
  Step List(const std::stop_token& stop);
  Step Watch(const std::stop_token& stop);
  // Returns the failure that an ERROR event reports.
  std::optional<HttpResponse> Apply(Value event);
  void Deliver(Change change, Value object) const;
  Step Fail(std::string_view verb, std::string_view cause, const std::stop_token& stop);
  void EndFailure(std::chrono::steady_clock::time_point at);
  std::string PathWith(std::string_view query) const;
  void NoteNews() { last_news_ = std::chrono::steady_clock::now(); }

  KubeApi& api_;
  const Options options_;
  const Callbacks callbacks_;

  // Only the thread uses these.
  std::string version_;  // Where the next watch starts; empty if a list must come first.
  bool absent_ = false;
  std::string path_;  // The one that is served.

  std::atomic<std::chrono::steady_clock::time_point> last_news_;

  mutable std::mutex mutex_;  // Guards the next two.
  std::string failure_;
  std::chrono::steady_clock::time_point failing_until_;
  std::jthread thread_;  // Last, so that it ends before the rest.
};

}  // namespace orslot
