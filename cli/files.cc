#include "cli/files.h"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include <cstdlib>
#include <filesystem>
#include "model/text/error.h"

namespace orslot {
namespace {

constexpr size_t kLargestFile = size_t{512} << 20;

}  // namespace

std::string NameOfFile(const std::string& path) { return path == "-" ? "standard input" : path; }

std::string ReadFile(const std::string& path) {
  const auto fail = [&] {
    throw InputError(NameOfFile(path) + ": " + std::generic_category().message(errno));
  };
  const std::unique_ptr<FILE, int (*)(FILE*)> opened(
      path == "-" ? nullptr : std::fopen(path.c_str(), "rbe"), std::fclose);
  FILE* const file = path == "-" ? stdin : opened.get();
  if (file == nullptr) fail();
  std::string text;
  std::array<char, 1 << 16> block{};
  while (const size_t read = std::fread(block.data(), 1, block.size(), file)) {
    if (text.size() + read > kLargestFile) {
      throw InputError(NameOfFile(path) + ": past the limit of 512 MiB");
    }
    text.append(block.data(), read);
  }
  if (std::ferror(file) != 0) fail();
  return text;
}

Config LoadConfig(const std::string& path) {
  if (path.empty()) return {};
  const std::string text = ReadFile(path);
  return WithContext(NameOfFile(path), [&] { return ParseConfig(text); });
}

Cluster LoadCluster(const std::string& path, const Config& config) {
  const std::string text = ReadFile(path);
  Cluster cluster = WithContext(NameOfFile(path),
                                [&] { return ParseCluster(text, config.scheduler.gpu_resource); });
  WarnOfIgnoredSettings(cluster);
  return cluster;
}

void WarnOfIgnoredSettings(const Cluster& cluster) {
  for (const NodeSpec& node : cluster.nodes) {
    for (const std::string& problem : node.problems) {
      fmt::print(stderr, "orslot: warning: node {}: {}\n", Quote(node.name), problem);
    }
  }
}

Time WallClock() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

void WriteFile(const std::string& path, std::string_view text, const char* mode) {
  if (path.empty()) return;
  FILE* const file = std::fopen(path.c_str(), mode);
  const bool written =
      file != nullptr && std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (file == nullptr || std::fclose(file) != 0 || !written) {
    throw InputError(path + ": " + std::generic_category().message(errno));
  }
}

void ReplaceFile(const std::string& path, std::string_view text) {
  WriteFile(path + ".part", text);
  std::filesystem::rename(path + ".part", path);
}

std::string Environment(const char* name, const char* otherwise) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread yet.
  return value != nullptr && *value != '\0' ? value : otherwise;
}

void Print(std::string_view text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (!written && errno != EPIPE)
    throw std::system_error(errno, std::generic_category(), "standard output");
}

}  // namespace orslot
