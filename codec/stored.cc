#include "codec/stored.h"

#include <fmt/format.h>

#include <cfloat>

#include "codec/annotations.h"
#include "codec/fields.h"
#include "model/text/text.h"

namespace orslot {
namespace {

constexpr int64_t kMostIndex = 1 << 20;

int ReadIndex(Value value) { return value ? static_cast<int>(value.AsInteger(0, kMostIndex)) : 0; }

bool ReadFlag(Value value) { return value && value.AsBool(); }

void CheckVersion(Value root, std::string_view annotation) {
  const int64_t version = root["v"] ? root["v"].AsInteger(1, INT32_MAX) : kStoredVersion;
  if (version <= kStoredVersion) return;
  throw LaterVersionError(
      fmt::format("its annotation {} is of version {}, from a later release of orslot; this one "
                  "reads version {}",
                  annotation, version, kStoredVersion));
}

JsonObject LineageToJson(const Lineage& lineage) {
  JsonObject object{{"v", kStoredVersion}, {"since", FormatTime(lineage.since)}};
  JsonArray tried;
  for (size_t shape = 0; shape < kMaxShapes; ++shape) {
    if ((lineage.tried & ShapeBit(shape)) != 0) tried.Add(shape);
  }
  if (!tried.empty()) object.Add("tried", tried);
  if (lineage.replacements > 0) object.Add("replacements", lineage.replacements);
  return object;
}

Lineage ReadLineage(Value object) {
  Lineage lineage{object.Require("since").As(ParseTime)};
  for (const Value shape : object["tried"]) {
    lineage.tried |= ShapeBit(shape.AsInteger(0, kMaxShapes - 1));
  }
  lineage.replacements = ReadIndex(object["replacements"]);
  return lineage;
}

template <typename Container>
void AddUnlessEmpty(JsonObject& object, std::string_view key, const Container& value) {
  if (!value.empty()) object.Add(key, value);
}

// All that a pod has waited, unless it is a victim's successor.
Duration AgeAtBind(const Grant& grant) {
  return std::max(grant.at - grant.waited_since.value_or(grant.at), Duration(0));
}

}  // namespace

std::string DigestOf(const PodRequirements& requirements) {
  return StableDigest(requirements.source);
}

std::string EncodeState(const State& state) {
  const auto& [record, original, request, container, owner] = state;
  JsonObject object = LineageToJson(record.lineage);
  object.Add("id", record.id).Add("counts", JsonArray::Of(record.applied.counts));
  AddUnlessEmpty(object, "withheld", JsonArray::Of(record.applied.withheld));
  AddUnlessEmpty(object, "classes", JsonObject::Of(*record.applied.classes));
  if (const auto& [type, resource, each] = *record.applied.device; !type.empty()) {
    object.Add("device", JsonObject{{"type", type}, {"resource", resource}, {"each", each}});
  }
  AddUnlessEmpty(object, "requests", ToJson(original.container.requests));
  AddUnlessEmpty(object, "limits", ToJson(original.container.limits));
  AddUnlessEmpty(object, "image", original.image);
  AddUnlessEmpty(object, "selectors", JsonArray::Of(original.added_selectors));
  AddUnlessEmpty(object, "tolerations", JsonArray::Of(original.added_tolerations));
  AddUnlessEmpty(object, "added", JsonArray::Of(original.added_resources));
  AddUnlessEmpty(object, "tolerates", JsonArray::Of(original.tolerated_resources));
  AddUnlessEmpty(object, "unlimited", JsonArray::Of(original.unlimited));
  AddUnlessEmpty(object, "request", request);
  AddUnlessEmpty(object, "container", container);
  AddUnlessEmpty(object, "owner", owner);
  AddUnlessEmpty(object, "pinned", record.pinned);
  if (record.edited) object.Add("edited", true);
  if (record.incarnation != 0) object.Add("incarnation", record.incarnation);
  return object.text();
}

State DecodeState(std::string_view text) {
  const Document document = Document::ParseJson(std::string(text));
  const Value root = document.root();
  CheckVersion(root, annotation::kState);
  State state{{root["id"].str(), {{}, ReadStrings(root["withheld"])}, ReadLineage(root)},
              {{ReadResources(root["requests"]), ReadResources(root["limits"])},
               root["image"].str(),
               ReadStrings(root["selectors"])}};
  const Value device = root["device"];
  state.record.applied.classes = ReadLabels(root["classes"]);
  state.record.applied.device =
      DeviceChoice{device["type"].str(), device["resource"].str(), ReadIndex(device["each"])};
  state.record.edited = ReadFlag(root["edited"]);
  state.record.pinned = root["pinned"].str();
  if (const Value incarnation = root["incarnation"])
    state.record.incarnation = incarnation.AsInteger(0, INT64_MAX / 2);
  state.original.added_resources = ReadStrings(root["added"]);
  state.original.tolerated_resources = ReadStrings(root["tolerates"]);
  state.original.unlimited = ReadStrings(root["unlimited"]);
  state.request = root["request"].str();
  state.container = root["container"].str();
  state.owner = root["owner"].str();
  for (const Value count : root["counts"]) state.record.applied.counts.push_back(ReadIndex(count));
  for (const Value index : root["tolerations"]) {
    state.original.added_tolerations.push_back(ReadIndex(index));
  }
  return state;
}

std::string EncodeMark(const Mark& mark) {
  JsonObject object = LineageToJson(mark.lineage);
  if (mark.untracked) object.Add("untracked", *mark.untracked);
  AddUnlessEmpty(object, "unlabelled", JsonObject::Of(mark.unlabelled));
  if (!mark.cause.reason.empty())
    object.Add("reason", mark.cause.reason).Add("message", mark.cause.message);
  return object.text();
}

Mark DecodeMark(std::string_view text) {
  const Document document = Document::ParseJson(std::string(text));
  const Value root = document.root();
  CheckVersion(root, annotation::kReplacing);
  const Value untracked = root["untracked"];
  return {ReadLineage(root),
          untracked ? std::optional(untracked.AsBool()) : std::nullopt,
          ReadLabels(root["unlabelled"]),
          {root["reason"].str(), root["message"].str()}};
}

std::string EncodeCleared(const Cleared& cleared) {
  JsonArray victims;
  for (const auto& [place, pod, since] : cleared.victims) {
    victims.Add(JsonArray{fmt::format("{:x}", place), fmt::format("{:x}", pod), FormatTime(since)});
  }
  return JsonObject{{"v", kStoredVersion},
                    {"at", FormatTime(cleared.at)},
                    {"nodes", JsonArray::Of(cleared.nodes)},
                    {"victims", victims}}
      .text();
}

Cleared DecodeCleared(std::string_view text) {
  const Document document = Document::ParseJson(std::string(text));
  const Value root = document.root();
  CheckVersion(root, annotation::kCleared);
  const auto hash = [](const std::string& digits) { return std::stoull(digits, nullptr, 16); };
  Cleared cleared{root.Require("at").As(ParseTime), ReadStrings(root["nodes"])};
  for (const Value victim : root["victims"]) {
    cleared.victims.push_back(
        {victim.at(0).As(hash), victim.at(1).As(hash), victim.at(2).As(ParseTime)});
  }
  return cleared;
}

std::string EncodeGrant(const Grant& grant, std::string_view uid) {
  const Footprint& footprint = grant.footprint;
  JsonObject object{{"v", kStoredVersion},
                    {"uid", uid},
                    {"shape", grant.shape},
                    {"at", FormatTime(grant.at)},
                    {"resources", ToJson(footprint.total)}};
  if (grant.duration) object.Add("duration", FormatDuration(*grant.duration));
  if (grant.workers > 0) object.Add("workers", grant.workers);
  if (grant.waited_since) object.Add("since", FormatTime(*grant.waited_since));
  if (grant.overtook != kNever) object.Add("overtook", FormatTime(grant.overtook));
  if (grant.limit) object.Add("limit", FormatDuration(*grant.limit));
  if (grant.limit_from) object.Add("limitFrom", FormatTime(*grant.limit_from));
  if (grant.speed != 1) object.Add("speed", grant.speed);
  if (grant.backfilled) object.Add("backfilled", true);
  if (grant.waited != AgeAtBind(grant))
    object.Add("waited", FormatDuration(std::min(grant.waited, kMaxDuration)));
  JsonArray sockets;
  for (const Footprint::SocketShare& share : footprint.sockets) {
    JsonObject socket{{"socket", share.socket}, {"resources", ToJson(share.resources)}};
    sockets.Add(share.whole ? socket.Add("whole", true) : socket);
  }
  AddUnlessEmpty(object, "sockets", sockets);
  JsonArray cards;
  for (const Footprint::CardShare& share : footprint.cards) {
    cards.Add(JsonObject{{"card", share.card}, {"thousandths", share.amount}});
  }
  AddUnlessEmpty(object, "cards", cards);
  if (footprint.whole_node) object.Add("wholeNode", true);
  return object.text();
}

std::optional<Grant> DecodeGrant(std::string_view text, std::string_view uid) {
  const Document document = Document::ParseJson(std::string(text));
  const Value root = document.root();
  if (root["uid"].text() != uid) return std::nullopt;
  CheckVersion(root, annotation::kGrant);
  Grant grant{
      root["shape"].str(),
      {.total = ReadResources(root["resources"]), .whole_node = ReadFlag(root["wholeNode"])},
      root.Require("at").As(ParseTime),
      ReadDuration(root["duration"])};
  grant.workers = ReadIndex(root["workers"]);
  grant.waited_since = ReadTime(root["since"]);
  grant.overtook = ReadTime(root["overtook"]).value_or(kNever);
  grant.limit = ReadDuration(root["limit"]);
  grant.limit_from = ReadTime(root["limitFrom"]);
  if (const Value speed = root["speed"]) grant.speed = speed.AsNumber(DBL_MIN, DBL_MAX);
  grant.backfilled = ReadFlag(root["backfilled"]);
  grant.waited = ReadDuration(root["waited"]).value_or(AgeAtBind(grant));
  for (const Value share : root["sockets"]) {
    grant.footprint.sockets.push_back(
        {ReadIndex(share["socket"]), ReadResources(share["resources"]), ReadFlag(share["whole"])});
  }
  for (const Value share : root["cards"]) {
    grant.footprint.cards.push_back({ReadIndex(share["card"]), ReadIndex(share["thousandths"])});
  }
  return grant;
}

}  // namespace orslot
