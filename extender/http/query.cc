#include "extender/http/query.h"

#include <charconv>
#include "model/text/error.h"
#include "model/text/text.h"

namespace orslot {
namespace {

std::string Decoded(std::string_view text) {
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(1)) {
    unsigned char byte = text[0] == '+' ? ' ' : text[0];
    if (text[0] == '%') {
      const std::string_view digits = text.substr(1, 2);
      const char* const end = std::from_chars(digits.begin(), digits.end(), byte, 16).ptr;
      if (end - digits.begin() != 2) throw InputError("the query has a % without two digits");
      text.remove_prefix(2);
    }
    bytes += static_cast<char>(byte);
  }
  if (!IsUtf8(bytes)) throw InputError("the query is not UTF-8");
  return bytes;
}

}  // namespace

std::string QueryParameter(std::string_view path, std::string_view name) {
  const std::string key = std::string(name) + '=';
  for (const std::string_view parameter : Split(path.substr(path.find('?') + 1), '&')) {
    if (parameter.starts_with(key)) return Decoded(parameter.substr(key.size()));
  }
  return "";
}

}  // namespace orslot
