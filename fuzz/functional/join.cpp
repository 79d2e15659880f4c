#include "fuzz/functional/join.h"

namespace fuseproof::fuzz::functional {

size_t Join::slot_for(size_t position, size_t storage) {
  const TensorType type = memory_.type_of(storage);
  const auto [slot, is_new] = slots_.try_emplace({position, type.dtype, type.shape});
  if (is_new) slot->second = memory_.add_storage(type);
  return slot->second;
}

Flag Join::is_in(const Reference& reference, size_t storage) {
  Flag any{false};
  for (const auto& [place, flag] : reference.places) {
    if (place.storage == storage) any = out_.select(flag, {true}, any);
  }
  return any;
}

void Join::move_to_slots(const std::vector<Reference>& references, size_t position, Edge& edge) {
  Reference& moved = edge.references.emplace_back(Reference{references[position].type, {}});
  const auto add_place = [&](Place place, const Flag& flag) {
    if (flag == Flag{false}) return;
    Flag& any = moved.places.try_emplace(place, Flag{false}).first->second;
    any = out_.select(flag, {true}, any);
  };
  for (const auto& [place, flag] : references[position].places) {
    if (place.storage < first_inner_) {
      add_place(place, flag);
      continue;
    }
    Flag is_first = flag;
    for (size_t earlier = 0; earlier < position; ++earlier) {
      const Flag shares = is_in(references[earlier], place.storage);
      if (shares == Flag{false} || is_first == Flag{false}) continue;
      add_place({slot_for(earlier, place.storage), place.offset}, out_.select(shares, is_first, {false}));
      is_first = out_.select(shares, {false}, is_first);
    }
    if (is_first == Flag{false}) continue;
    const size_t slot = slot_for(position, place.storage);
    add_place({slot, place.offset}, is_first);
    const ValueId content = memory_.contents.at(place.storage);
    const auto [entry, is_new] = edge.contents.try_emplace(slot, content);
    if (is_new) continue;
    const ValueId other = entry->second;
    entry->second = out_.select(flag, [&] { return content; }, [&] { return other; });
  }
}

Join::Edge Join::leave(const std::vector<Reference>& references, const Memory::Contents& before) {
  Edge edge{{}, {memory_.contents.begin(), memory_.contents.lower_bound(first_inner_)}};
  for (size_t position = 0; position < references.size(); ++position) {
    move_to_slots(references, position, edge);
    if (position == passed_.size()) passed_.push_back({references[position].type, {}});
    for (const auto& [place, flag] : edge.references[position].places) passed_[position].places.insert(place);
  }
  for (const auto& [storage, content] : edge.contents) {
    if (storage >= first_inner_ || content != before.at(storage)) storages_.insert(storage);
  }
  return edge;
}

size_t Join::width() const {
  size_t width = storages_.size();
  for (const Passed& passed : passed_) width += passed.places.size();
  return width;
}

std::vector<TensorType> Join::types() const {
  std::vector<TensorType> types;
  types.reserve(width());
  for (size_t storage : storages_) types.push_back(memory_.type_of(storage));
  for (const auto& [type, places] : passed_) {
    if (places.size() > 1) types.insert(types.end(), places.size(), TensorType::contiguous(DType::Bool, {}));
  }
  return types;
}

std::vector<ValueId> Join::values_of(const Edge& edge) {
  std::vector<ValueId> values;
  for (size_t storage : storages_) {
    const auto filled = edge.contents.find(storage);
    values.push_back(filled != edge.contents.end() ? filled->second : out_.filled(memory_.type_of(storage), {false}));
  }
  for (size_t position = 0; position < passed_.size(); ++position) {
    if (passed_[position].places.size() == 1) continue;
    const std::map<Place, Flag>& own = edge.references[position].places;
    for (const Place& place : passed_[position].places)
      values.push_back(out_.tensor_of(own.contains(place) ? own.at(place) : Flag{false}));
  }
  return values;
}

std::vector<Reference> Join::enter(const std::vector<ValueId>& values) {
  auto next = values.begin();
  for (size_t storage : storages_) memory_.contents[storage] = *next++;
  std::vector<Reference> references;
  for (const auto& [type, places] : passed_) {
    Reference& reference = references.emplace_back(Reference{type, {}});
    for (const Place& place : places) reference.places[place] = places.size() == 1 ? Flag{true} : Flag{*next++};
  }
  return references;
}

}  // namespace fuseproof::fuzz::functional
