// The structure is checked in a pass of its own, because with a callback the library's parser takes time quadratic in
// the length of a list.

#include "compiler/plan/json_structure.h"

#include <nlohmann/json.hpp>

#include <set>
#include <span>

#include "compiler/ir/error.h"

namespace fuseproof::plan {
namespace {

constexpr size_t kMaxDepth = 256;

class StructureCheck final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit StructureCheck(std::string_view root) : root_(root) {}

  bool null() override { return item(); }
  bool boolean(bool /*value*/) override { return item(); }
  bool number_integer(number_integer_t /*value*/) override { return item(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return item(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return item(); }
  bool string(string_t& /*value*/) override { return item(); }
  bool binary(binary_t& /*value*/) override { return item(); }
  bool start_object(size_t /*size*/) override { return enter(); }
  bool start_array(size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    if (!levels_.back().keys.insert(name).second) bad_input({}, "{}: the key \"{}\" is given twice", path(), name);
    levels_.back().key = name;
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  /// An object or a list that is open. Only an object has keys.
  struct Level {
    std::set<std::string> keys;
    std::string key;
    size_t items = 0;
  };

  bool item() {
    if (!levels_.empty()) ++levels_.back().items;
    return true;
  }

  bool enter() {
    if (levels_.size() > kMaxDepth) bad_input({}, "a {} may nest at most {} deep", root_, kMaxDepth);
    levels_.emplace_back();
    return true;
  }

  bool leave() {
    levels_.pop_back();
    return item();
  }

  std::string path() const {
    std::string text(root_);
    for (const Level& level : std::span(levels_).first(levels_.size() - 1))
      text += level.keys.empty() ? fmt::format("[{}]", level.items) : "." + level.key;
    return text;
  }

  std::string_view root_;
  std::vector<Level> levels_;
};

}  // namespace

void require_plain_structure(std::string_view text, std::string_view root) {
  StructureCheck check(root);
  nlohmann::json::sax_parse(text, &check);
}

}  // namespace fuseproof::plan
