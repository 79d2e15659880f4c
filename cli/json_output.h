#pragma once

#include <nlohmann/json.hpp>

#include "fuzz/harness/harness.h"

namespace fuseproof::cli {

using Json = nlohmann::ordered_json;

/// A path or a name from a user's plan may not be UTF-8, and that must not stop a result from being printed.
inline void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

inline Json alarms_as_json(const std::vector<fuzz::Alarm>& alarms) {
  Json list = Json::array();
  for (const fuzz::Alarm& alarm : alarms)
    list.push_back({{"oracle", name_of(alarm.oracle)}, {"message", alarm.message}, {"kind", alarm.kind}});
  return list;
}

}  // namespace fuseproof::cli
