#pragma once

#include "oracle/checker/traces/lowering.h"
#include "oracle/checker/values/meaning.h"

namespace fuseproof::checker::traces {

/// Numbers the buffers that terms read.
class Sources {
 public:
  values::TermId element(values::Terms& terms, const std::string& buffer, DType dtype, values::Index index);
  const std::string& name(values::SourceId source) const { return names_[index_of(source)]; }

 private:
  std::vector<std::string> names_;
};

/// States the elements of a lowered graph as terms.
class GraphTerms {
 public:
  /// How a version is stated whose home the code loads.
  enum class Homes : uint8_t {
    Loaded,
    LoadedOrComputed,  ///< The compiler may have inlined it in one place, and load it in another.
    Computed,          ///< The term is then in the arguments and the results of libraries alone.
  };

  GraphTerms(values::Terms& terms, Sources& sources, const Lowering& lowering, Homes homes,
             std::set<std::string> loaded = {})
      : terms_(terms), sources_(sources), lowering_(lowering), homes_(homes), loaded_(std::move(loaded)) {}

  /// These return held terms. The index is a position in the storage, in elements of `dtype`.
  values::TermId element(size_t version, DType dtype, const values::Index& index);
  /// Follows the statement that makes or writes the version. The position is a row-major one in its result.
  values::TermId computed(size_t version, const values::Index& position);
  /// The version must be written by a scatter. The updates are to positions in its storage.
  values::TermId updates(size_t version);

  /// Returns the place in its home of an element of a first version, and nothing if that cannot be told.
  std::optional<values::Index> in_home(size_t version, const values::Index& index);

  /// This is the first version that was needed and has no meaning, if there was one.
  std::optional<size_t> unknown;
  /// A version that is written in place was read. Its term does not say when.
  bool reads_a_written_version = false;

 private:
  values::TermId in_own_dtype(size_t version, const values::Index& index);
  template <class Meaning>
  values::TermId by_statement(size_t version, const Meaning& meaning);
  values::TermId give_up_on(size_t version);

  values::Terms& terms_;
  Sources& sources_;
  const Lowering& lowering_;
  Homes homes_;
  std::set<std::string> loaded_;
  std::map<std::pair<size_t, values::Index>, values::TermId> known_;
  int depth_ = 0;
  int depth_under_a_home_ = 0;
};

/// Returns the point at which a view whose strides nest has the element `index`, if its strides do nest. Each
/// coordinate is in range, but it is that point only if the view has such an element.
std::optional<std::vector<values::Index>> point_in(values::Indices& indices, const Shape& shape, const Strides& strides,
                                                   const values::Index& index);

/// Reads the bits of a held value of one dtype as another of the same size.
values::TermId reinterpreted(values::Terms& terms, values::TermId held, DType from, DType to);

}  // namespace fuseproof::checker::traces
