#pragma once

#include <filesystem>
#include <string>
#include <utility>

namespace fuseproof::fuzz {

/// An open file or socket, which is closed with the object.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  bool is_open() const { return number_ >= 0; }

 private:
  int number_;
};

/// These report a failure as bad input, with the path and the cause.
std::string read_file(const std::filesystem::path& path);
std::string read_all(const Descriptor& file, const std::string& name);
void make_folder(const std::filesystem::path& path);

/// Whether both paths lead to one file, through any links. It is false unless both exist.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// Whenever the process dies, the file holds either its old text or all of the new.
void write_file(const std::filesystem::path& path, std::string_view text);

/// The path as one word of a shell command, which no program takes for a flag.
std::string shell_quoted(const std::filesystem::path& path);

}  // namespace fuseproof::fuzz
