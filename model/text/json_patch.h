// Builds a JSON Patch (RFC 6902) against a document that the caller has in hand.

#pragma once

#include <set>
#include <string>
#include <string_view>

#include <vector>
#include "model/text/json.h"

namespace orslot {

class JsonPatch {
 public:
  // A path, and what the original document has there.
  struct Place {
    Value value;
    std::string path;

    Place operator[](std::string_view key) const;
    Place at(size_t index) const;
    // Last to first, the order in which they can be removed.
    std::vector<Place> ItemsBackwards() const;
  };

  explicit JsonPatch(Value document) : root_{document, ""} {}

  const Place& root() const { return root_; }

  // Sets `key` of the mapping at `parent`, which is made if it is missing; its own parent must
  // exist. Does nothing if the text is already there.
  void Set(const Place& parent, std::string_view key, std::string_view text);
  void Put(const Place& place, const Json& value);
  // Adds to the list at `list`, which is made if it is missing.
  void Append(const Place& list, const Json& item);
  // Makes an empty mapping at `place` if nothing is there.
  void Ensure(const Place& place);
  // Does nothing if it is missing. Remove a list's items last to first.
  void Remove(const Place& place);
  // Fails the whole patch unless the place still has what the original has.
  void Require(const Place& place);

  bool empty() const { return !changes_; }
  std::string text() const { return operations_.text(); }

 private:
  JsonObject Change(std::string_view operation, const std::string& path);

  Place root_;
  JsonArray operations_;
  bool changes_ = false;
  std::set<std::string> made_;
};

}  // namespace orslot
