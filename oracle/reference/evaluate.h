// Computes the elements of one statement, with their bounds, from its entry in the operator table (operators.h). There
// is one rule here for each kind of index map. Control flow and views are the interpreter's.

#pragma once

#include <string_view>

#include "oracle/reference/interpreter.h"
#include "oracle/reference/operators.h"
#include "oracle/reference/relax.h"
#include "oracle/reference/sample.h"

namespace fuseproof::reference {

class Evaluator {
 public:
  Evaluator(Call& call, const Tensors& tensors) : call_(call), tensors_(tensors), profile_(call.profile) {}

  /// Evaluates for one noisy run. It reads that run's memory in place of the call's, and draws each operand of
  /// arithmetic from its bound.
  Evaluator(Call& call, const Tensors& tensors, const Profile& profile, Sample& sample)
      : call_(call), tensors_(tensors), profile_(profile), sample_(&sample) {}

  /// The tensor's elements in row-major order.
  Row read(const Tensor& tensor) const;

  /// Computes the elements of a fresh result of that shape.
  Row compute(const Node& node, const Shape& shape, size_t result = 0);

  /// Computes what an in-place statement will leave in its destination, without storing it.
  Row compute_in_place(const Node& node);

  void write_in_place(const Node& node);

  void note_undecided(const Node& node, std::string_view what);

 private:
  Row read_at(const Tensor& tensor, const std::vector<int64_t>& offsets) const;
  Row operand(const Tensor& tensor, size_t use) const;

  /// One result of one statement, with the dtype that it computes in.
  struct Request {
    const Node& node;
    const Shape& shape;
    size_t result;
    DType dtype;
  };

  Row elements_of(const Creation& map, const Request& r) const;
  Row elements_of(const Arithmetical& map, const Request& r);
  Row elements_of(const Selection& map, const Request& r) const;
  Row elements_of(const Reduction& map, const Request& r) const;
  Row elements_of(const RowMap& map, const Request& r) const;
  Row elements_of(const Contraction& map, const Request& r) const;
  Row elements_of(const Rearrangement& map, const Request& r) const;
  Row elements_of(const Gathering& map, const Request& r);
  Row elements_of(const Scattering& map, const Request& r);
  Row elements_of(const Viewing& map, const Request& r) const;
  static Row elements_of(const Structure& map, const Request& r);

  template <class Rule>
  Row at_each_point(const Request& r, Conversion convert, DType of_numbers, const Rule& rule) const;
  template <class Visit>
  void for_each_row(const Request& r, bool rereads, const Visit& visit) const;

  std::vector<int64_t> offsets_by_index(const Node& node, const Indexed& indexed);
  void scatter_into(const Node& node, Storage& storage, const Tensor& target);

  Call& call_;
  const Tensors& tensors_;
  const Profile& profile_;
  Sample* sample_ = nullptr;
};

}  // namespace fuseproof::reference
