#include "model/text/json.h"

#include <fmt/format.h>

#include <cmath>

namespace orslot {
namespace {

void AppendString(std::string_view text, std::string& out) {
  out += '"';
  size_t copied = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto c = static_cast<unsigned char>(text[i]);
    if (c >= 0x20 && c != '"' && c != '\\') continue;
    out += text.substr(copied, i - copied);
    const char letter = c == '\t' ? 't' : (c == '\n' ? 'n' : text[i]);
    out += letter < 0x20 ? fmt::format("\\u{:04x}", c) : std::string{'\\', letter};
    copied = i + 1;
  }
  out += text.substr(copied);
  out += '"';
}

void AppendValue(Value value, std::string& out) {
  if (value.is_map() || value.is_list()) {
    out += value.is_map() ? '{' : '[';
    const char* separator = "";
    for (const Value child : value) {
      out += std::exchange(separator, ",");
      if (value.is_map()) {
        AppendString(child.key(), out);
        out += ':';
      }
      AppendValue(child, out);
    }
    out += value.is_map() ? '}' : ']';
  } else if (value.kind() == Value::Kind::kString) {
    AppendString(value.text(), out);
  } else {
    out += value ? value.text() : "null";
  }
}

}  // namespace

Json::Json(std::string_view text) : text_() { AppendString(text, text_); }

Json::Json(double value) : text_(std::isfinite(value) ? fmt::format("{}", value) : "null") {}

Json::Json(Value value) : text_() { AppendValue(value, text_); }

Json Json::Raw(std::string text) {
  Json json;
  json.text_ = std::move(text);
  return json;
}

JsonObject::JsonObject(std::initializer_list<std::pair<std::string_view, Json>> members) {
  for (const auto& [key, value] : members) Add(key, value);
}

JsonObject& JsonObject::Add(std::string_view key, const Json& value) {
  if (!empty()) members_ += ',';
  AppendString(key, members_);
  members_ += ':';
  members_ += value.text();
  return *this;
}

JsonArray::JsonArray(std::initializer_list<Json> items) {
  for (const Json& item : items) Add(item);
}

JsonArray& JsonArray::Add(const Json& item) {
  if (!empty()) items_ += ',';
  items_ += item.text();
  return *this;
}

}  // namespace orslot
