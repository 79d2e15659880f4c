// The values of one statement.

#pragma once

#include <string_view>

#include "oracle/reference/interpreter.h"
#include "oracle/reference/layout.h"
#include "oracle/reference/rearrange.h"
#include "oracle/reference/rows.h"

namespace fuseproof::reference {

class Evaluator {
 public:
  Evaluator(Call& call, const Tensors& tensors) : call_(call), tensors_(tensors) {}

  /// The tensor's elements in row-major order.
  Row read(const Tensor& tensor) const;

  /// The elements of a fresh result of that shape.
  Row compute(const Node& node, const Shape& shape);

  void write_in_place(const Node& node);

  void note_undecided(const Node& node, std::string_view what);

 private:
  Row read_as(const Tensor& tensor, DType dtype, Element (*convert)(const Element&, DType, DType)) const;
  Row pointwise(const Node& node, const Shape& shape);
  Row by_rows(const Node& node, const Shape& shape);
  Row matmul(const Node& node) const;
  Row move(const Node& node) const;
  Row by_index(const Node& node);
  std::vector<int64_t> offsets_by_index(const Node& node, const Indexed& indexed);
  void scatter_into(const Node& node, Storage& storage, const Tensor& target);

  Call& call_;
  const Tensors& tensors_;
};

}  // namespace fuseproof::reference
