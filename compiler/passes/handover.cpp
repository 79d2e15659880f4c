#include "compiler/passes/handover.h"

#include <algorithm>

namespace fuseproof {
namespace {

Flag choose(Rewriter& rewriter, const Flag& flag, const Flag& then, const Flag& other) {
  if (const bool* known = std::get_if<bool>(&flag)) return *known ? then : other;
  if (then == Flag(true) && other == Flag(false)) return flag;
  if (then == other) return then;
  return rewriter.emit(
      Op::Choose, {{std::get<ValueId>(flag)}, {flag_as_tensor(rewriter, then)}, {flag_as_tensor(rewriter, other)}});
}

template <class Key>
void add_case(Rewriter& rewriter, std::map<Key, Flag>& cases, const Key& key, const Flag& holds) {
  if (holds == Flag(false)) return;
  Flag& total = cases.try_emplace(key, false).first->second;
  total = choose(rewriter, total, true, holds);
}

}  // namespace

ValueId flag_as_tensor(Rewriter& rewriter, const Flag& flag) {
  const bool* known = std::get_if<bool>(&flag);
  return known != nullptr ? rewriter.emit(Op::Full, {Argument::list_of({}), {*known}}) : std::get<ValueId>(flag);
}

ValueId Slots::find_or_add(Rewriter& rewriter, size_t position, const TensorType& type) {
  const auto [entry, is_new] = slots_.try_emplace({position, type.dtype, element_count(type.shape)});
  if (is_new) entry->second = rewriter.declare("slot", TensorType::contiguous(type.dtype, type.shape));
  return entry->second;
}

bool Slots::contains(ValueId root) const {
  return std::ranges::any_of(slots_, [&](const auto& entry) { return entry.second == root; });
}

std::vector<ValueId> Slots::all() const {
  std::vector<ValueId> roots;
  for (const auto& [key, root] : slots_) roots.push_back(root);
  return roots;
}

Handover hand_over(Rewriter& rewriter, const std::vector<Reference>& yields, Slots& slots,
                   const std::function<bool(ValueId root)>& must_move) {
  Handover handover;
  std::map<ValueId, Flag> is_unclaimed;
  std::map<ValueId, std::map<ValueId, Flag>> destinations;  // The keys are a storage, and then a slot.
  for (size_t position = 0; position < yields.size(); ++position) {
    std::map<ValueId, Flag> storages;
    for (const auto& [spot, flag] : yields[position]) add_case(rewriter, storages, spot.root, flag);
    if (storages.size() == 1) storages.begin()->second = true;
    for (const auto& [root, holds] : storages) {
      Flag& unclaimed = is_unclaimed.try_emplace(root, true).first->second;
      if (!must_move(root) || unclaimed == Flag(false)) continue;
      const ValueId slot = slots.find_or_add(rewriter, position, rewriter.type_of(root));
      destinations[root][slot] = choose(rewriter, holds, unclaimed, false);
      unclaimed = choose(rewriter, holds, false, unclaimed);
      // It does no harm if a slot holds a storage that it need not, so the first candidate needs no test of its flag.
      const ValueId content = rewriter.view_at(root, 0, 0, rewriter.type_of(slot));
      const auto [entry, is_first] = handover.contents.try_emplace(slot, content);
      if (!is_first)
        entry->second = rewriter.emit(Op::Choose, {{flag_as_tensor(rewriter, holds)}, {content}, {entry->second}});
    }

    Reference& moved = handover.references.emplace_back();
    for (const auto& [spot, flag] : yields[position]) {
      if (!must_move(spot.root)) add_case(rewriter, moved, spot, flag);
      for (const auto& [slot, goes_there] : destinations[spot.root])
        add_case(rewriter, moved, {slot, spot.offset}, choose(rewriter, flag, goes_there, false));
    }
    if (moved.size() == 1) moved.begin()->second = true;
  }
  return handover;
}

}  // namespace fuseproof
