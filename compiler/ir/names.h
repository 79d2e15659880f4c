#pragma once

#include <string>
#include <unordered_map>

namespace fuseproof {

/// Hands out value names that are unique within a function: "t", then "t.1", "t.2" and so on.
class NamePool {
 public:
  std::string claim(const std::string& wanted) {
    const auto [entry, is_new] = last_suffix_.try_emplace(wanted, 0);
    int& suffix = entry->second;
    std::string name = wanted;
    for (bool free = is_new; !free; free = last_suffix_.try_emplace(name, 0).second) {
      name = wanted + "." + std::to_string(++suffix);
    }
    return name;
  }

  bool is_empty() const { return last_suffix_.empty(); }

 private:
  std::unordered_map<std::string, int> last_suffix_;
};

}  // namespace fuseproof
