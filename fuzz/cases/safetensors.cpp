#include "fuzz/cases/safetensors.h"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "compiler/ir/error.h"
#include "compiler/ir/text.h"
#include "compiler/plan/json_structure.h"

namespace fuseproof::fuzz {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little);

constexpr int64_t kLengthBytes = 8;
/// The format sets this limit.
constexpr uint64_t kMostHeaderBytes = 100'000'000;
constexpr std::string_view kMetadata = "__metadata__";

std::string_view their_name_of(DType dtype) {
  constexpr std::array kNames = {"BOOL", "U8", "I8", "I32", "I64", "F16", "BF16", "F32", "F64"};
  static_assert(kNames.size() == kAllDTypes.size());
  return kNames.at(static_cast<size_t>(dtype));
}

bool is_list_of_counts(const Json& json) {
  const auto is_count = [](const Json& item) { return item.is_number_unsigned() && item.get<int64_t>() >= 0; };
  return json.is_array() && std::ranges::all_of(json, is_count);
}

}  // namespace

SafetensorsFile::SafetensorsFile(const std::filesystem::path& path, std::string name)
    // Opening a pipe would otherwise wait for a writer.
    : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)), name_(std::move(name)) {
  struct stat status = {};
  if (!file_.is_open() || fstat(file_.number(), &status) != 0)
    bad_input({}, "cannot read {}: {}", name_, std::strerror(errno));
  if (!S_ISREG(status.st_mode)) bad_input({}, "{} is not a regular file", name_);

  uint64_t length = 0;
  read_at(0, &length, sizeof length);
  if (length > kMostHeaderBytes) bad_input({}, "{} is not a safetensors file: it does not start with a length", name_);
  data_start_ = kLengthBytes + static_cast<int64_t>(length);
  data_bytes_ = status.st_size - data_start_;
  if (data_bytes_ < 0) bad_input({}, "{} is cut short: it ends inside its header", name_);
  std::string header(length, '\0');
  read_at(kLengthBytes, header.data(), header.size());
  read_header(header);
}

void SafetensorsFile::read_header(const std::string& text) {
  try {
    plan::require_plain_structure(text, "header");
  } catch (const Error& error) {
    bad_input({}, "{} is not a safetensors file: {}", name_, error.what());
  }
  const Json header = Json::parse(text, nullptr, false);
  if (!header.is_object()) bad_input({}, "{} is not a safetensors file: its header is not a JSON object", name_);
  for (const auto& item : header.items()) {
    const auto field = [&](const char* key) {
      return item.value().is_object() ? item.value().value(key, Json()) : Json();
    };
    if (item.key() == kMetadata) {
      is_ours_ = field("written_by") == "fuseproof";
      continue;
    }
    const Json ends = field("data_offsets");
    if (!field("dtype").is_string() || !is_list_of_counts(field("shape")) || !is_list_of_counts(ends) ||
        ends.size() != 2)
      bad_input({}, R"(in the header of {}, "{}" needs a dtype, a shape and two data_offsets)", name_, item.key());
    entries_[item.key()] = {field("dtype").get<std::string>(), field("shape").get<Shape>(), ends[0].get<int64_t>(),
                            ends[1].get<int64_t>()};
  }
}

void SafetensorsFile::require(const std::string& tensor, DType dtype, const Shape& shape) const {
  const auto found = entries_.find(tensor);
  if (found == entries_.end()) {
    std::vector<std::string> names;
    names.reserve(entries_.size());
    for (const auto& entry : entries_) names.push_back(entry.first);
    bad_input({}, R"({} has no tensor "{}"{})", name_, tensor, did_you_mean(tensor, names));
  }
  const Entry& entry = found->second;
  if (entry.dtype != their_name_of(dtype) || entry.shape != shape) {
    bad_input({}, R"("{}" in {} is {}{}, but the case loads it as {}{})", tensor, name_, entry.dtype,
              to_string(entry.shape), name_of(dtype), to_string(shape));
  }
  const int64_t bytes = element_count(shape) * size_of(dtype);
  if (entry.end - entry.begin != bytes) {
    bad_input({}, R"(the header of {} gives "{}" {} bytes, but its shape takes {})", name_, tensor,
              entry.end - entry.begin, bytes);
  }
  if (entry.end > data_bytes_)
    bad_input({}, R"({} is cut short: "{}" needs {} more bytes)", name_, tensor, entry.end - data_bytes_);
}

std::vector<uint8_t> SafetensorsFile::read(const std::string& tensor) const {
  const Entry& entry = entries_.at(tensor);
  std::vector<uint8_t> bytes(static_cast<size_t>(entry.end - entry.begin));
  read_at(data_start_ + entry.begin, bytes.data(), bytes.size());
  if (entry.dtype == their_name_of(DType::Bool) && std::ranges::any_of(bytes, [](uint8_t byte) { return byte > 1; }))
    bad_input({}, R"("{}" in {} has a bool that is neither 0 nor 1)", tensor, name_);
  return bytes;
}

void SafetensorsFile::read_at(int64_t position, void* target, size_t count) const {
  for (size_t done = 0; done < count;) {
    const ssize_t got =
        pread(file_.number(), static_cast<char*>(target) + done, count - done, position + static_cast<int64_t>(done));
    if (got == 0) bad_input({}, "{} is cut short", name_);
    if (got < 0 && errno != EINTR) bad_input({}, "cannot read {}: {}", name_, std::strerror(errno));
    if (got > 0) done += static_cast<size_t>(got);
  }
}

std::string as_safetensors(const std::vector<NamedTensor>& tensors) {
  Json header = {{kMetadata, {{"written_by", "fuseproof"}}}};
  size_t offset = 0;
  for (const auto& [name, dtype, shape, bytes] : tensors) {
    header[name] = {
        {"dtype", their_name_of(dtype)}, {"shape", shape}, {"data_offsets", {offset, offset + bytes.size()}}};
    offset += bytes.size();
  }
  std::string text = header.dump();
  text.resize(static_cast<size_t>(round_up(std::ssize(text), kLengthBytes)), ' ');
  const auto length = std::bit_cast<std::array<char, kLengthBytes>>(uint64_t{text.size()});
  text.insert(text.begin(), length.begin(), length.end());
  text.reserve(text.size() + offset);
  for (const NamedTensor& tensor : tensors) text.append(tensor.bytes.begin(), tensor.bytes.end());
  return text;
}

}  // namespace fuseproof::fuzz
