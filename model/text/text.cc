#include "model/text/text.h"

#include <fmt/format.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>
#include <cstring>

#include "model/text/error.h"

namespace orslot {
namespace {

template <typename Encoding>
std::string FromUtf16(std::string_view bytes) {
  rapidjson::MemoryStream memory(bytes.data(), bytes.size());
  rapidjson::EncodedInputStream<Encoding, rapidjson::MemoryStream> in(memory);
  rapidjson::StringBuffer out;
  while (in.Peek() != 0) {
    if (!rapidjson::Transcoder<Encoding, rapidjson::UTF8<>>::Transcode(in, out)) {
      throw InputError("the text is not valid UTF-16");
    }
  }
  return {out.GetString(), out.GetSize()};
}

std::string Decode(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return FromUtf16<rapidjson::UTF16LE<>>(bytes);
  if (bytes.starts_with("\xFE\xFF")) return FromUtf16<rapidjson::UTF16BE<>>(bytes);
  return std::string(bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0));
}

}  // namespace

std::string ToUtf8(std::string_view bytes) {
  std::string text = Decode(bytes);
  size_t kept = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] == '\n') continue;
    text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
  return text;
}

bool IsUtf8(std::string_view text) {
  rapidjson::MemoryStream in(text.data(), text.size());
  unsigned code_point = 0;
  while (in.Tell() < text.size()) {
    // Nearly all text is ASCII, which can be passed eight bytes at a time.
    uint64_t word = 0;
    if (text.size() - in.Tell() >= sizeof word) {
      std::memcpy(&word, in.src_, sizeof word);
      if ((word & 0x8080808080808080) == 0) {
        in.src_ += sizeof word;
        continue;
      }
    }
    if (!rapidjson::UTF8<>::Decode(in, &code_point)) return false;
  }
  return true;
}

std::string Printable(std::string_view text) {
  std::string printable(text);
  std::ranges::replace_if(
      printable, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return printable;
}

// FNV-1a.
uint64_t StableHash(std::string_view text) {
  uint64_t digest = 0xCBF29CE484222325;
  for (const unsigned char byte : text) digest = (digest ^ byte) * 0x100000001B3;
  return digest;
}

std::string StableDigest(std::string_view text) { return fmt::format("{:x}", StableHash(text)); }

std::string_view Trim(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (const std::string_view part = Trim(text.substr(0, end)); !part.empty()) {
      parts.push_back(part);
    }
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string_view TakeDigits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && IsDigit(text[count])) ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

}  // namespace orslot
