#pragma once

#include <functional>
#include <map>

#include "compiler/fusion/fusion.h"
#include "compiler/kernel/builder.h"

namespace fuseproof {

/// A term's registers: one for each lane, or a single one where all lanes agree.
struct Lanes {
  std::vector<kernel::RegId> registers;

  kernel::RegId operator[](size_t lane) const { return registers[registers.size() == 1 ? 0 : lane]; }
};

/// The points of the domain that a thread is at: `lanes` neighbours along `vector_axis`.
struct Place {
  std::vector<Affine> point;  ///< This is the first of them, with each axis in terms of kernel variables.
  VarId vector_axis{};
  int64_t lanes = 1;
};

/// Emits terms at one place in the loop nest, each at most once.
class TermEmitter {
 public:
  TermEmitter(KernelBuilder& builder, const Fusion& fusion, Place place)
      : builder_(builder), fusion_(fusion), place_(std::move(place)) {}

  /// Makes an emitter for a place deeper in the nest, where all that has been emitted here still holds.
  TermEmitter inside(Place place) const;

  /// Says where a term is, or how to fetch it should it be needed.
  void bind(TermId id, Lanes lanes) { emitted_[id] = std::move(lanes); }
  void provide(TermId id, std::function<Lanes()> fetch) { providers_[id] = std::move(fetch); }

  const Lanes& emit(TermId id);
  /// Gives a register for each lane, even where the lanes agree.
  std::vector<kernel::RegId> emit_each_lane(TermId id);
  /// Emits the values of all the writes before the first store, so that a write may take the place of a read.
  void store(const std::vector<size_t>& writes, const Affine& shift = {});

 private:
  /// A read or a write of the fusion.
  struct Access {
    kernel::BufferRef buffer;
    const Affine& index;
    const std::vector<plan::Lookup>& lookups;
    const std::vector<TermId>& looked_up;
    int line;
    bool adds;
  };

  size_t lanes() const { return static_cast<size_t>(place_.lanes); }
  int64_t lane_stride(const Affine& index) const { return place_.lanes == 1 ? 0 : index.stride(place_.vector_axis); }
  bool differs_by_lane(const std::vector<TermId>& terms);
  Lanes evaluate(const Term& term);
  Lanes load(const Term& term);
  void transfer(const Access& access, const Affine& shift, std::vector<kernel::RegId> registers);
  void look_up(const Access& access, size_t depth, size_t lane, const Affine& first,
               const std::vector<kernel::RegId>& registers);

  KernelBuilder& builder_;
  const Fusion& fusion_;
  Place place_;
  std::map<TermId, Lanes> emitted_;
  std::map<TermId, std::function<Lanes()>> providers_;
};

}  // namespace fuseproof
