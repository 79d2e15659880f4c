// The values of one statement.

#pragma once

#include <string_view>

#include "oracle/reference/interpreter.h"
#include "oracle/reference/layout.h"
#include "oracle/reference/rearrange.h"
#include "oracle/reference/rows.h"
#include "oracle/reference/sample.h"

namespace fuseproof::reference {

class Evaluator {
 public:
  Evaluator(Call& call, const Tensors& tensors) : call_(call), tensors_(tensors), profile_(call.profile) {}

  /// It reads that run's memory in place of the call's, and each operand of arithmetic is drawn from its bound.
  Evaluator(Call& call, const Tensors& tensors, const Profile& profile, Sample& sample)
      : call_(call), tensors_(tensors), profile_(profile), sample_(&sample) {}

  /// The tensor's elements in row-major order.
  Row read(const Tensor& tensor) const;

  /// The elements of a fresh result of that shape.
  Row compute(const Node& node, const Shape& shape);

  /// What an in-place statement leaves in its destination.
  Row compute_in_place(const Node& node);

  void write_in_place(const Node& node);

  void note_undecided(const Node& node, std::string_view what);

 private:
  Row read_at(const Tensor& tensor, const std::vector<int64_t>& offsets) const;
  Row operand(const Tensor& tensor, size_t use) const;
  Row pointwise(const Node& node, const Shape& shape);
  Row by_rows(const Node& node, const Shape& shape);
  Row matmul(const Node& node) const;
  Row move(const Node& node) const;
  Row by_index(const Node& node);
  std::vector<int64_t> offsets_by_index(const Node& node, const Indexed& indexed);
  void scatter_into(const Node& node, Storage& storage, const Tensor& target);

  Call& call_;
  const Tensors& tensors_;
  const Profile& profile_;
  Sample* sample_ = nullptr;
};

}  // namespace fuseproof::reference
