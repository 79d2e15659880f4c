#include "fuzz/functional/memory.h"

#include "fuzz/functional/strided.h"

namespace fuseproof::fuzz::functional {

size_t Memory::add_storage(const TensorType& type) {
  types_.push_back(type);
  return types_.size() - 1;
}

Reference Memory::fresh(ValueId value) {
  const size_t storage = add_storage(out_.type(value));
  contents[storage] = value;
  return {out_.type(value), {{{storage, 0}, {true}}}};
}

ValueId Memory::read(const Reference& reference) {
  const Place place = reference.places.begin()->first;
  const Flag flag = reference.places.begin()->second;
  const auto here = [&] { return extracted(out_, contents.at(place.storage), {0, place.offset, reference.type}); };
  if (reference.places.size() == 1) return here();
  return out_.select(flag, here, [&] {
    return read({reference.type, {std::next(reference.places.begin()), reference.places.end()}});
  });
}

void Memory::write(const Reference& reference, ValueId value) {
  for (const auto& [place, flag] : reference.places) {
    ValueId& content = contents.at(place.storage);
    const TensorRef view{0, place.offset, reference.type};
    content = out_.select(flag, [&] { return inserted(out_, content, view, value); }, [&] { return content; });
  }
}

std::vector<ValueId> Memory::versions_of(const Reference& reference) const {
  std::vector<ValueId> versions;
  versions.reserve(reference.places.size());
  for (const auto& [place, flag] : reference.places) versions.push_back(contents.at(place.storage));
  return versions;
}

}  // namespace fuseproof::fuzz::functional
