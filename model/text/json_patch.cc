#include "model/text/json_patch.h"
#include <algorithm>

namespace orslot {

JsonPatch::Place JsonPatch::Place::operator[](std::string_view key) const {
  Place member{value[key], path + '/'};
  for (const char c : key) {
    if (c == '~' || c == '/') {
      member.path += c == '~' ? "~0" : "~1";
    } else {
      member.path += c;
    }
  }
  return member;
}

JsonPatch::Place JsonPatch::Place::at(size_t index) const {
  return {value.at(index), path + '/' + std::to_string(index)};
}

std::vector<JsonPatch::Place> JsonPatch::Place::ItemsBackwards() const {
  std::vector<Place> items;
  for (const Value item : value) items.push_back({item, path + '/' + std::to_string(items.size())});
  std::ranges::reverse(items);
  return items;
}

void JsonPatch::Set(const Place& parent, std::string_view key, std::string_view text) {
  const Place member = parent[key];
  if (member.value && member.value.text() == text) return;
  Ensure(parent);
  Put(member, text);
}

void JsonPatch::Put(const Place& place, const Json& value) {
  operations_.Add(Change("add", place.path).Add("value", value));
}

void JsonPatch::Append(const Place& list, const Json& item) {
  if (!list.value && made_.insert(list.path).second) {
    Put(list, JsonArray().Add(item));
  } else {
    Put({{}, list.path + "/-"}, item);
  }
}

void JsonPatch::Ensure(const Place& place) {
  if (!place.value && made_.insert(place.path).second) Put(place, JsonObject());
}

void JsonPatch::Remove(const Place& place) {
  if (place.value) operations_.Add(Change("remove", place.path));
}

void JsonPatch::Require(const Place& place) {
  operations_.Add(JsonObject{{"op", "test"}, {"path", place.path}, {"value", place.value}});
}

JsonObject JsonPatch::Change(std::string_view operation, const std::string& path) {
  changes_ = true;
  return {{"op", operation}, {"path", path}};
}

}  // namespace orslot
