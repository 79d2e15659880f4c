#pragma once

// The safetensors format: the length of a header as 8 little-endian bytes, that header in JSON, and then the tensors'
// bytes in row-major order.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "compiler/ir/shape.h"
#include "fuzz/system/files.h"

namespace fuseproof::fuzz {

/// An open file, whose header has been read. Whatever is wrong with it is bad input that names the file.
class SafetensorsFile {
 public:
  /// `name` is what messages call it.
  SafetensorsFile(const std::filesystem::path& path, std::string name);

  /// Reports a tensor that is missing, has another type, or does not lie in the file.
  void require(const std::string& tensor, DType dtype, const Shape& shape) const;
  /// The tensor must have passed `require`.
  std::vector<uint8_t> read(const std::string& tensor) const;

  /// Whether its header says that fuseproof wrote it.
  bool is_ours() const { return is_ours_; }

 private:
  struct Entry {
    std::string dtype;
    Shape shape;
    int64_t begin = 0;  ///< Both ends count from the end of the header.
    int64_t end = 0;
  };

  void read_header(const std::string& text);
  void read_at(int64_t position, void* target, size_t count) const;

  Descriptor file_;
  std::string name_;
  int64_t data_start_ = 0;
  int64_t data_bytes_ = 0;
  std::map<std::string, Entry> entries_;
  bool is_ours_ = false;
};

struct NamedTensor {
  std::string name;
  DType dtype = DType::F32;
  Shape shape;
  std::vector<uint8_t> bytes;
};

/// The contents of a file that holds these tensors, whose names must differ.
std::string as_safetensors(const std::vector<NamedTensor>& tensors);

}  // namespace fuseproof::fuzz
