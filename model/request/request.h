// A pod's request: the shapes that it can run in. All three written forms are read into this one.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/api/constraints.h"
#include "model/api/resources.h"
#include "model/api/sparse.h"
#include "model/api/time.h"
#include "model/match/room.h"

namespace orslot {

// Limits of one request. ParseRequest refuses what passes them.
inline constexpr size_t kMaxShapes = 64;
inline constexpr int kMaxSlots = 1024;
inline constexpr int kMaxWorkers = 10'000;
inline constexpr size_t kMaxResourceTypes = 16;
inline constexpr size_t kMaxRequestBytes = size_t{64} * 1024;

// Bit i stands for Request::shapes[i].
using ShapeSet = uint64_t;
inline constexpr ShapeSet kAllShapes = ~ShapeSet{0};
constexpr ShapeSet ShapeBit(size_t shape) { return ShapeSet{1} << shape; }

// What a shape writes into the pod besides resources. Shapes mix only where this agrees.
struct Settings {
  Labels node_selector;
  std::vector<Toleration> tolerations;
  Labels env;
  std::string image;
  Labels device;          // The attributes that its devices must have.
  Amount gpu_memory = 0;  // If set, its one GPU stands for whatever has so much.
  auto operator<=>(const Settings&) const = default;
};

struct CountRange {
  int min = 1;
  int max = 1;
  bool operator==(const CountRange&) const = default;
};

// A shape's place in a request that says how many workers there are.
struct Post {
  int formation = 0;
  int part = 0;
  CountRange workers;  // Of the whole part.
};

// One way to make up the whole group, such as "four workers with an A100 each". Only a jobspec of
// unlike nodes gives it several parts, and then their numbers are fixed.
struct Formation {
  struct Part {
    ShapeSet shapes = 0;
    CountRange workers;
  };

  std::vector<Part> parts;
  ShapeSet shapes = 0;
  CountRange workers{0, 0};
};

struct Shape {
  std::string label;
  Resources resources;  // Of one slot, with aliases resolved. A written zero stays an entry.
  Sparse<Settings> settings;
  std::optional<Duration> duration;
  double speed = 1;
  Duration after{0};
  double weight = 1;
  Demand demand;  // `resources`, laid out on sockets and cards.
  ShapeSet mixes_with = 0;
  std::optional<Post> post;  // All of a request's shapes have one, or none has.
};

// How many slots of each shape one pod takes, by index into Request::shapes.
using Counts = std::vector<int>;

// The type of device that a mix takes, where that matters.
struct DeviceChoice {
  std::string type;  // DeviceType::counter. Empty for any.
  std::string resource;
  Amount each = 0;  // For `gpuMemory`: how much of `resource` stands in for the shape's GPU.
  auto operator<=>(const DeviceChoice&) const = default;
};

// One way to meet a request on one node.
struct Mix {
  Counts counts;
  std::string label;  // "gpu" for one slot; otherwise "gpu=2" or "gpu=1,cpu=2".
  ShapeSet shapes = 0;
  size_t first_shape = 0;            // Its settings are those of the whole mix.
  Demand demand;                     // `total` is what the pod's container gets.
  std::optional<Duration> duration;  // The longest; unknown if any is.
  Sparse<DeviceChoice> device;       // `demand` has its counter.
  double speed = 1;                  // The lowest.
};

struct Request {
  std::vector<Shape> shapes;  // In listed order; never empty.
  std::string select = "preferred";
  bool has_speeds = false;  // Some shape gives one.
  int min_slots = 1;
  int max_slots = 1;
  bool mix = true;
  // Set where a jobspec puts all of a pod's slots under one socket. Its shapes then have no parts.
  std::optional<Demand::Tenancy> one_socket;
  bool whole_node = false;
  int nodes = 1;             // Above 1 only in a jobspec, which then describes that many workers.
  std::string nodes_within;  // "rack" or "zone" where a jobspec keeps its nodes in one.
  bool nodes_mix = true;     // False where all of those workers must take the same shape.
  // The number of workers is chosen with the shape, and the pods' owner is resized to it.
  bool chooses_size = false;
  std::vector<Formation> formations;  // In listed order.

  // Every way to meet the request, in order of preference, where those are few enough to try one
  // by one, as they are for one slot or without mixing. Otherwise empty: use BestMix.
  std::vector<Mix> listed;
};

// How long work takes at `speed`, that takes `duration` at 1. At most kMaxDuration.
Duration AtSpeed(Duration duration, double speed);

// Whether `counts` is a way to meet `request`. For counts that were stored in a pod.
bool IsMixOf(const Request& request, const Counts& counts);
// Requires IsMixOf.
Mix MakeMix(const Request& request, const Counts& counts, const DeviceChoice& device = {});
// The resource of which a demand may choose the type: the GPU, or else its one extended resource.
// Empty if there is none.
std::string DeviceOf(const Demand& demand);
bool AsksForGpuMemory(const Request& request);
// The demand of that Mix alone.
Demand DemandOf(const Request& request, const Counts& counts);
// The fewest slots of each shape alone, in listed order.
std::vector<Mix> SmallestMixes(const Request& request);
// Splits `allowed` into the sets whose shapes may share a pod, in listed order.
std::vector<ShapeSet> MixableSets(const Request& request, ShapeSet allowed);
// Works out `mixes_with`, `formations` and `listed` from a request's other fields.
void Finish(Request& request);

struct RequestOptions {
  std::string gpu_resource = "nvidia.com/gpu";
  std::optional<bool> use_gpu;       // orslot.io/use-gpu
  std::optional<Duration> duration;  // orslot.io/duration: at speed 1, for shapes that give none.
};

// Reads the value of orslot.io/or_slot. Throws InputError with the field and the cause.
Request ParseRequest(std::string_view text, const RequestOptions& options);

// The request of a pod with no annotation: one shape, "default", that changes nothing (but for the
// GPU that `use_gpu` adds).
Request PlainRequest(const RequestOptions& options);

}  // namespace orslot
