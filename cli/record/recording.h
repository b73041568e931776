// What has been seen of a cluster's nodes and pods, and the simulator's files for it.

#pragma once

#include <map>
#include <string>
#include "cli/record/suspensions.h"
#include "codec/pod_reader.h"
#include "model/text/document.h"
#include "model/text/json.h"

namespace orslot {

// Not thread-safe. It keeps what scheduling depends on, and never a command, an image or an env.
class Recording {
 public:
  struct Files {
    std::string cluster;
    std::string workload;
    size_t nodes = 0;
    size_t jobs = 0;
    size_t groups = 0;
    size_t unfinished = 0;  // Of the jobs. They are taken to end now.
    size_t with_claims = 0;
    size_t unstarted = 0;  // Left out, since nothing says how long they would run.
  };

  explicit Recording(Time began) : began_(began) {}

  // These throw InputError.
  void SetNamespace(Value object);
  void SetNode(Value object);
  void RemoveNode(Value object);
  void SetPod(Value object, Time now);
  void RemovePod(Value object, Time now);
  Suspensions& suspensions() { return suspensions_; }

  // What is not set between these two has gone.
  void BeginNodeList();
  void BeginPodList() { ++listing_; }
  void EndPodList(Time now);

  // Whether it has as many pods as the simulator takes.
  bool full() const;
  Files Write(Time now) const;

 private:
  struct Entry {
    PodRef ref;
    JsonObject job;          // Its line, but for the name and the times.
    std::string background;  // Its object, if it is a daemon or a server.
    bool daemon = false;
    bool has_claims = false;
    Time created;
    std::string owner;  // Its controller's UID.
    std::string group;  // Within its namespace. Empty if it names none.
    std::optional<Time> started;
    std::optional<Time> ended;
    int listing = 0;
  };

  // A pod as the simulator is to have it.
  struct Line {
    const Entry* entry = nullptr;
    Time arrival;
    std::string group;
    size_t workers = 0;
  };

  // `lines` are in the order of their pods' creation.
  void AddSuspensions(std::vector<Line>& lines) const;
  // Returns how many there are.
  static size_t FormGroups(std::vector<Line>& lines);
  void KeepIfLargest();

  const Time began_;
  PodReader reader_{{}};
  JsonArray namespaces_;
  std::map<std::string, Json> nodes_;
  std::map<std::string, Json> most_nodes_;  // An autoscaler takes away those that the jobs ran on.
  std::map<std::string, Entry> pods_;       // By UID.
  int listing_ = 0;
  Suspensions suspensions_;
};

}  // namespace orslot
