#include "compiler/ir/op_lookup.h"

#include "compiler/ir/text.h"

namespace fuseproof {
namespace {

bool can_be_named(const OpInfo& info, bool allows_lowered) {
  return info.family != Family::Control && info.op != Op::Call && info.support != Support::Bounding &&
         (allows_lowered || !is_internal(info.op));
}

/// The namespace and the overload that PyTorch writes around a name, as in torch.ops.aten.add.Tensor, are ignored.
std::string suggestion_for(std::string_view name) {
  for (const std::string_view prefix : {"aten::", "torch.", "ops.", "aten.", "nn.", "functional.", "F."}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  std::vector<std::string> names;
  for (const OpInfo& info : all_ops()) {
    if (!can_be_named(info, false)) continue;
    if (has_functional_form(info)) names.emplace_back(info.name);
    if (info.has_in_place_form) names.push_back(std::string(info.name) + "_");
  }
  return did_you_mean(name.substr(0, name.find('.')), names);
}

}  // namespace

OpSpelling look_up_op(std::string_view name, SourceLoc loc, bool allows_lowered) {
  std::string_view base = name;
  if (base.starts_with("aten::")) base.remove_prefix(6);
  const bool in_place = base.ends_with('_');
  if (in_place) base.remove_suffix(1);

  for (const OpInfo& info : all_ops()) {
    if (info.name != base || !can_be_named(info, allows_lowered)) continue;
    if (in_place && !info.has_in_place_form) bad_input(loc, "'{}' has no in-place form", base);
    if (in_place || has_functional_form(info)) return {info.op, in_place};
  }
  if (base.find("::") != std::string_view::npos) {
    bad_input(loc, "unknown operator '{}'; define it with 'op', before any operator that calls it", name);
  }

  bad_input(loc, "unknown operator '{}'{}", name, suggestion_for(name));
}

}  // namespace fuseproof
