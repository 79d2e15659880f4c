// The JSON form of an alarm and of a script, as processes send them and as a finding stores them. These are templates
// so that this header does not bring the JSON library to those who include it.

#pragma once

#include "compiler/ir/error.h"
#include "fuzz/cases/alarm.h"
#include "fuzz/cases/script.h"

namespace fuseproof::fuzz {

template <class Json>
void to_json(Json& json, const Alarm& alarm) {
  json = {{"oracle", name_of(alarm.oracle)}, {"message", alarm.message}, {"kind", alarm.kind}, {"pass", alarm.pass}};
}

template <class Json>
void from_json(const Json& json, Alarm& alarm) {
  const std::optional<Oracle> oracle = oracle_named(json.at("oracle").template get<std::string>());
  if (!oracle) bad_input({}, "{} is not an oracle", json["oracle"].dump());
  alarm = {*oracle, json.at("message"), json.at("kind"), json.at("pass")};
}

template <class Json>
void to_json(Json& json, const Script& script) {
  json = {{"name", script.name}, {"text", script.text}};
}

template <class Json>
void from_json(const Json& json, Script& script) {
  script = {json.at("name"), json.at("text")};
}

}  // namespace fuseproof::fuzz
